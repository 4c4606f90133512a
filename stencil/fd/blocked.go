package fd

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/grid/stage"
	"github.com/halogo/halogo/stencil/internal/kernel"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
	"github.com/halogo/halogo/stencil/internal/kernel/schedule"
)

// blocking does several steps in one pass. A pass reads the fields' arrays and writes shadows,
// which then trade places with them.
type blocking[T stencil.Real] struct {
	*step[T]
	scheme  schedule.Scheme
	shadows []mesh.Level // one for each of the scheme's outputs
	choice  passChoice

	pass   *stage.Stage
	inputs *mesh.Exchanges // of those that no step writes
	joined graph.Numbers   // of all its steps
}

// passChoice has its fields exported for the cache of tuning.
type passChoice struct {
	Steps int // 0 until it is made
	kernel.Choice
}

const (
	narrow          = 2    // a step that reaches further leaves too little of a tile
	fewestForTuning = 8    // steps of the call that tuning waits for
	mostOperations  = 2000 // of a step, beyond which it is far from waiting for memory
)

// newBlocking describes the step, or says why it cannot be blocked. All ranks agree on that.
func newBlocking[T stencil.Real](s *step[T]) (*blocking[T], error) {
	var values []graph.Value
	for _, u := range s.updates {
		if u.Reduce != "" {
			return nil, errors.New("a sum or a scalar that is set needs all of one step before the next")
		}
		values = append(values, u.Value)
	}
	if len(s.actions) > 0 {
		return nil, errors.New("sources and receivers need all of one step before the next")
	}
	if slices.ContainsFunc(s.newKernel("").Operands, func(o graph.Operand) bool { return o.Complex }) {
		return nil, errors.New("complex fields take single steps")
	}
	operations := 0
	for _, offsets := range graph.Offsets(values...) {
		operations += len(offsets)
	}
	if operations > mostOperations {
		return nil, errTooFar
	}

	b := &blocking[T]{step: s, scheme: schedule.Scheme{Updates: s.updates, Live: len(s.live.Names)}}
	shadows := map[int]mesh.Level{}
	for _, u := range s.updates {
		if f := s.field(u.Target.Index); f.Number() < mesh.Work { // no step reads the stages of the last
			shadows[u.Target.Index] = f.Shadow()
		}
	}
	for _, f := range s.advanced {
		previous := f.Sibling(mesh.Previous)
		a := schedule.Advance{Previous: s.number(previous), Present: s.number(f), Next: s.number(f.Sibling(mesh.Spare))}
		b.scheme.Advances = append(b.scheme.Advances, a)
		delete(shadows, a.Next)
		// A previous level that no equation touches lends its memory. The last step of each call is
		// a single one, and restores it.
		shadows[a.Present] = previous
		if shadows[a.Previous] != nil || graph.Has(graph.Load, a.Previous, values...) {
			shadows[a.Present], shadows[a.Previous] = f.Shadow(), previous.Shadow()
		}
	}
	b.scheme.Outputs = slices.Sorted(maps.Keys(shadows))
	for _, o := range b.scheme.Outputs {
		b.shadows = append(b.shadows, shadows[o])
	}
	b.scheme.Kernel = s.newKernel("blocked")
	b.scheme.Periodic = s.grid.Geometry().Periodic
	for o, operand := range s.operands {
		b.scheme.Walls = append(b.scheme.Walls, *operand.Patch().With(s.roles.Fallbacks[o]))
	}
	return b, nil
}

var errTooFar = errors.New("the equations reach too far, or have too many fields or operations, for a tile")

// allows says why a pass cannot do that many steps, if so.
func (b *blocking[T]) allows(steps int) error {
	if steps*len(b.live.Names) > len(b.joined) {
		return fmt.Errorf("a pass takes at most %d changing numbers for all its steps", len(b.joined))
	}
	reach := b.reach()
	for axis, n := range b.scheme.Shape {
		if !b.scheme.Periodic[axis] && reach[axis] > 0 && n < reach[axis]+2 || n == 1 && reach[axis] > 0 {
			return errors.New("the grid is no wider than a step reaches")
		}
	}
	d := b.grid.Device()
	if steps*(slices.Max(reach[:])+1) > mesh.ProfileMargin ||
		d.Traits().Language != device.None && !kernel.New(d, b.scheme.Unroll(steps), kernel.Setting{Owned: b.grid.Owned()}).Possible() {
		return errTooFar
	}
	return nil
}

// reach returns how far one step does. One read may reach further than the sum of several.
func (b *blocking[T]) reach() (reach geom.Vec) {
	values := b.scheme.Unroll(1).Results()
	for _, u := range b.updates {
		values = append(values, u.Value)
	}
	for _, offsets := range graph.Reads(values...) {
		reach = reach.Max(geom.ReachOf(offsets).Depth)
	}
	return reach
}

