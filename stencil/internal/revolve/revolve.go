// Package revolve plans how to go backward through a run whose history does not fit in memory.
//
// The steps form blocks, and a tape holds one block. The states at the starts of some blocks are kept as checkpoints, by
// Griewank's binomial rule, which recomputes the fewest blocks for their number.
package revolve

import "math"

// Kind is what a move does.
type Kind int

// The kinds.
const (
	Save    Kind = iota // the state at From to a slot
	Restore             // it from there
	Advance             // through the steps from From up to To
	Tape                // likewise, and keep what their adjoints read
	Reverse             // through the taped steps
)

// Move is one item of a plan.
type Move struct {
	Kind
	From, To, Slot int
}

// Plan is the length of the tape, in steps, and the number of checkpoints, of which the first holds the initial state.
type Plan struct{ Steps, Block, Slots int }

// Best returns the plan that takes the least time, given how many steps a tape can hold beside some checkpoints.
// That is less than 1 if they are too many. If even one is, the plan has no slots.
func Best(steps int, tape func(slots int) int) (best Plan) {
	const copying = 2 // steps that it takes to save and restore a state
	least := math.Inf(1)
	for slots := 1; tape(slots) > 0; slots++ {
		p := Plan{steps, min(steps, tape(slots)), slots}
		if cost := p.advanced()*float64(p.Block) + copying*float64(p.blocks()); cost < least {
			best, least = p, cost
		}
		if slots >= p.blocks() {
			break
		}
	}
	return best
}

func (p Plan) blocks() int { return (p.Steps + p.Block - 1) / p.Block }

// start returns a block's first step. Only the first block is short, so the first pass tapes a whole one.
func (p Plan) start(block int) int { return max(0, p.Steps-(p.blocks()-block)*p.Block) }

// reach returns how many blocks some slots can reverse, if none is advanced through more than so many times.
func reach(slots, times int) float64 {
	if times < 0 {
		return 0
	}
	blocks := 1.0
	for i := 1; i <= min(slots, times); i++ {
		blocks = blocks * float64(max(slots, times)+i) / float64(i)
	}
	return blocks
}

// repeats returns how often the most repeated of some blocks is advanced through.
func repeats(blocks, slots int) (times int) {
	for reach(slots, times) < float64(blocks) {
		times++
	}
	return times
}

// advanced returns how many blocks the plan advances through without taping them.
func (p Plan) advanced() float64 {
	times := repeats(p.blocks(), p.Slots)
	return float64(times*p.blocks()) - reach(p.Slots+1, times-1)
}

// Moves returns all of them. Those before the first Reverse take each step once. The last restores the initial state.
func (p Plan) Moves() []Move {
	moves := p.reverse([]Move{{Kind: Save}}, 0, p.blocks(), 0)
	return append(moves, Move{Kind: Restore})
}

// reverse appends the moves for the blocks from first up to end. The state is at their start, and a slot holds it.
func (p Plan) reverse(moves []Move, first, end, slot int) []Move {
	for end-first > 1 {
		slots := p.Slots - slot
		times := repeats(end-first, slots)
		middle := first + max(1, int(reach(slots, times-2)), end-first-int(reach(slots-1, times)))
		moves = append(moves, Move{Advance, p.start(first), p.start(middle), 0})
		if end-middle > 1 {
			moves = append(moves, Move{Save, p.start(middle), 0, slot + 1})
		}
		moves = p.reverse(moves, middle, end, slot+1)
		moves, end = append(moves, Move{Restore, p.start(first), 0, slot}), middle
	}
	return append(moves, Move{Tape, p.start(first), p.start(end), 0}, Move{Reverse, p.start(first), p.start(end), 0})
}
