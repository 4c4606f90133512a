package geom

import (
	"math"
	"sort"
)

// Partition shares a grid's points among a grid of ranks, numbered row-major as in mpi.Cart.
type Partition struct {
	Shape, Ranks Vec
	Periodic     [3]bool
	Looped       [3]bool // a rank's own wrap travels as a message to itself
	Cuts         *Cuts   // nil if the shares are even
}

// Cuts is shares of any size. Along an axis one rank in Every has a share, which may be empty.
type Cuts struct {
	Starts [3][]int // of the shares, and then the axis's length
	Every  Vec
}

// Explicit returns the partition's shares as cuts.
func (p Partition) Explicit() Cuts {
	if p.Cuts != nil {
		return *p.Cuts
	}
	cuts := Cuts{Every: Vec{1, 1, 1}}
	for axis, ranks := range p.Ranks {
		for c := range ranks + 1 {
			cuts.Starts[axis] = append(cuts.Starts[axis], p.start(axis, c))
		}
	}
	return cuts
}

// Periods returns the length of each periodic axis, and 0 for the others.
func (p Partition) Periods() (periods Vec) {
	for axis, periodic := range p.Periodic {
		if periodic {
			periods[axis] = p.Shape[axis]
		}
	}
	return periods
}

// Idle reports whether a rank has no share, and so no ghosts.
func (p Partition) Idle(rank int) bool {
	for axis, c := range p.coords(rank) {
		if p.Cuts != nil && c%p.Cuts.Every[axis] != 0 {
			return true
		}
	}
	return false
}

// start returns the first index of the c-th rank along an axis. The first ranks take one more point each.
func (p Partition) start(axis, c int) int {
	if p.Cuts != nil {
		return p.Cuts.Starts[axis][CeilDiv(c, p.Cuts.Every[axis])]
	}
	n, ranks := p.Shape[axis], p.Ranks[axis]
	return c*(n/ranks) + min(c, n%ranks)
}

// owner inverts start.
func (p Partition) owner(axis, index int) int {
	if p.Cuts != nil {
		return (sort.SearchInts(p.Cuts.Starts[axis], index+1) - 1) * p.Cuts.Every[axis]
	}
	n, ranks := p.Shape[axis], p.Ranks[axis]
	if long := n % ranks * (n/ranks + 1); index >= long {
		return n%ranks + (index-long)/(n/ranks)
	}
	return index / (n/ranks + 1)
}

func (p Partition) coords(rank int) Vec {
	return Vec{rank / (p.Ranks[1] * p.Ranks[2]), rank / p.Ranks[2] % p.Ranks[1], rank % p.Ranks[2]}
}

// Owned returns a rank's points.
func (p Partition) Owned(rank int) Box {
	var b Box
	for axis, c := range p.coords(rank) {
		b.Lo[axis], b.Hi[axis] = p.start(axis, c), p.start(axis, c+1)
	}
	return b
}

// Owner returns the rank that owns a point.
func (p Partition) Owner(at Vec) int {
	return Vec{p.owner(0, at[0]), p.owner(1, at[1]), p.owner(2, at[2])}.Dot(p.Ranks.Dense())
}

// ChooseRanks arranges n ranks so that each has a point and the faces between
// them are cheapest. It reports false if no arrangement fits the shape.
func ChooseRanks(shape Vec, n int) (best Vec, ok bool) {
	// A cut across the fastest axis leaves faces of scattered words, and a rim of part-filled cache lines.
	cost := [3]float64{1, 1.01, 4}
	least := math.Inf(1)
	for a := n; a >= 1; a-- {
		for b := n / a; n%a == 0 && b >= 1; b-- {
			ranks := Vec{a, b, n / a / b}
			if ranks.Count() != n || ranks.Max(shape) != shape {
				continue
			}
			faces := 0.0
			for axis := range 3 {
				faces += cost[axis] * float64(ranks[axis]-1) / float64(shape[axis])
			}
			if faces < least {
				least, best, ok = faces, ranks, true
			}
		}
	}
	return best, ok
}
