// Package measure times work on all ranks, and finds the copy rate that speeds are compared with.
package measure

import (
	"errors"
	"slices"
	"time"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/node"
	"github.com/halogo/halogo/mpi"
)

// Time returns the seconds that f takes, from all ranks being idle until all are idle again.
func Time(job *bind.Job, f func() error) (float64, error) {
	settle := func() error {
		if job.Stream != nil {
			if err := job.Stream.Sync(); err != nil {
				return err
			}
		}
		return job.World.Barrier()
	}
	if err := settle(); err != nil {
		return 0, err
	}
	start := time.Now()
	if err := f(); err != nil {
		return 0, err
	}
	if err := settle(); err != nil {
		return 0, err
	}
	seconds := []float64{time.Since(start).Seconds()}
	err := mpi.Allreduce(job.World, seconds, seconds, mpi.Max)
	return seconds[0], err
}

// Timing is the seconds of one call, over several rounds.
type Timing struct{ Median, Least, Most float64 }

// Per returns the timing of one of the n parts of a call.
func (t Timing) Per(n float64) Timing { return Timing{t.Median / n, t.Least / n, t.Most / n} }

var (
	roundScale = 1.0       // multiplies the length of every round
	hostBytes  = 128 << 20 // of the host's copy, which is beyond the caches of most hosts
)

// Hurry makes all measurements as short as can be, for tests, which want the value checks alone.
func Hurry() { roundScale, hostBytes = 0, 2<<20 }

// Scaled returns a count of repetitions, or least after Hurry.
func Scaled(count, least int) int { return max(least, int(roundScale*float64(count))) }

// Repeat warms f up, then times rounds of as many calls as take about roundSeconds.
func Repeat(job *bind.Job, rounds int, roundSeconds float64, f func() error) (Timing, error) {
	var times []float64
	calls := 1
	for round := -2; round < rounds; round++ {
		seconds, err := Time(job, func() (err error) {
			for i := 0; i < calls && err == nil; i++ {
				err = f()
			}
			return err
		})
		if err != nil {
			return Timing{}, err
		}
		if round == -1 {
			calls = 1 + int(roundScale*roundSeconds/seconds)
		} else if round >= 0 {
			times = append(times, seconds/float64(calls))
		}
	}
	return Summarise(times), nil
}

// Summarise sorts the times of the rounds, and returns their timing.
func Summarise(times []float64) Timing {
	slices.Sort(times)
	return Timing{times[len(times)/2], times[0], times[len(times)-1]}
}

// CopyRate returns the bytes a second, read and written, that all ranks reach
// together in a plain copy within their memory: the limit for a memory-bound
// kernel. It is 0 on the simulator, which is no source of timings.
func CopyRate(job *bind.Job) (float64, error) {
	if job.Device != nil && job.Device.Properties().Simulated {
		return 0, nil
	}
	share, err := node.Survey(job.World)
	if err != nil {
		return 0, err
	}
	prepare := hostCopy
	if job.Device != nil {
		prepare = deviceCopy
	}
	bytes, copyOnce, release, err := prepare(job, share)
	defer release()
	if err := mpi.Agree(job.World, err); err != nil {
		return 0, err
	}
	t, err := Repeat(job, 3, 0.01, copyOnce)
	total := []int{2 * bytes}
	err = errors.Join(err, mpi.Allreduce(job.World, total, total, mpi.Sum))
	return float64(total[0]) / t.Median, err
}

func hostCopy(_ *bind.Job, share node.Share) (bytes int, copyOnce func() error, release func(), err error) {
	const part = 1 << 20
	parts := max(1, hostBytes/part/share.Ranks)
	dst, src := make([]byte, parts*part), slices.Repeat([]byte{1}, parts*part)
	return len(src), func() error {
		share.Each(parts, func(_, i int) { copy(dst[i*part:][:part], src[i*part:]) })
		return nil
	}, func() {}, nil
}

func deviceCopy(job *bind.Job, share node.Share) (bytes int, copyOnce func() error, release func(), err error) {
	// Long enough to hide the copy's start and end, and no larger a footprint than a 512^3 run has anyway.
	const deviceBytes = 768 << 20
	var buffers []*cuda.Buffer[byte]
	release = func() {
		for _, b := range buffers {
			_ = b.Close() // a fault has surfaced in the timing by now
		}
	}
	free, err := job.Device.FreeBytes()
	err = mpi.Agree(job.World, err) // so that no rank allocates before all have looked
	bytes = min(deviceBytes, int(free)/4/share.Ranks)
	for len(buffers) < 2 && err == nil {
		var b *cuda.Buffer[byte]
		if b, err = cuda.Alloc[byte](job.Stream, bytes); err == nil {
			buffers = append(buffers, b)
		}
	}
	return bytes, func() error { return cuda.Copy(job.Stream, buffers[0], buffers[1]) }, release, err
}
