package spline

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/halogo/halogo/stencil/internal/operator/sample"
)

// axisPole is a face that a mapping collapses along a periodic axis, the angle. The face's own axis is the radius.
type axisPole struct {
	side
	angle int

	// Near the pole, a linear function of the position is its value there, plus the radius times a combination of two
	// functions of the angle. These are their coefficients, a column each.
	basis *Basis
	waves *mat.Dense
}

// collapsed returns the face's axes along which its points are all one.
func (s sheet) collapsed() (axes []int) {
	for _, axis := range s.tangents {
		widest := 0.0
		for i, m := range s.samples {
			first := s.place(i)
			first[axis] = 0
			widest = max(widest, m.at.minus(s.sample(first).at).length())
		}
		if widest <= s.tolerance() {
			axes = append(axes, axis)
		}
	}
	return axes
}

// addPole is collective. Its error ends a sentence about the face.
func (u *union) addPole(s sheet, collapsed []int) error {
	p := &axisPole{side: s.side, angle: collapsed[0], basis: s.domain.bases[collapsed[0]]}
	u.poles = append(u.poles, p)
	u.outer[s.patch] &^= s.set()
	switch radial := s.domain.bases[s.axis]; {
	case len(collapsed) > 1:
		return errors.New("a pole must be a line, not a point")
	case !p.basis.Periodic():
		return fmt.Errorf("a pole needs a periodic basis along axis %d", p.angle)
	case p.basis.Len() < 3:
		return fmt.Errorf("a pole needs 3 or more functions along axis %d, not %d", p.angle, p.basis.Len())
	case radial.Degree() < 2 || p.basis.Degree() < 2:
		return fmt.Errorf("a pole needs a degree of 2 or more along the axes %d and %d", s.axis, p.angle)
	case radial.Len() < u.fewestRings(s.patch, s.axis):
		return fmt.Errorf("a pole needs %d or more functions along axis %d, not %d",
			u.fewestRings(s.patch, s.axis), s.axis, radial.Len())
	}
	slopes, err := p.slopes(s)
	if err != nil {
		return err
	}
	n, columns := p.basis.Len(), slopes.RawMatrix().Cols
	var jump mat.VecDense
	jump.SubVec(slopes.RowView(n), slopes.RowView(n+1))
	var svd mat.SVD
	const noise = 1e-8
	if math.IsNaN(0*mat.Sum(slopes)) || !svd.Factorize(slopes.Slice(0, n, 0, columns), mat.SVDThin) ||
		svd.Rank(noise) != 2 || svd.Values(nil)[1] <= s.tolerance() {
		return fmt.Errorf("the mapping is not smooth there: its derivative along axis %d must be finite and not zero, "+
			"and combine the same two functions of axis %d everywhere, such as a cosine and a sine", s.axis, p.angle)
	} else if jump.Norm(2) > noise*svd.Values(nil)[0] {
		return fmt.Errorf("the mapping does not close around it: it must be periodic along axis %d", p.angle)
	}
	var vectors mat.Dense
	svd.UTo(&vectors)
	p.waves, err = interpolant(p.basis, vectors.Slice(0, n, 0, 2))
	return err
}

func (u *union) polesOf(patch int) []*axisPole {
	return slices.DeleteFunc(slices.Clone(u.poles), func(p *axisPole) bool { return p.patch != patch })
}

// avoid moves a vector's degrees of freedom along the radius off the pole. One that integrates along the angle is zero
// there. One that does not is extrapolated, if the formula may divide by the Jacobian on its way to a finite value.
func (p *axisPole) avoid(freedoms rule, c *component, divides bool) rule {
	b, weights := c.bases[p.axis], []float64{3, -3, 1}
	if c.bases[p.angle].core.Unit {
		weights = nil
	}
	end := p.face.side * b.cells()
	row := slices.Index(freedoms.points, sample.Point{At: b.breaks[end]})
	if b.core.Unit || row < 0 || weights != nil && !divides {
		return freedoms
	}
	// The error falls with the cube of the step, and rounding grows with its inverse.
	step := 0x1p-13 * (b.breaks[end+1-2*p.face.side] - b.breaks[end])
	var points []sample.Point
	for k := range weights {
		points = append(points, sample.Point{At: b.breaks[end] + float64(k+1)*step})
	}
	if p.face.side == 1 {
		slices.Reverse(points)
		slices.Reverse(weights)
	}
	var moved rule
	for _, sum := range freedoms.sums {
		first := len(moved.points)
		if sum[0] <= row && row < sum[1] {
			moved.points, moved.weights = append(moved.points, points...), append(moved.weights, weights...)
		} else {
			moved.points = append(moved.points, freedoms.points[sum[0]:sum[1]]...)
			moved.weights = append(moved.weights, freedoms.weights[sum[0]:sum[1]]...)
		}
		moved.sums = append(moved.sums, [2]int{first, len(moved.points)})
	}
	return moved
}

