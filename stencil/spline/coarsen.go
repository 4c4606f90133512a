package spline

import (
	"math"
	"slices"

	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/operator/op"
	"github.com/halogo/halogo/stencil/linop"
)

// coarsening gives the bases of a joined domain ever fewer breaks. Each step merges pairs of cells that together are
// physically shorter than a limit, which doubles. So short axes and short cells go first, and cells get squarer.
type coarsening struct {
	*union
	bases [][]*Basis // by patch

	// The axes that interfaces pair, by the number 3*patch + axis. Those of a class keep the same breaks.
	paired  classes
	lengths map[int]float64 // by root
	fewest  map[int]int     // cells, by root
	limit   float64
}

func (u *union) newCoarsening() *coarsening {
	c := &coarsening{union: u, paired: classes{}, lengths: map[int]float64{}, fewest: map[int]int{}, limit: math.Inf(1)}
	for _, way := range u.seams {
		for axis := range u.axes() {
			sign := 1.0
			if way.flips[axis] {
				sign = -1
			}
			if axis != way.sides[0].axis {
				c.paired.unite(3*way.sides[0].patch+axis, 3*way.sides[1].patch+way.along[axis], sign)
			}
		}
	}
	for patch, d := range u.patches {
		c.bases = append(c.bases, d.bases)
		for axis, b := range d.bases {
			root := c.paired.root(3*patch + axis)
			c.lengths[root] = max(c.lengths[root], u.charts[patch].length(axis))
			c.fewest[root] = max(c.fewest[root], u.fewestCells(patch, axis, b))
		}
	}
	for root, length := range c.lengths {
		b := c.bases[root/3][root%3]
		for i := range b.cells() {
			c.limit = min(c.limit, math.Sqrt2*length*(b.fraction(i+1)-b.fraction(i)))
		}
	}
	return c
}

// fewestCells returns how many an axis must keep: for each rank to have a coefficient, for the functions around a
// periodic axis not to meet twice, and for its poles.
func (u *union) fewestCells(patch, axis int, b *Basis) int {
	ranks := u.patches[patch].grids[0].Ranks()[axis]
	if b.Periodic() {
		return max(ranks, 2*b.Degree()+1)
	}
	fewest := max(1, ranks+1-b.Degree())
	if slices.ContainsFunc(u.polesOf(patch), func(p *axisPole) bool { return p.axis == axis }) {
		fewest = max(fewest, u.fewestRings(patch, axis)-b.Degree())
	}
	return fewest
}

// next merges cells, and reports whether any could be.
func (c *coarsening) next() (bool, error) {
	longest := 0.0
	for _, length := range c.lengths {
		longest = max(longest, length)
	}
	for c.limit < 2*longest {
		c.limit *= 2
		if merged, err := c.merge(); merged || err != nil {
			return merged, err
		}
	}
	return false, nil
}

func (c *coarsening) merge() (merged bool, err error) {
	var coarse [][]*Basis
	for patch, bases := range c.bases {
		coarse = append(coarse, slices.Clone(bases))
		for axis, b := range bases {
			root, sign := c.paired.find(3*patch + axis)
			dropped := c.dropped(root)
			if sign < 0 {
				slices.Reverse(dropped)
			}
			if slices.Contains(dropped, true) {
				merged = true
				if coarse[patch][axis], err = b.without(dropped); err != nil {
					return false, err
				}
			}
		}
	}
	c.bases = coarse
	return merged, nil
}

// dropped returns for each break of a class's root whether it goes.
func (c *coarsening) dropped(root int) []bool {
	b := c.bases[root/3][root%3]
	dropped, cells := make([]bool, len(b.breaks)), b.cells()
	twisted := c.paired[root].twisted // it meets itself the other way, so its breaks go in pairs
	for i := 1; i < b.cells() && (!twisted || 2*i <= b.cells()); i++ {
		both := []int{i}
		if twisted && 2*i < b.cells() {
			both = append(both, b.cells()-i)
		}
		short := c.lengths[root]*(b.fraction(i+1)-b.fraction(i-1)) <= c.limit
		if short && !dropped[i-1] && cells-len(both) >= c.fewest[root] {
			for _, at := range both {
				dropped[at] = true
			}
			cells -= len(both)
		}
	}
	return dropped
}

