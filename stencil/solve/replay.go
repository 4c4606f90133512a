package solve

import (
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/operator/op"
)

// batchLength is about how many iterations a graph holds.
const batchLength = lookEvery / 2

// batch is some iterations, from one phase on. It runs eagerly until a run changes no stamp, and so
// has compiled, allocated and deepened all that it needs. Then it is captured, and replays while the stamps hold.
type batch struct {
	stamp int
	ripe  bool
	graph *cuda.Graph
}

func (b *batch) drop() (err error) {
	if b.graph != nil {
		err = b.graph.Close()
	}
	*b = batch{}
	return err
}

// advance queues some iterations. It returns how many, and whether a look
// is now as good as free. The device is nil unless it is the job's only one.
func (k *krylov[T]) advance(device *cuda.Device, phase int) (n int, waited bool) {
	if device == nil {
		k.iterate(phase)
		return 1, true
	}
	stamp, replays := k.stamp()
	if !replays {
		waits := device.Counters().HostWaits
		k.iterate(phase)
		return 1, device.Counters().HostWaits > waits
	}

	// A batch is whole periods, or a part of one, so that few phases start one.
	if n = min(batchLength, k.period-phase); k.period <= batchLength && phase == 0 {
		n = geom.RoundUp(batchLength, k.period)
	}
	n = min(n, k.limit)
	iterate := func() {
		for i := range n {
			k.iterate((phase + i) % k.period)
		}
	}
	b := k.batches[phase]
	if b == nil {
		b = &batch{}
		k.batches[phase] = b
	}
	if !b.ripe || b.stamp != stamp {
		k.err = b.drop()
		iterate()
		b.stamp, _ = k.stamp()
		b.ripe = b.stamp == stamp && k.err == nil
		return n, false
	}
	if b.graph == nil {
		b.graph, k.err = device.Capture(func(s *cuda.Stream) error {
			k.queue.Stream = s
			iterate()
			k.queue.Stream = k.home.Stream()
			return k.err
		})
	}
	if k.err == nil {
		k.err = b.graph.Launch(k.queue.Stream)
	}
	return n, false
}

// stamp returns a number that grows when captured iterations go out of date, and whether they can be captured.
func (k *krylov[T]) stamp() (stamp int, replays bool) {
	stamp, replays = op.Stamps(k.fields), true
	for _, m := range append([]*op.Matrix[T]{k.a, k.m}, k.adjoints...) {
		if m != nil {
			more, also := m.Stamp()
			stamp, replays = stamp+more, replays && also
		}
	}
	return stamp, replays
}
