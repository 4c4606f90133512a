package spline

import (
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/operator/sample"
)

// Load sets dst to the integrals of a form over the domain, with each basis function of its space as
// the test function v, as in "f*v". Those of fixed coefficients are zero. The form may be empty if there are terms [On]
// faces. The rule is that of [Assemble]: see [Quadrature].
func Load(dst *Function, form string, names Names, options ...Option) error {
	return wrap("Load", dst.replace(func(fresh *Function) error {
		if dst.joined() {
			return loadJoined(fresh, form, names, options)
		}
		f, err := readForm(dst.Space, nil, form, names, options...)
		if err != nil {
			return err
		}
		return f.load(fresh.Block)
	}))
}

// load adds to zeros.
func (f *form) load(dst stencil.Block[float64]) error {
	return f.run(func(w *sample.Work) {
		for i, field := range dst {
			f.add(w, w.ViewOf((*mesh.Field[float64])(field)), i, 0)
		}
	})
}
