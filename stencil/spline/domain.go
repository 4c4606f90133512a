package spline

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/operator/op"
	"github.com/halogo/halogo/stencil/internal/operator/sample"
	"github.com/halogo/halogo/stencil/linop"
)

// Domain is a box with a basis along each of 1 to 3 axes, shared among a job's ranks, or the image of one under a
// mapping. Those are patches. [Join] makes a domain of several, or of one with a pole.
type Domain struct {
	*box
	parent  *Domain // nil unless it is mapped
	mapping string
	names   Names
	union   *union // of a joined domain, which has nothing else
}

// box is what a domain and its images share.
type box struct {
	job     *bind.Job
	bases   []*Basis
	options []stencil.GridOption
	grids   []*stencil.Grid // one for each shape that was needed
	meshes  []*stencil.Grid // likewise, of views

	projectors map[projectorKey]*linop.Matrix[float64] // from degrees of freedom to coefficients
}

// NewDomain returns the product of the bases' intervals. The options are for the grids of its
// coefficients, whose periodic axes are those of the bases. Each rank needs a coefficient of L2.
func NewDomain(job *bind.Job, bases []*Basis, options ...stencil.GridOption) (*Domain, error) {
	if job == nil || job.World == nil {
		return nil, errors.New("spline.NewDomain: the job is nil or has no World")
	}
	b := &box{job: job, bases: slices.Clone(bases), projectors: map[projectorKey]*linop.Matrix[float64]{}}
	periodic, digest, err := b.survey()
	if err := mesh.AgreeOn(job.World, err, "domains", "bases whose checksum is "+digest); err != nil {
		return nil, wrap("NewDomain", err)
	}
	b.options = append(slices.Clone(options), stencil.Periodic(periodic...))
	smallest, err := b.grid(b.basesOf(L2, 0))
	if err != nil {
		return nil, wrap("NewDomain", err)
	}
	for axis, wraps := range geom.Narrow(b.home().Geometry().Periodic, b.axes()) {
		if wraps && !bases[axis].Periodic() {
			err = fmt.Errorf("an option makes axis %d periodic, and its basis is not: give that spline.Periodic", axis)
			return nil, wrap("NewDomain", errors.Join(err, smallest.Close()))
		}
	}
	b.options = append(b.options, stencil.Ranks(smallest.Ranks()...))
	return &Domain{box: b}, nil
}

func (b *box) survey() (periodic []int, digest string, err error) {
	if len(b.bases) < 1 || len(b.bases) > 3 {
		return nil, "", fmt.Errorf("a domain has 1 to 3 axes, not %d", len(b.bases))
	}
	for axis, basis := range b.bases {
		if basis.usable() != nil || basis.derived == nil {
			return nil, "", fmt.Errorf("axis %d needs B-splines, from Uniform or NewBasis", axis)
		} else if basis.Periodic() {
			periodic = append(periodic, axis)
		}
		digest += op.Checksum(basis.core)
	}
	return periodic, digest, nil
}

// grid returns the one for the coefficients of some bases. It is collective.
func (b *box) grid(bases []*Basis) (*stencil.Grid, error) {
	shape := make([]int, len(bases))
	for axis, basis := range bases {
		shape[axis] = basis.Len()
	}
	if i := slices.IndexFunc(b.grids, func(g *stencil.Grid) bool { return slices.Equal(g.Shape(), shape) }); i >= 0 {
		return b.grids[i], nil
	}
	g, err := stencil.NewGrid(b.job, shape, b.options...)
	if err == nil {
		b.grids = append(b.grids, g)
	}
	return g, err
}

// home is the grid that keeps the kernels and carries the collective calls.
func (b *box) home() *mesh.Grid { return (*mesh.Grid)(b.grids[0]) }

func (b *box) axes() int { return len(b.bases) }

// owned returns the rank's functions along an axis of a grid.
func owned(g *stencil.Grid, axis int) (lo, hi int) { return g.Owned().Lo[axis], g.Owned().Hi[axis] }

// sameBox reports whether a logical point means the same in both.
func (b *box) sameBox(o *box) bool {
	return b.home().SameJob(o.home()) && slices.EqualFunc(b.bases, o.bases, func(x, y *Basis) bool {
		return x.Periodic() == y.Periodic() && x.breaks[0] == y.breaks[0] && x.breaks[x.cells()] == y.breaks[y.cells()]
	})
}

// usable is for a call that takes one patch.
func (d *Domain) usable() error {
	if d.joined() {
		return errors.New("the domain is joined or polar, and this call takes one of its Patches")
	} else if d == nil || d.box == nil {
		return errors.New("the domain is nil")
	}
	return d.home().Usable()
}

// Map returns the image of the domain under a formula, whose value is the new position, and in which x, y and z
// are the old one. It may name functions, and follows later changes to them. Both domains have the same
// grids, so a vector of one serves the other. It is an error if
// the mapping jumps, or is seen to fold or collapse at 7 Gauss points a cell and axis.
func (d *Domain) Map(formula string, names Names) (*Domain, error) {
	if err := d.usable(); err != nil {
		return nil, wrap("Domain.Map", err)
	}
	image := &Domain{box: d.box, parent: d, mapping: formula, names: maps.Clone(names)}
	if err := image.checkFolds(); err != nil {
		return nil, wrap("Domain.Map", err)
	}
	if err := image.checkTears(); err != nil {
		return nil, wrap("Domain.Map", fmt.Errorf("the mapping must be continuous: %w", err))
	}
	return image, nil
}

// checkFolds demands that the Jacobian's determinant has one sign. Both signs share a kernel.
func (d *Domain) checkFolds() error {
	inBox := func(s *settings) { s.logical, s.gauss = true, []int{sample.MaxDegree} }
	for _, sign := range []float64{1, -1} {
		others, err := d.integrate("where(sign*det(J) > 0, 0, 1)", Names{"sign": sign}, inBox)
		if err != nil || others == 0 {
			return err
		}
	}
	return badf("the mapping %q is not one to one: its Jacobian's determinant changes sign, or is zero or not finite",
		d.mapping)
}

// checkTears refuses a mapping that jumps.
func (d *Domain) checkTears() error {
	const position = "new_position"
	names := Names{position: d.mapping}
	maps.Copy(names, d.names)
	r := newReading(d.parent, integrals, "grad("+d.mapping+")")
	r.mappings++
	r.read(d.parent, "grad("+position+")", names, nil)
	if err := r.settle(nil, "a mapping"); err != nil {
		return err
	}
	return r.checkJumps(r.Derivatives, volume)
}

// Close frees the domain's grids, with all vectors, operators and points on them. That closes all domains that Map has related to it.
// A joined domain closes its patches.
func (d *Domain) Close() error {
	if d.joined() {
		return d.union.close()
	}
	if err := d.usable(); err != nil {
		return wrap("Domain.Close", err)
	}
	var err error
	for _, g := range slices.Backward(slices.Concat(d.grids, d.meshes)) {
		err = errors.Join(err, g.Close())
	}
	return wrap("Domain.Close", err)
}
