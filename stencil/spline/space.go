package spline

import (
	"errors"
	"fmt"
	"slices"

	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/operator/op"
	"github.com/halogo/halogo/stencil/internal/operator/sample"
	"github.com/halogo/halogo/stencil/linop"
)

// Kind is one of the spaces of the de Rham complex.
type Kind int

// The kinds. A vector has a component for each axis. With J the mapping's Jacobian,
// the physical function is made from the logical one, f, as given here.
const (
	H1    Kind = iota // a scalar with B-splines along all axes: f
	Hcurl             // a vector whose components have M-splines along their own axis: J⁻ᵀf
	Hdiv              // a vector whose components have M-splines along the others: Jf/det J
	L2                // a scalar with M-splines along all axes: f/det J
)

// String returns its name.
func (k Kind) String() string {
	if k < H1 || k > L2 {
		return fmt.Sprintf("Kind(%d)", int(k))
	}
	return [...]string{"H1", "Hcurl", "Hdiv", "L2"}[k]
}

func (k Kind) isVector() bool { return k == Hcurl || k == Hdiv }

func (b *box) basesOf(k Kind, component int) []*Basis {
	bases := slices.Clone(b.bases)
	for axis, basis := range bases {
		if k == L2 || k == Hcurl && axis == component || k == Hdiv && axis != component {
			bases[axis] = basis.derived
		}
	}
	return bases
}

// Condition is a boundary condition that all functions of a space meet. It fixes some coefficients at zero.
// A natural one, such as Neumann's, is no Condition, but a term [On] the face.
type Condition struct {
	faces   Faces
	layers  int
	patches []int
}

// Zero has the trace vanish on the faces: the value in H1, the tangential part in Hcurl, and the normal part in Hdiv.
// On a joined domain the faces are those of all patches that lie on the boundary, or those of the patches listed.
func Zero(faces Faces, patches ...int) Condition { return Condition{faces, 1, slices.Clone(patches)} }

// Clamped has the value and the normal derivative vanish on the faces. It is for H1, and otherwise like [Zero].
func Clamped(faces Faces, patches ...int) Condition {
	return Condition{faces, 2, slices.Clone(patches)}
}

// Space is the splines of one kind on a domain. It holds nothing to close.
type Space struct {
	domain     *Domain
	kind       Kind
	components []*component
	parts      []*Space // on a joined domain, those on the patches, whose components it has in turn
}

// component is a tensor product of bases.
type component struct {
	grid  *stencil.Grid
	bases []*Basis
	fixed [3][2]int // the functions at each end of each axis
	meets [3]bool   // whether an axis ends at an interface
}

// smoothness returns the highest derivative along an axis that is square-integrable, also across interfaces.
func (c *component) smoothness(axis int) int {
	switch b := c.bases[axis]; {
	case !c.meets[axis]:
		return b.smoothness()
	case b.core.Unit:
		return 0
	}
	return 1
}

// NewSpace returns the splines of a kind that meet the conditions.
func (d *Domain) NewSpace(kind Kind, conditions ...Condition) (*Space, error) {
	space := d.space
	if d.joined() {
		space = d.joinedSpace
	}
	s, err := space(kind, conditions...)
	return s, wrap("Domain.NewSpace", err)
}

func (d *Domain) space(kind Kind, conditions ...Condition) (*Space, error) {
	if err := d.usable(); err != nil {
		return nil, err
	}
	if err := mesh.SameEverywhere(d.home().Comm(), "spaces", fmt.Sprint(kind, conditions)); err != nil {
		return nil, err
	}
	layers, err := d.layers(kind, conditions)
	if err != nil {
		return nil, err
	}
	s := &Space{domain: d, kind: kind}
	for i := 0; i == 0 || kind.isVector() && i < d.axes(); i++ {
		c := &component{bases: d.basesOf(kind, i)}
		for axis, b := range c.bases {
			if !b.core.Unit {
				c.fixed[axis] = layers[axis]
			}
		}
		if c.grid, err = d.grid(c.bases); err != nil {
			return nil, err
		}
		s.components = append(s.components, c)
	}
	return s, nil
}

func (b *box) layers(kind Kind, conditions []Condition) (layers [3][2]int, err error) {
	if kind < H1 || kind > L2 {
		return layers, fmt.Errorf("there is no space %v", kind)
	}
	for _, c := range conditions {
		faces, err := b.faces(c.faces, c.patches...)
		switch {
		case err != nil:
			return layers, err
		case kind == L2:
			return layers, errors.New("a function of L2 has no trace, and so takes no condition")
		case kind != H1 && c.layers > 1:
			return layers, fmt.Errorf("a function of %v cannot be clamped", kind)
		}
		for f := range faces.each() {
			layers[f.axis][f.side] = max(layers[f.axis][f.side], c.layers)
		}
	}
	return layers, nil
}