// fewestRings returns how many functions an axis needs, for those at its poles to be apart from its other end's.
func (u *union) fewestRings(patch, axis int) int {
	rings := 3
	for _, p := range u.polesOf(patch) {
		if p.axis == axis {
			rings++
		}
	}
	return rings
}

// slopes returns the mapping's derivative by the radius at the pole. It has a row for each Greville point of the angle,
// and then one for each of its ends. The columns are its entries at some places along the pole.
func (p *axisPole) slopes(s sheet) (*mat.Dense, error) {
	var angles []float64
	for _, x := range p.basis.Greville() {
		angles = append(angles, (p.basis.image(x).At-p.basis.breaks[0])/p.basis.length())
	}
	angles = append(angles, 0, 1)
	places := []float64{0}
	if len(s.tangents) > 1 {
		places = compared
	}
	var points []point
	for _, angle := range angles {
		for _, place := range places {
			at := point{place, place, place}
			at[p.axis], at[p.angle] = float64(p.face.side), angle
			points = append(points, at)
		}
	}
	images, err := s.everywhere(points)
	if err != nil {
		return nil, err
	}
	var entries []float64
	for _, m := range images {
		entries = append(entries, m.tangents[p.axis][:]...)
	}
	return mat.NewDense(len(angles), 3*len(places), entries), nil
}

// atGreville returns the matrix of one basis's functions at the Greville points of another.
func (b *Basis) atGreville(of *Basis) *mat.Dense {
	var r rule
	for _, x := range of.Greville() {
		r.points = append(r.points, of.image(x))
	}
	m := mat.NewDense(of.Len(), b.Len(), nil)
	for _, e := range b.entries(pointRule(r.points...), 0) {
		m.Set(e.Row, e.Column, m.At(e.Row, e.Column)+e.Value)
	}
	return m
}

// interpolant returns the coefficients of the splines that have some columns of values at the Greville points.
func interpolant(b *Basis, values mat.Matrix) (*mat.Dense, error) {
	var coefficients mat.Dense
	if err := coefficients.Solve(b.atGreville(b), values); err != nil {
		return nil, fmt.Errorf("the basis of the angle cannot interpolate: %w", err)
	}
	return &coefficients, nil
}

// wavesIn returns the waves in the angle's basis, or in a coarser one.
func (p *axisPole) wavesIn(b *Basis) (*mat.Dense, error) {
	if b == p.basis {
		return p.waves, nil
	}
	var values mat.Dense
	values.Mul(p.basis.atGreville(b), p.waves)
	return interpolant(b, &values)
}

// tiePole adds what makes a space's functions smooth at a pole. With r the number of a ring from the pole on, and w
// the waves, a component's coefficients along the angle are, by its splines along the radius and the angle:
//
//	B, B   c in ring 0, and c + w*g in ring 1, for a number c and a pair g
//	M, B   w*g in ring 0, which is the difference of those rings
//	B, M   zero in ring 0, and in ring 1 the differences of that w*g along the angle
//	M, M   zero in ring 0
//
// The projection is the orthogonal one, or else the one that commutes with the derivatives. That moves what it
// takes out of ring 0 of M-splines along the radius to ring 1, and so keeps their integrals.
func (t *ties) tiePole(s *Space, p *axisPole, commuting bool) error {
	waves, err := p.wavesIn(cmp.Or(s.angleOf(p), p.basis))
	if err != nil {
		return err
	}
	sign := float64(1 - 2*p.face.side)
	if s.kind == Hdiv { // whose two components are those of Hcurl, exchanged, and one with the other sign
		sign = -sign
	}
	for i, c := range s.parts[p.patch].components {
		radialM, angularM := c.bases[p.axis].core.Unit, c.bases[p.angle].core.Unit
		for _, layer := range p.layers(c) {
			first, second := t.ring(s, p, i, 0, layer), t.ring(s, p, i, 1, layer)
			switch {
			case angularM:
				t.clear(first)
			case radialM:
				around := t.ring(s, p, p.axis+p.angle-i, 1, layer)
				t.tieSlopes(first, second, around, waves, sign, commuting)
			default:
				t.tieValues(first, second, waves, commuting)
			}
			if radialM && commuting {
				t.fold(second, first)
			}
		}
	}
	return nil
}

