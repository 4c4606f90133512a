package fd

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/expr"
	"github.com/halogo/halogo/stencil/internal/gpu"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// blocking does several steps in one pass. A pass reads the fields' arrays and writes shadows, which then trade places with them.
type blocking[T stencil.Real] struct {
	*step[T]
	scheme  gpu.Scheme
	shadows []*mesh.Field[T] // one for each of the scheme's outputs
	tiling  gpu.Tiling

	// These follow from the layouts.
	layouts        []geom.Layout
	kernel         *gpu.Blocked[T]
	fixed, changed *mesh.Exchange[T] // of the inputs that no step writes, and of the others
	interior, rim  mesh.Sweep[T]
	now            mesh.Operands[T]
}

const (
	// A step that reaches further leaves too little of a tile.
	narrow = 2
	// Tuning waits for a call with this many steps.
	fewestForTuning = 8
)

func (s *step[T]) field(o int) *mesh.Field[T] {
	f, _ := s.operands[o].(*mesh.Field[T])
	return f
}

func (s *step[T]) allLayouts() (layouts []geom.Layout) {
	for _, o := range s.operands {
		layouts = append(layouts, o.Layout())
	}
	return layouts
}

// newBlocking describes the step, or says why it cannot be blocked. All ranks agree on that.
func newBlocking[T stencil.Real](s *step[T]) (*blocking[T], error) {
	geometry := s.grid.Geometry()
	b := &blocking[T]{step: s, scheme: gpu.Scheme{Updates: s.updates, Live: len(s.live.Names), Shape: geometry.Shape, Periodic: geometry.Periodic}}
	if len(s.terms) > 0 {
		return nil, errors.New("a sum needs all of one step before the next")
	}
	if len(s.actions) > 0 {
		return nil, errors.New("sources and receivers need all of one step before the next")
	}
	index := func(f *mesh.Field[T]) int { return expr.Place[operand[T]](&s.operands, f) }
	touched := func(o int) bool {
		return slices.ContainsFunc(s.updates, func(u expr.Update) bool { return u.Target == o || u.Value.Uses(expr.Load, o) })
	}
	shadows := map[int]*mesh.Field[T]{}
	for _, u := range s.updates {
		shadows[u.Target] = s.field(u.Target).Shadow()
	}
	for _, f := range s.advanced {
		a := gpu.Advance{Previous: index(f.Prev()), Present: index(f), Next: index(f.Spare())}
		b.scheme.Advances = append(b.scheme.Advances, a)
		delete(shadows, a.Next)
		// A previous level that no equation touches lends its memory. The last step of each call is a single one, and restores it.
		if shadows[a.Present] = f.Prev(); touched(a.Previous) {
			shadows[a.Present], shadows[a.Previous] = f.Shadow(), f.Prev().Shadow()
		}
	}
	for _, o := range slices.Sorted(maps.Keys(shadows)) {
		b.scheme.Outputs, b.shadows = append(b.scheme.Outputs, o), append(b.shadows, shadows[o])
	}
	b.scheme.Walls = make([]gpu.Walls, len(s.operands))
	for o := range s.operands {
		if f := s.field(o); f != nil {
			b.scheme.Walls[o] = gpu.Walls{Edges: f.Edges(), Stagger: f.Stagger()}
		}
	}
	return b, nil
}

// allows says why a pass cannot do that many steps, if so.
func (b *blocking[T]) allows(steps int) error {
	if steps*len(b.live.Names) > len(b.numbers) {
		return fmt.Errorf("a pass takes at most %d changing numbers for all its steps", len(b.numbers))
	}
	reach := b.reach()
	for axis, n := range b.scheme.Shape {
		if !b.scheme.Periodic[axis] && reach[axis] > 0 && n < reach[axis]+2 || n == 1 && reach[axis] > 0 {
			return errors.New("the grid is no wider than a step reaches")
		}
	}
	if largest := b.grid.Geometry().Owned(0).Size(); (largest[1]+2*mesh.ProfileMargin)*(largest[2]+2*mesh.ProfileMargin) > math.MaxInt32 && largest[1] > 1 {
		return errors.New("a plane has more than 2^31 points")
	}
	if steps*slices.Max(reach[:]) > mesh.ProfileMargin || b.grid.Stream() != nil && len(gpu.Tilings[T](b.grid, &b.scheme, steps)) == 0 {
		return errors.New("the equations reach too far, or have too many fields, for the device's registers and shared memory")
	}
	return nil
}

