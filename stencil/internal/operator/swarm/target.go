package swarm

import (
	"errors"

	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/kernel"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
)

// target takes the digits of a deposit, on a rank's rows and on the ghosts that its particles reach.
type target struct {
	set    *Set
	digits *mesh.Field[float64] // for each digit, all slots in turn
	depth  depth
	slots  geom.Vec             // of a row
	sums   *mesh.Field[float64] // of a vector
	launch kernel.Launch
}

type targetKey struct {
	reader
	component int
}

// targetFor returns the one that the set keeps for a component of a vector. It is collective.
func (s *Set) targetFor(source Source, component int) (*target, error) {
	key := targetKey{reader{source.Field.Grid(), source.Shapes}, component}
	if t := s.targets[key]; t != nil {
		return t, nil
	}
	t, err := s.newTarget(source, geom.Vec{1, 1, 1})
	if err == nil {
		t.sums, err = mesh.NewField[float64](key.grid, geom.Edges{}, geom.Vec{})
	}
	s.targets[key] = t
	return t, err
}

// newTarget is collective. The caller closes the target, even after an error.
func (s *Set) newTarget(rows Source, slots geom.Vec) (t *target, err error) {
	t = &target{set: s, depth: s.depthOf(rows), slots: slots}
	grid := rows.Field.Grid()
	if t.digits, err = mesh.NewStack[float64](grid, digits*slots.Count(), t.depth); err == nil {
		t.launch, err = kernel.New(grid.Device(), collector(), kernel.Setting{}).Over(geom.Box{Hi: grid.Owned().Size()})
	}
	return t, err
}

// collector returns the kernel that adds the digits to the result, from the least on, and clears them.
func collector() *graph.Kernel {
	const result, parts = 0, 1
	k := &graph.Kernel{Name: "particle_collect", Graph: &graph.Graph{}, Operands: []graph.Operand{
		{Buffers: []int{result}, Varies: graph.Everywhere}, {Buffers: []int{parts}, Varies: graph.Everywhere},
	}}
	sum := k.Const(0)
	for d := digits - 1; d >= 0; d-- {
		digit := k.Load(parts, d, graph.Everywhere)
		sum, k.Stores = k.Add(sum, digit), append(k.Stores, graph.Store{To: digit, Value: k.Const(0)})
	}
	for n := range 2 {
		sum = k.Mul(sum, k.Make(graph.Recipe{Op: graph.Live, Index: scaleNumber + n}))
	}
	to := k.Load(result, 0, graph.Everywhere)
	k.Stores = append(k.Stores, graph.Store{To: to, Value: k.Op(graph.Add, to, sum)})
	return k
}

// collect is that of a [sink], for a result with the target's slots.
func (t *target) collect(result *mesh.Field[float64], scales [2]float64) error {
	s := t.set
	if t.depth != (depth{}) {
		if err := s.exchange(t.digits, t.depth, mesh.Accumulate); err != nil {
			return err
		}
	}
	to, err := result.Ref(false)
	if err != nil {
		return err
	}
	from, err := t.digits.Ref(false)
	copy(s.numbers[scaleNumber:], scales[:])
	for slot := 0; slot < t.slots.Count() && err == nil; slot++ {
		places := []graph.Place{graph.PlaceOf(result.Layout()), graph.PlaceOf(t.digits.Layout())}
		places[0].Origin += slot * result.Layout().Len
		places[1].Origin += slot * t.digits.Layout().Len
		places[1].Step = t.slots.Count() * t.digits.Layout().Len
		err = t.launch(&kernel.Operands{Stream: s.home.Device.Stream(), Buffers: []device.Ref{to, from}, Places: places, Numbers: &s.numbers})
	}
	return err
}

// close frees the fields that their grid has not.
func (t *target) close() (err error) {
	for _, f := range []*mesh.Field[float64]{t.digits, t.sums} {
		if f.Usable() == nil {
			err = errors.Join(err, f.Close())
		}
	}
	return err
}
