package bench

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cmd/halogo/internal/measure"
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/nvrtc"
)

// againstC times count calls through halogo and from C. The rounds alternate, so that both meet the same clocks.
func againstC(job *bind.Job, what string, count int, once, loopInC func() error) (result, error) {
	return inRounds(job, what, 15, count, once, loopInC)
}

// inRounds is againstC with so many rounds.
func inRounds(job *bind.Job, what string, rounds, count int, once, loopInC func() error) (result, error) {
	var times [2][]float64
	loop := func() (err error) {
		for i := 0; i < count && err == nil; i++ {
			err = once()
		}
		return err
	}
	for round := range 1 + rounds {
		for side, f := range []func() error{loop, loopInC} {
			seconds, err := measure.Time(job, f)
			if err != nil {
				return result{}, err
			}
			if round > 0 {
				times[side] = append(times[side], seconds/float64(count))
			}
		}
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err := loop()
	runtime.ReadMemStats(&after)
	allocations := (after.Mallocs - before.Mallocs) / uint64(count)

	r := newResult(what, measure.Summarise(times[0]))
	r.InC, r.Allocations = measure.Summarise(times[1]).Median, &allocations
	return r, err
}

// closer collects what a benchmark must close, and the first error in making it.
type closer struct {
	all []io.Closer
	err error
}

func keep[C io.Closer](c *closer, open func() (C, error)) (made C) {
	if c.err == nil {
		if made, c.err = open(); c.err == nil {
			c.all = append(c.all, made)
		}
	}
	return made
}

func (c *closer) close(err *error) {
	for _, each := range slices.Backward(c.all) {
		*err = errors.Join(*err, each.Close())
	}
}

func buffer[T any](c *closer, s *cuda.Stream, n int) *cuda.Buffer[T] {
	return keep(c, func() (*cuda.Buffer[T], error) { return cuda.Alloc[T](s, n) })
}

func launch(job *bind.Job, _ int) (all []result, err error) {
	for _, part := range []func(*bind.Job) ([]result, error){emptyLaunch, copies, product} {
		results, err := part(job)
		if err != nil {
			return nil, err
		}
		all = append(all, results...)
	}
	return all, nil
}

func emptyLaunch(job *bind.Job) (_ []result, err error) {
	const rounds, count = 61, 5000 // rounds differ by a tenth, which is as much as is being measured
	program := nvrtc.Program{Source: "__global__ void empty(float*, const float*, const float*) {}", Kernels: []string{"empty"}}
	s, c := job.Stream, &closer{}
	defer c.close(&err)
	module := keep(c, func() (*cuda.Module, error) { return job.Device.Compile(program) })
	x, y, z := buffer[float32](c, s, 32), buffer[float32](c, s, 32), buffer[float32](c, s, 32)
	if c.err != nil {
		return nil, c.err
	}
	kernel, err1 := module.Kernel("empty")
	function, err2 := rawKernel(job.Device, program)
	if err := errors.Join(err1, err2); err != nil {
		return nil, err
	}
	shape := cuda.Shape{Grid: cuda.Dim{X: 1}, Block: cuda.Dim{X: 32}}
	r, err := inRounds(job, "an empty kernel with three buffers", rounds, count,
		func() error { return kernel.Launch(s, shape, cuda.Out(x), cuda.In(y), cuda.In(z)) },
		func() error { return launchFromC(s, count, function, cuda.Out(x), cuda.In(y), cuda.In(z)) })
	return []result{r}, err
}

func copies(job *bind.Job) (all []result, err error) {
	const size, count = 64 << 20, 10
	s, c := job.Stream, &closer{}
	defer c.close(&err)
	pinned := func() *cuda.Pinned[byte] {
		return keep(c, func() (*cuda.Pinned[byte], error) { return cuda.AllocPinned[byte](job.Device, size) })
	}
	start, end := pinned(), pinned()
	chain := []cuda.Memory[byte]{start, buffer[byte](c, s, size), buffer[byte](c, s, size), end}
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // it never fails
	if err = c.err; err == nil {
		err = start.Write(func(values []byte) { copy(values, data) })
	}
	for i := 1; i < len(chain) && err == nil; i++ {
		err = cuda.Copy(s, chain[i], chain[i-1])
	}
	intact := false
	if err = errors.Join(err, end.Read(func(values []byte) { intact = bytes.Equal(values, data) })); err == nil && !intact {
		err = errors.New("the copies changed the data")
	}

	for i, way := range []string{"to the device", "within the device", "to the host"} {
		if err != nil {
			break
		}
		var r result
		r, err = againstC(job, fmt.Sprintf("a copy of %d MiB %s", size>>20, way), count,
			func() error { return cuda.Copy(s, chain[i+1], chain[i]) },
			func() error { return copyFromC(s, count, chain[i+1], chain[i]) })
		r.Rate = float64((1+i%2)*size) / r.Seconds / 1e9 // within the device, reads and writes both count
		all = append(all, r)
	}
	return all, err
}