// without returns the basis that lacks some inner breaks. Its splines are among those of b.
func (b *Basis) without(dropped []bool) (*Basis, error) {
	var breaks []float64
	var counts []int
	for i, count := range b.multiplicities() {
		if !dropped[i] {
			breaks, counts = append(breaks, b.breaks[i]), append(counts, count)
		}
	}
	return b.on(breaks, counts)
}

// on returns a basis like b on other breaks, each with its multiplicity.
func (b *Basis) on(breaks []float64, counts []int) (*Basis, error) {
	options := []BasisOption{Multiplicity(counts[1 : len(counts)-1]...)}
	if b.Periodic() {
		options = []BasisOption{Periodic(), Multiplicity(counts[:len(counts)-1]...)}
	}
	other, err := newBasis(breaks, b.fullDegree(), options)
	if b.core.Unit {
		other = other.Derived()
	}
	return other, err
}

// space returns one with the kind and the conditions of another, and the present bases. Its grids are in the homes
// of the patches', and need no closing. It is local.
func (c *coarsening) space(like *Space) (*Space, error) {
	return like.domain.spaceOf(func(patch int) (*Space, error) {
		fine := like.parts[patch]
		s := &Space{domain: fine.domain, kind: fine.kind}
		for i, own := range fine.components {
			bases := (&box{bases: c.bases[patch]}).basesOf(s.kind, i)
			grid := fine.domain.derivedGrid(bases)
			s.components = append(s.components, &component{grid: grid, bases: bases, fixed: own.fixed})
		}
		return s, nil
	})
}

// derivedGrid returns one in the box's home for the coefficients of some bases. It is local, and needs no closing.
func (b *box) derivedGrid(bases []*Basis) *stencil.Grid {
	shares := b.home().Geometry().Partition
	for axis, wide := range geom.Axes(len(bases)) {
		shares.Shape[wide] = bases[axis].Len()
	}
	return (*stencil.Grid)(b.home().Derived(shares.Shape, shares.Explicit()))
}

// prolongation returns the matrix that takes the coefficients in a coarser space to those of the same function.
func prolongation(fine, coarse *Space) (*matrix, error) {
	return fine.blockDiagonal(func(i int) (*matrix, error) {
		to, from := fine.components[i], coarse.components[i]
		factors := make([]*linop.CSR[float64], len(to.bases))
		for axis, b := range to.bases {
			free := slices.DeleteFunc(b.refinement(from.bases[axis]), func(e op.Entry[float64]) bool {
				return !to.free(axis, e.Row) || !from.free(axis, e.Column)
			})
			factors[axis] = free.matrix(b.Len(), from.bases[axis].Len())
		}
		return linop.NewKronecker(to.grid, from.grid, factors...)
	})
}

// knot returns one by its number, which on a periodic axis may be any.
func (b *Basis) knot(i int) float64 {
	if !b.Periodic() {
		return b.core.Knots[i]
	}
	turn := geom.FloorDiv(i, b.Len())
	return b.breakAt(b.breakOf[i-turn*b.Len()] + turn*b.cells())
}

// refinement returns the coefficients of a coarser basis's functions, a column each, by the Oslo algorithm.
func (b *Basis) refinement(coarse *Basis) (e entries) {
	p, span := b.Degree(), b.Degree()
	for i := range b.Len() {
		// The coarse cell that holds the function's first knot. That is exactly a coarse knot, or well inside.
		for coarse.knot(span) > b.knot(i) {
			span--
		}
		for coarse.knot(span+1) <= b.knot(i) {
			span++
		}
		weights := []float64{1}
		for k := 1; k <= p; k++ {
			next := make([]float64, k+1)
			for j, w := range weights {
				lo, hi := coarse.knot(span-k+1+j), coarse.knot(span+1+j)
				share := (b.knot(i+k) - lo) / (hi - lo)
				next[j] += (1 - share) * w
				next[j+1] += share * w
			}
			weights = next
		}
		for k, w := range weights {
			j := span - p + k
			if b.core.Unit {
				w *= (b.knot(i+p+1) - b.knot(i)) / (coarse.knot(j+p+1) - coarse.knot(j))
			}
			column := j - geom.FloorDiv(j, coarse.Len())*coarse.Len()
			e = append(e, op.Entry[float64]{Row: i, Column: column, Value: w})
		}
	}
	return e
}
