package fd

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/api"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/kernel/derive"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
	"github.com/halogo/halogo/stencil/internal/revolve"
)

// AdjointOption changes a new adjoint.
type AdjointOption func(*budgets)

// budgets has bytes for each rank.
type budgets struct {
	own, host int64
	stated    bool // the own one is
}

// Budget caps the memory of an adjoint's tape and checkpoints on each rank, where the fields lie. By default that is what
// the device has to spare, or on the CPU half of what is free. The less it is, the more steps are computed again.
func Budget(bytes int64) AdjointOption { return func(b *budgets) { b.own, b.stated = bytes, true } }

// HostBudget has an adjoint on a GPU stream its tape to pinned host memory, of up to so many bytes on each rank. The
// checkpoints stay on the device. On the CPU it changes nothing.
func HostBudget(bytes int64) AdjointOption { return func(b *budgets) { b.host = bytes } }

// settleBudgets is collective.
func settleBudgets(g *mesh.Grid, steps int, options []AdjointOption) (b budgets, err error) {
	err = api.Apply(&b, options)
	if steps < 1 || b.own < 0 || b.host < 0 {
		err = fmt.Errorf("the steps, %d, must be positive, and no budget may be negative", steps)
	}
	if !g.Device().Traits().Queues {
		b.host = 0
	} else if b.host > 0 && err == nil {
		err = g.Home().Implicit("the tape would stream to the host", "leave out HostBudget")
	}
	if err = mpi.Agree(g.Comm(), err); err != nil {
		return b, err
	}
	return b, mesh.SameEverywhere(g.Comm(), "adjoints", fmt.Sprint(steps, " steps"))
}

// reels keeps the frames of several variables.
type reels []mesh.Reel

func (all reels) each(do func(mesh.Reel, int) error, frame int) (err error) {
	for i := 0; i < len(all) && err == nil; i++ {
		err = do(all[i], frame)
	}
	return err
}

func (all reels) close() (err error) {
	for _, r := range all {
		err = errors.Join(err, r.Close())
	}
	return err
}

// memory is what an adjoint keeps of a run.
type memory[T stencil.Real] struct {
	plan              revolve.Plan
	tape, checkpoints reels
	frame, state      int64 // the bytes of a step on the tape, and of a checkpoint
	streams           bool
}

// stateVariables returns the variables that a checkpoint holds. A previous level counts only if the step uses it.
func (d *derivative[T]) stateVariables() []derive.Variable {
	used := func(o int) bool {
		return slices.ContainsFunc(d.primal.updates, func(u graph.Update) bool { return u.Sets(o) || graph.Has(graph.Load, o, u.Value) })
	}
	return slices.DeleteFunc(d.system.Variables(func(a derive.Array) bool { return a.Changes && a.Lasts }), func(v derive.Variable) bool {
		return v.Op == graph.Load && d.field(v.Index).Number() == mesh.Previous && !used(v.Index) && !d.system.Arrays[v].Tapped
	})
}

// bytes returns those of one frame of some variables. A scalar's are too few to count.
func (d *derivative[T]) bytes(variables []derive.Variable, how mesh.Keeping) (sum int64) {
	for _, v := range variables {
		if v.Op == graph.Load {
			sum += d.field(v.Index).FrameBytes(how)
		}
	}
	return sum
}

func (d *derivative[T]) newReels(variables []derive.Variable, frames int, how mesh.Keeping) (all reels, err error) {
	for _, v := range variables {
		var r mesh.Reel
		if v.Op == graph.Cell {
			r, err = algebra.NewReel(d.grid.Home(), d.cells[v.Index].Cell(), frames)
		} else {
			r, err = d.field(v.Index).NewReel(frames, how)
		}
		if err != nil {
			return all, fmt.Errorf("the tape and the checkpoints do not fit: give a smaller budget: %w", err)
		}
		all = append(all, r)
	}
	return all, nil
}

// reserve plans the run, and takes the memory. It is collective.
func (m *memory[T]) reserve(d *derivative[T], steps int, b budgets) error {
	room, err := roomOnDevice(d.grid)
	if traits := d.grid.Device().Traits(); !traits.Queues {
		room = traits.Share.Left() / 2
	}
	if b.stated {
		room = b.own
	}
	host, failed := mpi.AllreduceValue(d.grid.Comm(), b.host, mpi.Min)
	how := mesh.Lent
	if m.streams = host > 0; m.streams {
		how = mesh.Streamed
	}
	m.frame, m.state = d.bytes(d.taped, how), d.bytes(d.stateVariables(), mesh.Copied)
	// The ranks recompute together, so all follow the plan of the least room for the largest share.
	facts := []int64{m.frame, m.state, -room}
	if err := errors.Join(err, failed, mpi.Allreduce(d.grid.Comm(), facts, facts, mpi.Max)); err != nil {
		return err
	}
	frame, state, room := facts[0], facts[1], -facts[2]
	m.plan = revolve.Best(steps, func(slots int) int {
		left := room - int64(slots)*state
		if m.streams && left >= mesh.StreamSlots*frame {
			left = host
		} else if m.streams || left < 0 {
			return 0
		}
		if frame == 0 {
			return steps
		}
		return int(min(left/frame, math.MaxInt32))
	})
	if m.plan.Slots == 0 {
		return fmt.Errorf("%w: a checkpoint takes %s and a step on the tape %s, and the budgets do not hold one of each",
			cuda.ErrOutOfMemory, byteSize(state), byteSize(frame))
	}
	if m.tape, err = d.newReels(d.taped, m.plan.Block, how); err != nil {
		return err
	}
	m.checkpoints, err = d.newReels(d.stateVariables(), m.plan.Slots, mesh.Copied)
	return err
}

// Plan is how an [Adjoint] keeps a run.
type Plan struct {
	TapeSteps, Checkpoints int
	StepBytes, StateBytes  int64 // on this rank, of a step on the tape and of a checkpoint
	Streamed               bool  // the tape lies on the host
	Recomputed             int   // steps, for each gradient
}

// Plan returns the adjoint's. It is local.
func (a *Adjoint[T]) Plan() Plan {
	if a == nil {
		return Plan{}
	}
	p := Plan{a.plan.Block, a.plan.Slots, a.frame, a.state, a.streams, -a.plan.Steps}
	for _, m := range a.moves {
		if m.Kind == revolve.Advance || m.Kind == revolve.Tape {
			p.Recomputed += m.To - m.From
		}
	}
	return p
}
