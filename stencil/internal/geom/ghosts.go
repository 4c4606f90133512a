package geom

import (
	"iter"
	"slices"
)

// Edge is what lies beyond an end of an axis that is not periodic.
type Edge int

// The edges. Mirrors stand on the last point.
const (
	Zero Edge = iota
	Mirror
	AntiMirror
)

// Edges holds the low and the high edge of each axis.
type Edges [3][2]Edge

// Reach is the ghosts that an operator reads.
type Reach struct {
	Depth   Vec
	Corners bool // also those that are outside along several axes
}

// Piece is a box of one rank's ghosts that copies a box of another's, or its own, points.
type Piece struct {
	At, Size Vec // on the rank that has the ghosts
	From     Vec // the owner's point that At copies
	Step     Vec // -1 along a mirrored axis, else 1
	Negate   bool
}

// Message is all that passes one way between two ranks, in an order on which both agree.
type Message struct {
	Peer   int
	Pieces []Piece
}

// Plan says how one rank's ghosts are filled, and what it owes the others.
// Ghosts beyond a zero edge appear nowhere: they are never written.
type Plan struct {
	Local           []Piece
	Sends, Receives []Message
	Interior        Box // the points whose neighbours need no message
}

// run is a stretch of one rank's indices along an axis whose values have one owner.
type run struct {
	at, n, owner, from, step int
	negate, ghost            bool
}

// resolve maps an index along an axis into the grid. It reports false where the value is zero.
func (p Partition) resolve(axis int, edges [2]Edge, index int) (inside int, negate, ok bool) {
	n := p.Shape[axis]
	if p.Periodic[axis] {
		return (index%n + n) % n, false, true
	}
	for index < 0 || index >= n {
		edge := edges[0]
		if index >= n {
			edge, index = edges[1], index-2*(n-1)
		}
		if edge == Zero {
			return 0, false, false
		}
		index, negate = -index, negate != (edge == AntiMirror)
	}
	return index, negate, true
}

// runs covers the indices of the c-th rank along an axis. Ghosts deeper than a
// neighbour's share come from as many ranks as it takes.
func (p Partition) runs(axis, c, depth int, edges [2]Edge) []run {
	lo, hi := p.start(axis, c), p.start(axis, c+1)
	runs := []run{{n: hi - lo, owner: c, step: 1}}
	for _, first := range []int{lo - depth, hi} {
		for index := first; index < first+depth; index++ {
			inside, negate, ok := p.resolve(axis, edges, index)
			if !ok {
				continue
			}
			owner := p.owner(axis, inside)
			next := run{at: index - lo, n: 1, owner: owner, from: inside - p.start(axis, owner), step: 1, negate: negate, ghost: true}
			if !runs[len(runs)-1].extend(next) {
				runs = append(runs, next)
			}
		}
	}
	return runs
}

// extend adds next, a single ghost, to the run if it continues it.
func (r *run) extend(next run) bool {
	step := next.from - (r.from + (r.n-1)*r.step)
	if !r.ghost || next.at != r.at+r.n || next.owner != r.owner || next.negate != r.negate ||
		step != r.step && (r.n > 1 || step != -1) {
		return false
	}
	r.n, r.step = r.n+1, step
	return true
}

// pieces yields the ghost boxes of one rank, whose runs are given, each with its owner.
func (p Partition) pieces(runs [3][]run, corners bool) iter.Seq2[int, Piece] {
	return func(yield func(int, Piece) bool) {
		counts := Vec{len(runs[0]), len(runs[1]), len(runs[2])}
		for choice := range (Box{Hi: counts}).Tiles(Vec{1, 1, 1}) {
			var piece Piece
			var owner Vec
			outside := 0
			for axis, i := range choice.Lo {
				r := runs[axis][i]
				piece.At[axis], piece.Size[axis], piece.From[axis], piece.Step[axis], owner[axis] = r.at, r.n, r.from, r.step, r.owner
				piece.Negate = piece.Negate != r.negate
				if r.ghost {
					outside++
				}
			}
			if (outside == 1 || outside > 1 && corners) && !yield(owner.Dot(p.Ranks.Dense()), piece) {
				return
			}
		}
	}
}

// Plan works out a rank's exchange from the geometry alone, so ranks cannot disagree.
func (p Partition) Plan(rank int, reach Reach, edges Edges) Plan {
	me := p.coords(rank)
	plan := Plan{Interior: Box{Hi: p.Owned(rank).Size()}}
	var runs [3][][]run // by axis and rank along it
	var readers [3][]int
	for axis := range 3 {
		for c := range p.Ranks[axis] {
			runs[axis] = append(runs[axis], p.runs(axis, c, reach.Depth[axis], edges[axis]))
			if slices.ContainsFunc(runs[axis][c], func(r run) bool { return r.owner == me[axis] }) {
				readers[axis] = append(readers[axis], c)
			}
		}
		for _, r := range runs[axis][me[axis]] {
			if r.owner != me[axis] && r.at < 0 {
				plan.Interior.Lo[axis] = reach.Depth[axis]
			} else if r.owner != me[axis] {
				plan.Interior.Hi[axis] = runs[axis][me[axis]][0].n - reach.Depth[axis]
			}
		}
	}

	for choice := range (Box{Hi: Vec{len(readers[0]), len(readers[1]), len(readers[2])}}).Tiles(Vec{1, 1, 1}) {
		c := Vec{readers[0][choice.Lo[0]], readers[1][choice.Lo[1]], readers[2][choice.Lo[2]]}
		reader := c.Dot(p.Ranks.Dense())
		for owner, piece := range p.pieces([3][]run{runs[0][c[0]], runs[1][c[1]], runs[2][c[2]]}, reach.Corners) {
			switch {
			case reader == rank && owner == rank:
				plan.Local = append(plan.Local, piece)
			case reader == rank:
				plan.Receives = add(plan.Receives, owner, piece)
			case owner == rank:
				plan.Sends = add(plan.Sends, reader, piece)
			}
		}
	}
	return plan
}

func add(messages []Message, peer int, piece Piece) []Message {
	i := slices.IndexFunc(messages, func(m Message) bool { return m.Peer == peer })
	if i < 0 {
		return append(messages, Message{peer, []Piece{piece}})
	}
	messages[i].Pieces = append(messages[i].Pieces, piece)
	return messages
}
