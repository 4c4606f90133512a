package spline

import (
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/operator/sample"
)

// Load sets dst to the integrals of a form over the domain, with each basis function of its space as
// the test function v, as in "f*v". Those of fixed coefficients are zero. The form may be empty if there are terms [On]
// faces.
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
