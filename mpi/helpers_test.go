package mpi_test

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/cudatest"
	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/mpi/mpitest"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must returns v. Its panic fails the job, from any goroutine.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func wantEqual[T comparable](t testing.TB, got, want []T) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("got %d elements, want %d", len(got), len(want))
	}
	for i := range got {
		if got[i] != want[i] {
			t.Fatalf("element %d of %d is %v, want %v", i, len(got), got[i], want[i])
		}
	}
}

func wantText(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

func wantIs(t testing.TB, err, target error) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Errorf("got %v, want %v", err, target)
	}
}

func errOf[T any](_ T, err error) error { return err }

// solo starts the world that needs no library, until the test ends.
func solo(t *testing.T) *mpi.Comm {
	t.Helper()
	world, err := mpi.Init(mpi.WithDevice(cudatest.Device(t)))
	check(t, err)
	t.Cleanup(func() { check(t, mpi.Finalize()) })
	return world
}

// everywhere runs f without a library, and on two ranks of each.
func everywhere(t *testing.T, f func(*testing.T, *mpi.Comm)) {
	t.Run("solo", func(t *testing.T) { f(t, solo(t)) })
	mpitest.Run(t, 2, f, mpitest.WithGPU(), mpitest.EveryLibrary())
}

// ring returns the ranks before and after this one.
func ring(c *mpi.Comm) (left, right int) {
	return (c.Rank() + c.Size() - 1) % c.Size(), (c.Rank() + 1) % c.Size()
}

// ramp returns first, first+1 and so on.
func ramp(first, n int) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = float64(first + i)
	}
	return values
}

const kernelSource = `
__global__ void spin(long long cycles) {
  for (long long start = clock64(); clock64() - start < cycles;) {}
}
__global__ void ramp(double* x, int first, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] = first + i;
}
__global__ void twice(double* to, const double* from, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) to[i] = 2 * from[i];
}`

var kernels struct {
	sync.Once
	*cuda.Module
}

func kernel(s *cuda.Stream, name string) *cuda.Kernel {
	kernels.Do(func() {
		kernels.Module = must(s.Device().Compile(nvrtc.Program{Source: kernelSource, Kernels: []string{"spin", "ramp", "twice"}}))
	})
	return must(kernels.Kernel(name))
}

// stall keeps a real GPU's stream busy for about 5 ms. The simulator's work waits for the host anyway.
func stall(s *cuda.Stream) error { return kernel(s, "spin").Launch(s, cuda.Over(1), 10_000_000) }

// slowRamp queues the writing of ramp(first, x.Len()), behind a stall.
func slowRamp(s *cuda.Stream, x *cuda.Buffer[float64], first int) error {
	return errors.Join(stall(s), kernel(s, "ramp").Launch(s, cuda.Over(x.Len()), cuda.Out(x), first, x.Len()))
}

func alloc[T any](t *testing.T, s *cuda.Stream, n int) *cuda.Buffer[T] {
	x := must(cuda.Alloc[T](s, n))
	t.Cleanup(func() { check(t, x.Close()) })
	return x
}

func download[T any](s *cuda.Stream, x *cuda.Buffer[T]) []T {
	values := make([]T, x.Len())
	return must(values, x.Download(s, values))
}

// place is a kind of memory.
type place string

const (
	inSlice  place = "slice"
	inPinned place = "pinned"
	onDevice place = "device"
)

var places = []place{inSlice, inPinned, onDevice}

// box is a buffer in any place, with the means to look into it.
type box[T any] struct {
	buf    mpi.Buffer
	values func() []T
}

// put returns a box with the values. Pinned and device memory gets them late, on
// a stream of its own, so a call that does not wait sends junk or is overwritten.
func put[T any](t *testing.T, where place, values []T) box[T] {
	t.Helper()
	if where == inSlice {
		values = slices.Clone(values)
		return box[T]{values, func() []T { return values }}
	}
	s := cudatest.Stream(t)
	source := alloc[T](t, s, len(values))
	check(t, source.Upload(s, values))
	if where == onDevice {
		x := alloc[T](t, s, len(values))
		check(t, errors.Join(stall(s), cuda.Copy(s, x, source)))
		return box[T]{x, func() []T { return download(cudatest.Stream(t), x) }}
	}
	p := must(cuda.AllocPinned[T](s.Device(), len(values)))
	t.Cleanup(func() { check(t, p.Close()) })
	check(t, errors.Join(stall(s), cuda.Copy(s, p, source)))
	return box[T]{p, func() (seen []T) {
		check(t, p.Read(func(v []T) { seen = slices.Clone(v) }))
		return seen
	}}
}

// junk returns a box of n values that no test sends.
func junk(t *testing.T, where place, n int) box[float64] {
	t.Helper()
	return put(t, where, ramp(-n, n))
}

// head returns the first n elements of a box.
func head[T any](b box[T], n int) mpi.Buffer {
	switch buf := b.buf.(type) {
	case *cuda.Buffer[T]:
		return must(buf.Slice(0, n))
	case *cuda.Pinned[T]:
		return must(buf.Slice(0, n))
	}
	return b.buf.([]T)[:n]
}

// private returns a communicator for this test alone.
func private(t *testing.T, world *mpi.Comm) *mpi.Comm {
	c := must(world.Dup())
	t.Cleanup(func() { check(t, c.Close()) })
	return c
}