// reach returns how far one step does.
func (b *blocking[T]) reach() (reach geom.Vec) {
	for _, depth := range b.scheme.Depths(1) {
		reach = reach.Max(depth)
	}
	for _, u := range b.updates { // one read may reach further than the sum of several
		for o := range b.operands {
			reach = reach.Max(u.Value.Reach(o).Depth)
		}
	}
	return reach
}

// planBlocking is the part of Compile that honours StepsPerPass, or leaves room for tuning. It is collective.
func (s *step[T]) planBlocking() error {
	if s.perPass == 1 {
		return nil
	}
	b, err := newBlocking(s)
	if err == nil {
		err = b.allows(max(2, s.perPass))
	}
	switch {
	case err != nil && s.perPass > 0:
		return fmt.Errorf("%d steps cannot share a pass: %w", s.perPass, err)
	case s.perPass > 0 && s.grid.Stream() != nil:
		b.tiling, s.blocking = gpu.Tilings[T](s.grid, &b.scheme, s.perPass)[0], b
	}
	if s.perPass > 0 {
		return nil
	}
	wanted := []int{0} // ranks may differ in their settings and their devices
	if err == nil && s.grid.Stream() != nil {
		if reach := b.reach(); slices.Max(reach[:]) <= narrow && gpu.WorthBlocking(s.grid) {
			wanted[0] = 1
		}
	}
	if err = mpi.Allreduce(s.grid.Comm(), wanted, wanted, mpi.Min); wanted[0] == 1 {
		s.blocking = b
	}
	return err
}

// joined reports whether a field has become a patch. Patches take their steps in turn, and so singly.
func (b *blocking[T]) joined() bool {
	for o := range b.operands {
		if f := b.field(o); f != nil && f.Joined() {
			return true
		}
	}
	return false
}

// passes does as many of n steps as it can, but never the last, and returns how many are left.
func (b *blocking[T]) passes(n int) (left int, err error) {
	if b.joined() {
		return n, nil
	}
	if b.tiling.Steps == 0 {
		if n < fewestForTuning {
			return n, nil
		}
		if err := b.once(); err != nil { // which tunes the single steps
			return n, err
		}
		if n, err = n-1, b.tune(); err != nil || b.tiling.Steps == 0 {
			b.blocking = nil
			return n, err
		}
	}
	if n > b.tiling.Steps {
		if err = b.prepare(); err == nil {
			err = b.fixed.Run(b.grid.Stream(), mesh.Fill)
		}
	}
	for ; n > b.tiling.Steps && err == nil; n -= b.tiling.Steps {
		err = b.pass()
	}
	return n, err
}

// tune chooses a tiling, or none. Ranks agree on the number of steps, which decides their messages.
func (b *blocking[T]) tune() error {
	most, single := maxPerPass, 0.0
	for b.allows(most) != nil && most > 1 {
		most--
	}
	for _, st := range b.stages {
		single += st.onGPU.Seconds()
	}
	var lent []*mesh.Field[T]
	for _, shadow := range b.shadows {
		if !shadow.Allocated() {
			lent = append(lent, shadow)
		}
	}
	best, err := gpu.TuneBlocked(b.grid, &b.scheme, b.allLayouts(), most, single, func(k *gpu.Blocked[T]) (*mesh.Operands[T], error) {
		return &b.now, b.gather(k)
	})
	if errors.Is(err, cuda.ErrOutOfMemory) {
		best, err = gpu.Tiling{}, nil
	}
	for _, shadow := range lent {
		err = errors.Join(err, shadow.Drop())
	}
	steps, comm := []int{best.Steps}, b.grid.Comm()
	if err = mpi.Agree(comm, err); err == nil {
		err = mpi.Allreduce(comm, steps, steps, mpi.Min)
	}
	if err != nil || steps[0] == 0 {
		return err
	}
	if b.tiling = best; steps[0] != best.Steps {
		b.tiling = gpu.Tilings[T](b.grid, &b.scheme, steps[0])[0]
	}
	// Without room for the deeper ghosts and the shadows, single steps go on.
	if err = mpi.Agree(comm, b.prepare()); errors.Is(err, cuda.ErrOutOfMemory) {
		b.tiling, err = gpu.Tiling{}, b.release()
		for _, shadow := range lent {
			err = errors.Join(err, shadow.Drop())
		}
	}
	return err
}