// planBlocking is the part of Compile that honours StepsPerPass, or leaves room for tuning. It is collective.
func (s *step[T]) planBlocking() error {
	d, comm := s.grid.Device(), s.grid.Comm()
	var b *blocking[T]
	var why error
	if s.perPass > 1 || s.perPass == 0 && kernel.Large(d, s.grid.Geometry().Shape.Count()/comm.Size()) {
		b, why = newBlocking(s)
	}
	if b != nil {
		why = b.allows(max(2, s.perPass))
	}
	if s.perPass > 0 {
		if err := mpi.Agree(comm, why); err != nil {
			return fmt.Errorf("%d steps cannot share a pass: %w", s.perPass, cmp.Or(why, err))
		}
	}
	able := b != nil && why == nil && d.Traits().Language != device.None
	if able && s.perPass == 0 {
		reach := b.reach()
		able = slices.Max(reach[:]) <= narrow
	}
	unable, err1 := anyRank(comm, !able) // ranks may differ in their settings and their devices
	calls, err2 := anyRank(comm, s.watched != nil)
	if !unable {
		s.blocking, b.choice.Steps = b, s.perPass
	}
	s.interruptible = calls && comm.Size() > 1
	return errors.Join(err1, err2)
}

// anyRank is collective.
func anyRank(c *mpi.Comm, holds bool) (bool, error) {
	flag := []int{0}
	if holds {
		flag[0] = 1
	}
	err := mpi.Allreduce(c, flag, flag, mpi.Max)
	return flag[0] == 1 || err != nil, err
}

// passes does as many of n steps as it can, but never the last, and returns how many are left.
// Patches take their steps in turn, and so singly.
func (b *blocking[T]) passes(n int) (left int, err error) {
	if slices.ContainsFunc(b.fields, mesh.Level.Joined) || b.choice.Steps == 0 && n < fewestForTuning {
		return n, nil
	}
	if b.choice.Steps == 0 {
		if err := b.once(); err != nil { // which tunes the single steps
			return n, err
		}
		n--
		if err := b.tune(); err != nil || b.choice.Steps == 0 {
			b.blocking = nil
			return n, err
		}
	}
	for fresh := false; n > b.choice.Steps && err == nil; n -= b.choice.Steps {
		var pending bool
		if pending, err = b.lookAhead(b.choice.Steps); pending && err == nil {
			err = b.run(fresh)
		}
		fresh = pending // a function that has interrupted the steps may have changed an input
	}
	return n, err
}

// run queues a pass whose numbers have been sampled. The ghosts of its fixed inputs may still be fresh from the last.
func (b *blocking[T]) run(fresh bool) error {
	for step := range b.choice.Steps {
		copy(b.joined[step*b.scheme.Live:], b.numbers[step][:b.scheme.Live])
	}
	err := b.prepare()
	if err == nil && !fresh {
		err = b.inputs.Run(b.grid.Stream())
	}
	if err == nil {
		err = b.pass.Run(b.grid.Stream(), &b.joined)
	}
	for n := 0; n < len(b.shadows) && err == nil; n++ {
		b.field(b.scheme.Outputs[n]).Trade(b.shadows[n])
	}
	if err == nil && b.live.Calls { // a function may look at the fields
		err = b.images.Run(b.grid.Stream())
	}
	return err
}

// newPass returns the stage of some steps, with the ghosts that it reads of the inputs that no step writes.
func (b *blocking[T]) newPass(steps int) (pass *stage.Stage, fixed, changed []mesh.Reading) {
	k, operands := b.scheme.Unroll(steps), slices.Clone(b.operands[:len(b.scheme.Operands)])
	for _, shadow := range b.shadows {
		operands = append(operands, shadow)
	}
	reads := graph.Reads(k.Results()...)
	for _, o := range slices.Sorted(maps.Keys(reads)) {
		need := mesh.Reading{Level: b.field(o), Reach: geom.ReachOf(reads[o])}
		need.Corners, need.Fallback = true, b.roles.Fallbacks[o]
		switch {
		case need.Level == nil || need.Depth == geom.Vec{} && !need.Patch().HasImages():
		case slices.Contains(b.scheme.Outputs, o):
			changed = append(changed, need)
		default:
			fixed = append(fixed, need)
		}
	}
	return b.newStage(k, operands, geom.Box{Hi: b.scheme.Shape}, changed), fixed, changed
}

// prepare gives the fields their ghosts, and builds all that depends on the layouts. It sends no message.
func (b *blocking[T]) prepare() error {
	if b.pass != nil && !b.pass.Outdated() {
		return nil
	}
	err := b.release()
	pass, fixed, changed := b.newPass(b.choice.Steps)
	b.pass, b.inputs = pass, mesh.NewExchanges(b.grid, fixed)
	for _, need := range slices.Concat(fixed, changed) {
		err = errors.Join(err, need.Deepen(need.Depth))
	}
	if err == nil {
		err = errors.Join(b.inputs.Prepare(), pass.Gather(b.grid.Stream(), &b.joined))
	}
	if err != nil {
		return errors.Join(err, b.release())
	}
	pass.Tuned = true
	if inner, slabs, ends := pass.Parts(); b.choice.Seconds > 0 {
		pass.Sweep.Use(b.choice.Choice, inner)
		pass.Sweep.Use(b.choice.Choice, slabs...)
		pass.Sweep.Use(b.choice.Choice, ends...)
	}
	return nil
}

func (b *blocking[T]) release() (err error) {
	if b != nil && b.pass != nil {
		err = errors.Join(b.inputs.Free(), b.pass.Free())
		b.inputs, b.pass = nil, nil
	}
	return err
}
