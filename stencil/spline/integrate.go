package spline

import (
	"errors"
	"math"

	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/kernel/symbolic"
	"github.com/halogo/halogo/stencil/internal/operator/sample"
)

// Load sets dst to the integrals of a form over the domain, with each basis function of its space as
// the test function v, as in "f*v". Those of fixed coefficients are zero. The form may be empty if there are terms [On] faces.
func Load(dst *Function, form string, names Names, options ...Option) error {
	if err := dst.usable(); err != nil {
		return wrap("Load", err)
	}
	f, err := readForm(dst.Space, nil, form, names, settingsOf(options), nil)
	if err != nil {
		return wrap("Load", err)
	}
	return wrap("Load", dst.replace(f.load))
}

// load adds to zeros.
func (f *form) load(dst *Function) error {
	w := sample.NewWork(f.test.domain.home())
	for i, field := range dst.Block {
		f.add(w, w.ViewOf((*mesh.Field[float64])(field)), i, 0)
	}
	return finish(w, f.text)
}

// Integrate returns the integral of a scalar formula over the domain. It may be empty if there are terms [On] faces.
func (d *Domain) Integrate(formula string, names Names, options ...Option) (float64, error) {
	sum, err := d.integrate(formula, names, settingsOf(options))
	return sum, wrap("Domain.Integrate", err)
}

func (d *Domain) integrate(formula string, names Names, s settings) (float64, error) {
	return d.total(formula, names, s, func(r *reading, value, v symbolic.Tensor) symbolic.Tensor { return r.Dot(value, v) })
}

// Norm returns the L2 norm of a formula, which may be a vector or a matrix. So "uh - exact" gives the error
// of a solution, and "grad(uh - exact)" its H1 seminorm. Terms [On] faces add their squares.
func (d *Domain) Norm(formula string, names Names, options ...Option) (float64, error) {
	sum, err := d.total(formula, names, settingsOf(options), func(r *reading, value, v symbolic.Tensor) symbolic.Tensor {
		return r.Dot(symbolic.Scalar(r.Inner(value, value)), v)
	})
	return math.Sqrt(sum), wrap("Domain.Norm", err)
}

// total adds up a load on H1, whose functions have the sum 1.
func (d *Domain) total(formula string, names Names, s settings, integrand func(r *reading, value, v symbolic.Tensor) symbolic.Tensor) (sum float64, err error) {
	space, err := d.space(H1)
	if err != nil {
		return 0, err
	}
	f, err := readForm(space, nil, formula, names, s, integrand)
	if err != nil {
		return 0, err
	}
	both, err := stencil.NewBlock[float64](append(space.Grids(), space.Grids()...))
	if err != nil {
		return 0, err
	}
	if err = f.load(&Function{space, both[:1]}); err == nil {
		err = stencil.SetAll(both[1], 1.0)
	}
	if err == nil {
		sum, err = stencil.Inner(both[0], both[1])
	}
	return sum, errors.Join(err, both.Close())
}