// prepare gives the fields their ghosts, and builds all that depends on the layouts. It sends no message.
func (b *blocking[T]) prepare() error {
	if b.kernel != nil && slices.Equal(b.layouts, b.allLayouts()) {
		return nil
	}
	err := b.release()
	var needs [2][]mesh.Need[T]
	depths := b.scheme.Depths(b.tiling.Steps)
	for _, o := range slices.Sorted(maps.Keys(depths)) {
		if f := b.field(o); f != nil && depths[o] != (geom.Vec{}) && err == nil {
			group := &needs[min(1, slices.Index(b.scheme.Outputs, o)+1)]
			*group, err = append(*group, mesh.Need[T]{Field: f, Reach: geom.Reach{Depth: depths[o], Corners: true}}), f.Deepen(depths[o])
		}
	}
	b.fixed, b.changed = mesh.NewExchange(b.grid, needs[0]), mesh.NewExchange(b.grid, needs[1])
	if err == nil {
		err = errors.Join(b.fixed.Prepare(mesh.Fill), b.changed.Prepare(mesh.Fill))
	}
	if err != nil {
		return err
	}
	kernel, inner := gpu.NewBlocked[T](b.grid, &b.scheme, b.allLayouts(), b.tiling), b.changed.Interior
	var err1, err2 error
	b.interior, err1 = kernel.Over(inner)
	b.rim, err2 = kernel.Over(geom.Box{Hi: b.grid.Owned().Size()}.Around(inner)...)
	if err = errors.Join(err1, err2, b.gather(kernel)); err == nil {
		b.kernel, b.layouts = kernel, b.allLayouts()
	}
	return err
}

// gather finds the memory of a kernel's inputs, and that of the shadows.
func (b *blocking[T]) gather(k *gpu.Blocked[T]) (err error) {
	b.now = mesh.Operands[T]{Stream: b.grid.Stream(), Arrays: b.now.Arrays[:0], Cells: b.stages[0].now.Cells, Numbers: &b.numbers}
	add := func(o operand[T]) {
		if err == nil {
			var a device.Array[T]
			a, err = o.Array()
			b.now.Arrays = append(b.now.Arrays, a)
		}
	}
	for _, o := range k.Inputs {
		add(b.operands[o])
	}
	for _, shadow := range b.shadows {
		add(shadow)
	}
	return err
}

func (b *blocking[T]) pass() error {
	for step := range b.tiling.Steps {
		b.live.Sample(b.numbers[step*len(b.live.Names):])
		b.clock.tick()
	}
	err := b.gather(b.kernel)
	if err == nil {
		err = b.changed.Begin(b.grid.Stream())
	}
	if err == nil {
		err = errors.Join(b.interior(&b.now), b.changed.End())
	}
	if err == nil {
		err = b.rim(&b.now)
	}
	for n := 0; n < len(b.shadows) && err == nil; n++ {
		b.field(b.scheme.Outputs[n]).Trade(b.shadows[n])
	}
	return err
}

func (b *blocking[T]) release() (err error) {
	if b != nil && b.fixed != nil {
		err = errors.Join(b.fixed.Free(), b.changed.Free())
		b.fixed, b.changed, b.kernel = nil, nil, nil
	}
	return err
}
