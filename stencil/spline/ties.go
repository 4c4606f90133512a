package spline

import (
	"errors"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/operator/op"
	listed "github.com/halogo/halogo/stencil/internal/operator/sparse"
	"github.com/halogo/halogo/stencil/linop"
)

// A vector on a joined domain has all the coefficients of all patches, so that each patch's formulas and matrices work
// as they do alone. The functions of the space are the vectors that a projector leaves as they are.

// ties is a projector in the making, which is (I + expand)*(I + reduce). The first step puts the unknowns of each set
// of tied coefficients in the places of its first members, and zeros in the others. The second works all members
// out from those, so copies of one unknown have the same bits.
type ties struct {
	numbers        op.Numbering
	reduce, expand ownRows
}

// ownRows is a matrix on a space in the making, of which a rank keeps its own rows.
type ownRows struct {
	grids   op.Space
	numbers op.Numbering
	entries entries
}

func newOwnRows(s *Space) ownRows {
	grids := mesh.Cast[mesh.Grid](s.Grids())
	return ownRows{grids: grids, numbers: op.Number(grids)}
}

// matrix is collective.
func (m *ownRows) matrix() (*matrix, error) { return m.matrixFrom(m.grids) }

// matrixFrom is matrix for columns in another space.
func (m *ownRows) matrixFrom(domain op.Space) (*matrix, error) {
	a, err := listed.New(m.grids, domain, m.entries, nil)
	return (*matrix)(a), err
}

func (m *ownRows) add(row, column int, value float64) {
	if m.numbers.Owner(row) == m.grids[0].Comm().Rank() {
		m.entries = append(m.entries, op.Entry[float64]{Row: row, Column: column, Value: value})
	}
}

func newTies(s *Space) *ties {
	empty := newOwnRows(s)
	return &ties{empty.numbers, empty, empty}
}

// number returns that of a coefficient in the vector.
func (t *ties) number(s *Space, patch, component int, at [3]int) int {
	part := s.parts[patch]
	return t.numbers.Of(patch*len(part.components)+component, geom.Widen(at[:part.domain.axes()], 0))
}

// clear sets some coefficients to zero.
func (t *ties) clear(members []int) {
	for _, i := range members {
		t.reduce.add(i, i, -1)
	}
}

// fold adds some coefficients to others.
func (t *ties) fold(to, from []int) {
	for j, row := range to {
		t.reduce.add(row, from[j], 1)
	}
}

// confine keeps some coefficients in the span of a few columns. Fit is a left inverse of those.
func (t *ties) confine(members []int, span, fit mat.Matrix) {
	_, unknowns := span.Dims()
	t.clear(members)
	for k, place := range members[:unknowns] {
		t.expand.add(place, place, -1)
		for j, member := range members {
			t.reduce.add(place, member, fit.At(k, j))
			t.expand.add(member, place, span.At(j, k))
		}
	}
}

// matrix is collective.
func (t *ties) matrix() (*matrix, error) {
	var p parts
	step := func(m ownRows) *matrix {
		identity := p.add(linop.Identity[float64](mesh.Cast[stencil.Grid](m.grids)))
		return p.add(linop.Sum[float64](identity, p.add(m.matrix())))
	}
	return p.giveTo(linop.Product[float64](step(t.expand), step(t.reduce)))
}

// shared is the coefficients of a space that lie on interfaces.
type shared struct {
	classes
	fixed map[int]bool
}

// shared finds them. All ranks get the same.
func (t *ties) shared(s *Space) shared {
	all, u := shared{classes{}, map[int]bool{}}, s.domain.union
	for _, way := range u.seams {
		here, there := way.sides[0], way.sides[1]
		for i, c := range s.parts[here.patch].components {
			if c.bases[here.axis].core.Unit {
				continue // it is no part of the trace
			}
			j, sign := u.partner(way, s.kind, i)
			o := s.parts[there.patch].components[j]
			for _, at := range c.onFace(here.face) {
				other := way.across(at, c, o)
				a, b := t.number(s, here.patch, i, at), t.number(s, there.patch, j, other)
				all.unite(a, b, sign)
				all.fixed[a], all.fixed[b] = c.isFixed(at), o.isFixed(other)
			}
		}
	}
	return all
}

// partner returns the component beyond an interface that is a given one times a sign. The coefficient of an M-spline
// is an integral, which no stretching of its axis changes.
func (u *union) partner(way seam, kind Kind, component int) (other int, sign float64) {
	outward := func(s side) float64 { return u.charts[s.patch].orientation() * float64(2*s.side-1) }
	switch {
	case kind == H1:
		return 0, 1
	case kind == Hdiv:
		return way.along[component], -outward(way.sides[0]) * outward(way.sides[1])
	case way.flips[component]:
		return way.along[component], -1
	}
	return way.along[component], 1
}

// across returns the coefficient of the second side's component that lies on one of the first's.
func (way seam) across(at [3]int, c, o *component) (other [3]int) {
	for axis, b := range c.bases {
		i := at[axis]
		if way.flips[axis] { // function 0 mirrors the one that starts in the last cell
			i = (b.core.Last - i + b.Degree()*b.Len()) % b.Len()
		}
		other[way.along[axis]] = i
	}
	there := way.sides[1].face
	other[there.axis] = there.side * (o.bases[there.axis].Len() - 1)
	return other
}