// angleOf returns the B-splines along a pole's angle, or nil if no component has them.
func (s *Space) angleOf(p *axisPole) *Basis {
	for _, c := range s.parts[p.patch].components {
		if b := c.bases[p.angle]; !b.core.Unit {
			return b
		}
	}
	return nil
}

// layers returns a component's free functions along the pole. In 2-D there is one.
func (p *axisPole) layers(c *component) (free []int) {
	if len(c.bases) == 2 {
		return []int{0}
	}
	along := 3 - p.axis - p.angle
	for i := range c.bases[along].Len() {
		if c.free(along, i) {
			free = append(free, i)
		}
	}
	return free
}

// ring returns the numbers of a component's coefficients around a pole.
func (t *ties) ring(s *Space, p *axisPole, component, ring, layer int) (numbers []int) {
	c := s.parts[p.patch].components[component]
	at := [3]int{layer, layer, layer}
	at[p.axis] = ring
	if p.face.side == 1 {
		at[p.axis] = c.bases[p.axis].Len() - 1 - ring
	}
	for at[p.angle] = range c.bases[p.angle].Len() {
		numbers = append(numbers, t.number(s, p.patch, component, at))
	}
	return numbers
}

// tieValues is for B-splines along both axes.
func (t *ties) tieValues(first, second []int, waves *mat.Dense, commuting bool) {
	n := len(first)
	span := mat.NewDense(2*n, 3, nil)
	for j := range n {
		span.SetRow(j, []float64{1, 0, 0})
		span.SetRow(n+j, []float64{1, waves.At(j, 0), waves.At(j, 1)})
	}
	fit := leastSquares(span)
	if commuting { // the mean of the first ring, and the fit of the difference
		slopes := leastSquares(waves)
		for j := range n {
			fit.SetCol(j, []float64{1 / float64(n), -slopes.At(0, j), -slopes.At(1, j)})
			fit.SetCol(n+j, []float64{0, slopes.At(0, j), slopes.At(1, j)})
		}
	}
	t.confine(slices.Concat(first, second), span, fit)
}

// tieSlopes is for the first two rings of the component with M-splines along the radius, and the second of that with
// M-splines along the angle.
func (t *ties) tieSlopes(first, second, around []int, waves *mat.Dense, sign float64, commuting bool) {
	n := len(first)
	span := mat.NewDense(2*n, 2, nil)
	for j := range n {
		for k := range 2 {
			span.Set(j, k, waves.At(j, k))
			span.Set(n+j, k, sign*(waves.At((j+1)%n, k)-waves.At(j, k)))
		}
	}
	fit := leastSquares(span)
	if commuting {
		fit.Augment(leastSquares(waves), mat.NewDense(2, n, nil))
		for j, row := range second {
			for k := range 2 {
				t.expand.add(row, first[k], -waves.At(j, k))
			}
		}
	}
	t.confine(slices.Concat(first, around), span, fit)
}

// leastSquares returns the left inverse of a few independent columns whose product with them is symmetric.
func leastSquares(columns *mat.Dense) *mat.Dense {
	var svd mat.SVD
	svd.Factorize(columns, mat.SVDThin)
	var u, v, inverse mat.Dense
	svd.UTo(&u)
	svd.VTo(&v)
	values := svd.Values(nil)
	v.Apply(func(_, k int, x float64) float64 { return x / values[k] }, &v)
	inverse.Mul(&v, u.T())
	return &inverse
}
