package cuda_test

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/cudatest"
	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/internal/testing/must"
)

func filling(x cuda.Memory[float64], value any, cycles int) cuda.Work {
	return func(s *cuda.Stream) error { return common.fill.Launch(s, cuda.Over(n), cuda.Out(x), n, value, cycles) }
}

func adding(y, x cuda.Memory[float64], cycles int) cuda.Work {
	return func(s *cuda.Stream) error {
		return common.add.Launch(s, cuda.Over(n), cuda.Out(y), cuda.In(x), n, cycles)
	}
}

func (r rig) capture(work ...cuda.Work) *cuda.Graph {
	return closing(r.T, must.Get(r.s.Device().Capture(cuda.Ordered(work...))))
}

func TestReplayEqualsEagerWithChangingTime(t *testing.T) {
	r := newRig(t)
	k := compile(t, "step", `__global__ void step(double* x, double t, float dt) { x[threadIdx.x] = sin(x[threadIdx.x] + threadIdx.x * t) * dt; }`)
	var now, dt float64
	work := func(x, sum *cuda.Buffer[float64], p *cuda.Pinned[float64]) cuda.Work {
		return cuda.Ordered(
			func(s *cuda.Stream) error {
				return k.Launch(s, cuda.Over(256), cuda.Out(x), cuda.Live(&now), cuda.Live(&dt))
			},
			adding(sum, x, 0),
			func(s *cuda.Stream) error { return cuda.Copy(s, p, sum) })
	}
	pinned := []*cuda.Pinned[float64]{r.pinned(), r.pinned()}
	eager := work(r.buffer(), r.buffer(), pinned[0])
	before := r.s.Device().Counters()
	g := r.capture(work(r.buffer(), r.buffer(), pinned[1]))
	for i := range 20 {
		now, dt = now+dt, 0.1*float64(1+i/3)
		must.OK(t, eager(r.s), g.Launch(r.s))
	}
	after := r.s.Device().Counters()
	if after.Replays-before.Replays != 20 || after.Launches-before.Launches != 80 || after.Downloads-before.Downloads != 40 {
		t.Errorf("the counters went from %+v to %+v", before, after)
	}
	must.OK(t, pinned[1].Read(func(got []float64) {
		must.OK(t, pinned[0].Read(func(want []float64) {
			if !slices.Equal(got, want) || want[1] == 0 {
				t.Errorf("the replays gave %v, and the launches %v", got[:4], want[:4])
			}
		}))
	}))
	dt = 1e39
	must.Say(t, g.Launch(r.s), "argument 3 of step", "does not fit")
}

func TestReplayIsOrderedLikeAnyOtherUse(t *testing.T) {
	a, b, c := newRig(t), newRig(t), newRig(t)
	x, y, z := a.buffer(), a.buffer(), a.buffer()
	g := a.capture(adding(y, x, slow))
	a.holds(y, 0)
	traces(t, []rig{a, b, c}, func() {
		a.fill(x, 2, slow)
		must.OK(t, g.Launch(b.s))
		c.add(z, y, 0)
		a.fill(x, 9, 0)
	}, "a: launch fill", "b: wait for a", "b: replay", "c: wait for b", "c: launch add", "a: wait for b", "a: launch fill")
	a.holds(x, 9)
	c.holds(z, 2)
}

func TestGraphKeepsItsBuffersAndKernelsAlive(t *testing.T) {
	r := newRig(t)
	cudatest.NoLeaks(t)
	d := r.s.Device()
	y := r.buffer()
	held := d.Counters().Bytes
	x := must.Get(cuda.Alloc[float64](r.s, n))
	m := must.Get(d.Compile(nvrtc.Program{Source: source, Kernels: []string{"fill"}}))
	g := must.Get(d.Capture(cuda.Ordered(
		func(s *cuda.Stream) error {
			return must.Get(m.Kernel("fill")).Launch(s, cuda.Over(n), cuda.Out(x), n, 4, slow)
		},
		adding(y, x, 0))))
	must.OK(t, x.Close(), m.Close(), g.Launch(r.s), g.Launch(r.s))
	must.Be(t, x.Zero(r.s), cuda.ErrClosed)
	if must.OK(t, g.Close()); d.Counters().Bytes != held {
		t.Errorf("%d bytes outlive the graph", d.Counters().Bytes-held)
	}
	r.holds(y, 8)
	must.Be(t, g.Launch(r.s), cuda.ErrClosed)
	must.Be(t, g.Close(), cuda.ErrClosed)
}

func TestUpdateChangesLaterReplaysAlone(t *testing.T) {
	r := newRig(t)
	x, other, sum := r.buffer(), r.buffer(), r.buffer()
	g := r.capture(filling(x, 1, slow), adding(sum, x, 0))
	value := 1000.0
	for _, work := range []cuda.Work{
		cuda.Ordered(filling(other, 10, 0), adding(sum, other, 0)),
		cuda.Ordered(filling(x, 50, 0), adding(sum, x, 0), adding(sum, x, 0)),
		cuda.Ordered(filling(x, cuda.Live(&value), 0), adding(sum, x, 0)),
	} {
		must.OK(t, g.Launch(r.s), g.Update(work))
	}
	broken := errors.New("broken")
	must.Be(t, g.Update(cuda.Ordered(filling(x, -1, 0), func(*cuda.Stream) error { return broken })), broken)
	must.Be(t, g.Update(g.Launch), cuda.ErrCapturing)
	value = 2000
	must.OK(t, g.Launch(r.s))
	r.holds(sum, 2111)
}