// free reports whether function i along an axis is one that no condition fixes. On a periodic axis i may be any.
func (c *component) free(axis, i int) bool {
	return c.bases[axis].Periodic() || i >= c.fixed[axis][0] && i < c.bases[axis].Len()-c.fixed[axis][1]
}

// decoupled returns a square matrix along an axis in which each fixed function has only a diagonal entry, as large as any.
func (c *component) decoupled(axis int, e entries) *linop.CSR[float64] {
	e, largest := op.Merge(e), 0.0
	for _, entry := range e {
		if entry.Row == entry.Column {
			largest = max(largest, entry.Value)
		}
	}
	e = slices.DeleteFunc(e, func(e op.Entry[float64]) bool { return !c.free(axis, e.Row) || !c.free(axis, e.Column) })
	n := c.bases[axis].Len()
	for i := range n {
		if !c.free(axis, i) {
			e = append(e, op.Entry[float64]{Row: i, Column: i, Value: largest})
		}
	}
	return e.matrix(n, n)
}

// column returns a table with one column, which has an entry in the middle slot of each of the rank's rows.
func (c *component) column(axis, reach int, entry func(i int) float64) *sample.Table {
	lo, hi := owned(c.grid, axis)
	return sample.NewTable(hi-lo, 2*reach+1, func(set sample.Setter) {
		for i := lo; i < hi; i++ {
			if weight := entry(i); weight != 0 {
				set(i-lo, reach, 0, weight)
			}
		}
	})
}

func (c *component) spline(f *stencil.Field[float64]) sample.Spline {
	s := sample.Spline{Coefficients: (*mesh.Field[float64])(f)}
	for _, b := range c.bases {
		s.Bases = append(s.Bases, &b.core)
	}
	return s
}

func (s *Space) usable() error {
	if s == nil || s.domain == nil {
		return errors.New("the space is nil")
	}
	return s.domain.usable()
}

// open is usable for a call that takes a joined domain too.
func (s *Space) open() error {
	if s.joined() {
		return s.domain.union.usable()
	}
	return s.usable()
}

// same reports whether both have the same functions, on the same box.
func (s *Space) same(o *Space) bool {
	return s.domain == o.domain && s.kind == o.kind && slices.EqualFunc(s.components, o.components, func(a, b *component) bool { return a.fixed == b.fixed })
}

// Grids returns those of the components' coefficients. They include the fixed ones, so conditions do not change them.
// On a joined domain, each patch's components follow those of the one before.
func (s *Space) Grids() (grids stencil.Space) {
	for i := 0; s != nil && i < len(s.components); i++ {
		grids = append(grids, s.components[i].grid)
	}
	return grids
}

// Bases returns those of a component. Like an index, it panics on one that is not there.
func (s *Space) Bases(component int) []*Basis {
	if s == nil {
		return nil
	}
	return slices.Clone(s.components[component].bases)
}

// Function is a vector with a number for each basis function of a space: its coefficients or, from
// [Load], its integrals. It is a [stencil.Vector], and can be made from any block on the space's grids.
type Function struct {
	Space *Space
	stencil.Block[float64]
}

// NewFunction returns zero.
func (s *Space) NewFunction() (*Function, error) {
	if err := s.open(); err != nil {
		return nil, wrap("Space.NewFunction", err)
	}
	b, err := stencil.NewBlock[float64](s.Grids())
	if err != nil {
		return nil, wrap("Space.NewFunction", err)
	}
	return &Function{s, b}, nil
}

// Fields returns the components' coefficients.
func (f *Function) Fields() []*stencil.Field[float64] {
	if f == nil {
		return nil
	}
	return f.Block
}

// Close frees the function's fields.
func (f *Function) Close() error {
	if f == nil {
		return wrap("Function.Close", f.usable())
	}
	return f.Block.Close()
}

// usable is for a call that takes one patch.
func (f *Function) usable() error {
	if f.joined() {
		return f.Space.usable()
	}
	return f.open()
}

func (f *Function) open() error {
	if f == nil {
		return errors.New("the function is nil")
	} else if err := f.Space.open(); err != nil {
		return err
	}
	return op.Check("function", op.Inner[float64](f), mesh.Cast[mesh.Grid](f.Space.Grids()))
}

// replace is the function of that name, for a user's function. Fill gets one of the same space.
func (f *Function) replace(fill func(fresh *Function) error) error {
	if err := f.open(); err != nil {
		return err
	}
	return replace(f.Block, func(fresh stencil.Block[float64]) error { return fill(&Function{f.Space, fresh}) })
}

// replace has fill compute a new vector from zeros, and copies it to dst unless that fails. So fill may read dst.
func replace(dst stencil.Block[float64], fill func(fresh stencil.Block[float64]) error) error {
	var grids stencil.Space
	for _, f := range dst {
		grids = append(grids, f.Grid())
	}
	fresh, err := stencil.NewBlock[float64](grids)
	if err != nil {
		return err
	}
	if err = fill(fresh); err == nil {
		err = stencil.Copy[float64](dst, fresh)
	}
	return errors.Join(err, fresh.Close())
}
