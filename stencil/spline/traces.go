package spline

import (
	"errors"
	"math"
	"slices"

	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/operator/op"
	"github.com/halogo/halogo/stencil/internal/operator/sample"
)

// rim is a component's functions at an interface, as the patch on the seam's first side sees them.
type rim struct {
	*component
	way seam // whose second side is the component's

	// A component of that patch with the same functions along the face. Only its outermost layer is used.
	seen *component
}

// newRim is local.
func newRim(from *Domain, way seam, c *component) (rim, error) {
	seen := &component{bases: slices.Clone(from.bases), meets: way.seenFromFirst(c.meets, from.axes())}
	for axis, onto := range from.bases {
		if axis == way.sides[0].axis {
			continue
		}
		var err error
		if seen.bases[axis], err = c.bases[way.along[axis]].laid(onto, way.flips[axis]); err != nil {
			return rim{}, err
		}
	}
	seen.grid = from.derivedGrid(seen.bases)
	return rim{c, way, seen}, nil
}

// ownSeam returns the one that leads from a face to itself.
func ownSeam(on side) seam { return seam{sides: [2]side{on, on}, along: [3]int{0, 1, 2}} }

// laid returns the basis on the interval of another, perhaps the other way round. A break that is one of the other's
// but for rounding becomes that one, so that no rule has a sliver.
func (b *Basis) laid(onto *Basis, flipped bool) (*Basis, error) {
	breaks, counts := make([]float64, len(b.breaks)), b.multiplicities()
	for i := range breaks {
		fraction := b.fraction(i)
		if flipped {
			fraction = 1 - b.fraction(b.cells()-i)
		}
		breaks[i] = onto.breaks[0] + fraction*onto.length()
		above, _ := slices.BinarySearch(onto.breaks, breaks[i])
		least := b.knotTolerance(onto)
		for j := max(above-1, 0); j <= min(above, onto.cells()); j++ {
			if distance := math.Abs(onto.fraction(j) - fraction); distance <= least {
				breaks[i], least = onto.breaks[j], distance
			}
		}
	}
	if flipped {
		slices.Reverse(counts)
	}
	return b.on(breaks, counts)
}

// behind returns the component's coefficient that lies some layers behind a seen one.
func (r rim) behind(seen [3]int, layer int) [3]int {
	at, there := r.way.across(seen, r.seen, r.component), r.way.sides[1]
	at[there.axis] += layer * (1 - 2*there.side)
	return at
}

// slopes returns a derivative across the face of the functions of each layer, as far as that is not zero.
func (r rim) slopes(order int) []float64 {
	there := r.way.sides[1]
	b := r.bases[there.axis]
	_, all := b.core.Values(b.breaks[there.side*b.cells()], order)
	values := all[:b.Degree()+1]
	if there.side == 1 {
		slices.Reverse(values)
	}
	return values[:min(order, b.Degree())+1]
}

// traceMatrix returns the one that takes the component's coefficients to the seen ones of a derivative across the
// face. For test functions it returns the transpose, without the fixed rows. It is collective.
func (r rim) traceMatrix(order int, test bool) (*matrix, error) {
	from, to := op.Space{(*mesh.Grid)(r.grid)}, op.Space{(*mesh.Grid)(r.seen.grid)}
	columns, rows := op.Number(from), op.Number(to)
	m, slopes := ownRows{grids: to, numbers: rows}, r.slopes(order)
	if test {
		from, m = to, ownRows{grids: from, numbers: columns}
	}
	for _, seen := range r.seen.onFace(r.way.sides[0].face) {
		for layer, slope := range slopes {
			at := r.behind(seen, layer)
			row, column := rows.Of(0, r.widen(seen)), columns.Of(0, r.widen(at))
			if !test {
				m.add(row, column, slope)
			} else if !r.isFixed(at) {
				m.add(column, row, slope)
			}
		}
	}
	return m.matrixFrom(from)
}

func (c *component) widen(at [3]int) geom.Vec { return geom.Widen(at[:len(c.bases)], 0) }

// trace is a spline on the minus side of an interface that has, on the face, a derivative across it of a spline on the
// plus side.
type trace struct {
	rim
	of     sample.Spline
	source int // its index on the plus side
	order  int
	index  int // among the splines of the minus side
	values *stencil.Field[float64]
}

// trace returns that of a spline on the plus side. It has no values before [form.fetchTraces].
func (m *meeting) trace(source, order int) *trace {
	if i := slices.IndexFunc(m.traces, func(t *trace) bool { return t.source == source && t.order == order }); i >= 0 {
		return m.traces[i]
	}
	r, err := newRim(m.domain, m.seam, m.far.named[source].component)
	if err != nil {
		m.Fail("%w", err)
		return &trace{}
	}
	t := &trace{rim: r, of: m.far.inputs.Splines[source], source: source, order: order, index: len(m.named)}
	m.named, m.inputs.Splines = append(m.named, named{r.seen, m.domain}), append(m.inputs.Splines, sample.Spline{})
	m.traces = append(m.traces, t)
	return t
}

// fetch is collective.
func (t *trace) fetch() error {
	values, err := stencil.NewField[float64](t.seen.grid)
	if err != nil {
		return err
	}
	t.values = values
	m, err := t.traceMatrix(t.order, false)
	if err != nil {
		return err
	}
	return errors.Join(m.Apply(values, (*stencil.Field[float64])(t.of.Coefficients)), m.Close())
}