func TestUnorderedPartsStillRespectTheirBuffers(t *testing.T) {
	r := newRig(t)
	x, y, z, sum := r.buffer(), r.buffer(), r.buffer(), r.buffer()
	work := cuda.Ordered(
		cuda.Unordered(filling(x, 1, slow), cuda.Ordered(filling(y, 10, 0), adding(y, x, 0)), filling(z, 100, slow), filling(x, 1000, 0)),
		cuda.Unordered(adding(sum, x, 0), adding(sum, y, 0), adding(sum, z, 0)),
		cuda.Unordered())
	must.OK(t, r.capture(work).Launch(r.s))
	r.holds(sum, 1111)
	must.OK(t, work(r.s))
	r.holds(sum, 2222)
}

// The parts share a variable of which halogo knows nothing, so only the plan's edges order them.
func TestPlanKeepsExplicitDependencies(t *testing.T) {
	r := newRig(t)
	k := compile(t, "tick", `__device__ int ticks;
		__global__ void tick(double* when, long long cycles) {
			for (long long start = clock64(); clock64() - start < cycles;) {}
			*when = atomicAdd(&ticks, 1); }`)
	var when []*cuda.Buffer[float64]
	tick := func(cycles int) cuda.Work {
		x := must.Get(r.buffer().Slice(0, 1))
		when = append(when, x)
		return func(s *cuda.Stream) error {
			return k.Launch(s, cuda.Shape{Grid: cuda.Dim{X: 1}, Block: cuda.Dim{X: 1}}, cuda.Out(x), cycles)
		}
	}
	var p cuda.Plan
	first, free := p.Add(tick(slow)), p.Add(tick(0))
	p.Add(tick(0), p.Add(tick(slow), first), free)
	must.OK(t, r.capture(p.Run, tick(0)).Launch(r.s))
	var order []float64
	for _, x := range when {
		order = append(order, download(r.s, x)[0])
	}
	// By creation: first, free, the one that waits for both, the one after first, and the one after the plan.
	if order[0] > order[3] || order[2] != 3 || order[4] != 4 {
		t.Errorf("the parts ran in the order %v", order)
	}

	var other cuda.Plan
	other.Add(tick(0), first)
	must.Say(t, other.Run(r.s), "not of this plan")
}

func TestUnorderedPartsHaveNoEdge(t *testing.T) {
	r := newRig(t)
	x, y := r.buffer(), r.buffer()
	traces(t, nil, func() { r.capture(cuda.Unordered(filling(x, 1, 0), filling(y, 2, 0))) },
		"stream 1: wait for stream 2", "stream 1: launch fill", "stream 3: wait for stream 2", "stream 3: launch fill",
		"stream 2: wait for stream 1", "stream 2: wait for stream 3")
}

func TestHostReadInsideACaptureIsAnError(t *testing.T) {
	r := newRig(t)
	x, p, untouched := r.buffer(), r.pinned(), r.pinned()
	inner := r.capture(filling(x, 1, 0))
	var escaped *cuda.Stream
	g := r.capture(filling(x, 3, 0), func(s *cuda.Stream) error {
		escaped = s
		must.OK(t, cuda.Copy(s, p, x), untouched.Read(func([]float64) {}))
		for _, err := range []error{
			p.Read(func([]float64) {}), x.Download(s, make([]float64, n)), x.Upload(s, make([]float64, n)), s.Sync(), s.Close(), inner.Launch(s),
			x.Download(r.s, make([]float64, n)), must.Err(s.Record()), must.Err(cuda.Alloc[int](s, 1)),
		} {
			must.Be(t, err, cuda.ErrCapturing)
		}
		return nil
	})
	must.Be(t, x.Zero(escaped), cuda.ErrClosed)
	must.OK(t, g.Launch(r.s), p.Read(func(values []float64) { r.allAre(values, 3) }))
}

func TestPanicInACaptureLeavesItsMemoryUsable(t *testing.T) {
	r := newRig(t)
	p := r.pinned()
	func() {
		defer func() { _ = recover() }()
		r.capture(cuda.Unordered(filling(p, 1, 0), func(*cuda.Stream) error { panic("in the capture") }))
	}()
	must.OK(t, p.Read(func(values []float64) { r.allAre(values, 0) }))
	traces(t, nil, func() { must.OK(t, p.Close()) }, "host: free")
}

func TestCaptureBesideAllocatingGoroutines(t *testing.T) {
	r := newRig(t)
	x, sum := r.buffer(), r.buffer()
	var stop atomic.Bool
	var others sync.WaitGroup
	for range 4 {
		o := newRig(t)
		others.Add(1)
		go func() {
			defer others.Done()
			for !stop.Load() {
				b, p := must.Get(cuda.Alloc[float64](o.s, n)), must.Get(cuda.AllocPinned[float64](o.s.Device(), n))
				o.fill(b, 5, 0)
				if o.holds(b, 5); errors.Join(b.Close(), p.Close()) != nil {
					t.Error("a Close failed")
				}
			}
		}()
	}
	defer others.Wait()
	defer stop.Store(true)
	for range 30 {
		g := r.capture(filling(x, 1, 0), func(*cuda.Stream) error {
			done := make(chan error) // surely inside the capture, and on another goroutine
			go func() { done <- must.Get(cuda.Alloc[byte](r.s, 1<<22)).Close() }()
			return <-done
		}, adding(sum, x, 0))
		must.OK(t, g.Launch(r.s), g.Close())
	}
	r.holds(sum, 30)
}