// onFace returns the coefficients in the outermost layer.
func (c *component) onFace(f face) (all [][3]int) {
	box := geom.Box{Hi: geom.Vec{1, 1, 1}}
	for axis, b := range c.bases {
		box.Hi[axis] = b.Len()
	}
	box.Lo[f.axis] = f.side * (box.Hi[f.axis] - 1)
	box.Hi[f.axis] = box.Lo[f.axis] + 1
	for at := range box.Points() {
		all = append(all, at)
	}
	return all
}

func (c *component) isFixed(at [3]int) bool {
	for axis := range c.bases {
		if !c.free(axis, at[axis]) {
			return true
		}
	}
	return false
}

// tieSeams gives the copies of each shared coefficient their mean, under positive weights if there are any. A condition
// on one patch fixes the copies on all.
func (t *ties) tieSeams(all shared, weights map[int]float64) {
	for _, members := range all.lists() {
		if all.classes[members[0]].twisted || slices.ContainsFunc(members, func(i int) bool { return all.fixed[i] }) {
			t.clear(members)
			continue
		}
		signs, shares := make([]float64, len(members)), make([]float64, len(members))
		for k, i := range members {
			_, signs[k] = all.find(i)
			shares[k] = weights[i]
		}
		if !(floats.Sum(shares) > 0) {
			shares = slices.Repeat([]float64{1}, len(members))
		}
		floats.Scale(1/floats.Sum(shares), shares)
		floats.Mul(shares, signs)
		t.confine(members, mat.NewVecDense(len(signs), signs), mat.NewDense(1, len(shares), shares))
	}
}

// projection says what a projector does at poles. At interfaces all take the mean.
type projection int

const (
	orthogonal projection = iota
	commuting
	seamsOnly
)

// newProjector is collective. If there is a vector of weights, the means at interfaces are taken with those.
func (s *Space) newProjector(how projection, weights *Function) (*matrix, error) {
	var p parts
	var steps []linop.Operator[float64]
	u := s.domain.union
	if len(u.poles) > 0 && how != seamsOnly {
		t := newTies(s)
		for _, pole := range u.poles {
			if err := t.tiePole(s, pole, how == commuting); err != nil {
				return nil, err
			}
		}
		steps = append(steps, p.add(t.matrix()))
	}
	if len(u.seams) > 0 || steps == nil {
		t := newTies(s)
		all := t.shared(s)
		values, err := all.valuesOf(weights)
		if err != nil {
			return p.giveTo(nil, err)
		}
		t.tieSeams(all, values)
		steps = append(steps, p.add(t.matrix()))
	}
	return p.giveTo(linop.Product(steps...))
}

// valuesOf returns those of a vector, which may be nil, by their numbers. A rank gets the classes whose roots it owns,
// as only a root's row has weights. It is collective.
func (all shared) valuesOf(f *Function) (map[int]float64, error) {
	if f == nil {
		return nil, nil
	}
	type value struct {
		Number, To int
		Value      float64
	}
	grids := op.Space(mesh.Cast[mesh.Grid](f.Space.Grids()))
	comm, numbers := grids[0].Comm(), op.Number(grids)
	var mine []value
	err := op.VisitPoints(grids, op.Inner[float64](f), mesh.Read, func(n int, x *float64) {
		if _, ok := all.classes[n]; ok {
			mine = append(mine, value{n, numbers.Owner(all.root(n)), *x})
		}
	})
	if err := mesh.Agree(comm, err); err != nil {
		return nil, err
	}
	arrived, err := op.Deliver(comm, mine, func(v value) int { return v.To })
	values := map[int]float64{}
	for _, v := range slices.Concat(arrived...) {
		values[v.Number] = v.Value
	}
	return values, err
}

// projector returns one that the domain keeps. It is collective.
func (s *Space) projector(how projection) (m *matrix, err error) {
	u := s.domain.union
	if len(u.poles) == 0 {
		how = orthogonal // as all are the same
	}
	key := fmt.Sprint(s.kind, how)
	for _, c := range s.components {
		key += fmt.Sprint(c.fixed)
	}
	if u.projectors[key] == nil {
		u.projectors[key], err = s.newProjector(how, nil)
	}
	return u.projectors[key], err
}

// Projector returns the orthogonal projector of a vector's coefficients onto those that agree at interfaces and are
// smooth at poles. The functions of a joined or polar space are the vectors that it leaves as they are, and whose fixed
// coefficients are zero. On one patch it is the identity.
//
// The package's calls apply it themselves. It is for a vector from elsewhere, such as a random one, or the sums that
// [Points.Deposit] leaves on each [Function.Patch].
func (s *Space) Projector() (*linop.Matrix[float64], error) {
	if err := s.open(); err != nil {
		return nil, wrap("Space.Projector", err)
	} else if !s.joined() {
		m, err := linop.Identity[float64](s.Grids())
		return m, wrap("Space.Projector", err)
	}
	m, err := s.projector(orthogonal)
	if err == nil {
		m, err = linop.Product[float64](m) // which the caller may close
	}
	return m, wrap("Space.Projector", err)
}

// project has fill set the parts of a vector of zeros, and sets the function to a projection of that.
func (f *Function) project(how projection, fill func(broken *Function) error) error {
	projector, err := f.Space.projector(how)
	if err != nil {
		return err
	}
	broken, err := f.Space.NewFunction()
	if err != nil {
		return err
	}
	if err = fill(broken); err == nil {
		err = projector.Apply(f, broken)
	}
	return errors.Join(err, broken.Close())
}
