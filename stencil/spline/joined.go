package spline

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/linop"
)

// The calls on a joined domain. Each makes that of one patch on all, and projects the result.

func (d *Domain) joinedSpace(kind Kind, conditions ...Condition) (*Space, error) {
	u := d.union
	if err := u.usable(); err != nil {
		return nil, err
	}
	if err := mesh.AgreeOn(u.comm(), nil, "spaces", fmt.Sprint(kind, conditions)); err != nil {
		return nil, err
	}
	byPatch := make([][]Condition, len(u.patches))
	for _, c := range conditions {
		faces, err := u.onBoundary(c.faces, c.patches)
		if err != nil {
			return nil, err
		}
		for i := range byPatch {
			byPatch[i] = append(byPatch[i], Condition{faces: faces[i], layers: c.layers})
		}
	}
	return d.spaceOf(func(i int) (*Space, error) { return u.patches[i].space(kind, byPatch[i]...) })
}

// spaceOf returns the one that has a new space on each patch.
func (d *Domain) spaceOf(part func(patch int) (*Space, error)) (*Space, error) {
	whole := &Space{domain: d}
	for i := range d.union.patches {
		s, err := part(i)
		if err != nil {
			return nil, err
		}
		for _, c := range s.components {
			c.meets = d.union.meets(i)
		}
		whole.kind = s.kind
		whole.parts = append(whole.parts, s)
		whole.components = append(whole.components, s.components...)
	}
	return whole, nil
}

// patchwork is a form on each patch of a joined domain.
type patchwork struct {
	test  *Space
	trial *Space // nil for a load
	forms []*form
}

// readJoined is collective. There may be no trial space. Unless it fails, the result must be closed.
func readJoined(test, trial *Space, text string, names Names, options []Option) (patchwork, error) {
	w := patchwork{test: test, trial: trial}
	err := test.domain.union.spread(names, options, func(i int, names Names, s settings) error {
		var part *Space
		if trial != nil {
			part = trial.parts[i]
		}
		f, err := readForm(test.parts[i], part, text, names, s.option())
		w.forms = append(w.forms, f)
		return err
	})
	if err != nil {
		return w, errors.Join(err, w.close())
	}
	return w, nil
}

func (w patchwork) close() (err error) {
	for _, f := range w.forms {
		err = errors.Join(err, f.close())
	}
	return err
}

// closeAfter closes the forms that have given a matrix.
func (w patchwork) closeAfter(m *matrix, err error) (*matrix, error) {
	failed := w.close()
	if failed != nil && err == nil {
		return nil, errors.Join(failed, m.Close())
	}
	return m, errors.Join(err, failed)
}

// byPatch returns the operator that owns one for each patch, and keeps them apart.
func (s *Space) byPatch(part func(patch int) (*matrix, error)) (*matrix, error) {
	return diagonalBlocks(len(s.parts), func(i int) (*matrix, error) {
		m, err := part(i)
		if err != nil {
			return nil, fmt.Errorf("patch %d: %w", i, err)
		}
		return m, nil
	})
}

// conforming is byPatch between the spaces' projectors. On a domain that is not joined it is the one part.
func conforming(test, trial *Space, part func(patch int) (*matrix, error)) (*matrix, error) {
	if !test.joined() {
		return part(0)
	}
	broken, err := test.byPatch(part)
	if err != nil {
		return nil, err
	}
	return between(test, broken, trial)
}

// between puts an operator between two spaces' projectors, and takes it over.
func between(test *Space, broken *matrix, trial *Space) (*matrix, error) {
	var p parts
	p.add(broken, nil)
	left, err := test.projector(orthogonal)
	if err != nil {
		return p.giveTo(nil, err)
	}
	right, err := trial.projector(orthogonal)
	if err != nil {
		return p.giveTo(nil, err)
	}
	return p.giveTo(linop.Product[float64](left, broken, right))
}

// regular returns the sum of an operator on the space's functions and of a multiple of the identity on all other
// vectors. It takes the operator over.
func (s *Space) regular(m *matrix, multiple float64) (*matrix, error) {
	var p parts
	p.add(m, nil)
	projector, err := s.projector(orthogonal)
	if err != nil {
		return p.giveTo(nil, err)
	}
	identity := p.add(linop.Identity[float64](s.Grids()))
	opposite := p.add(linop.Scale[float64](-1, projector))
	rest := p.add(linop.Sum[float64](opposite, identity))
	return p.giveTo(linop.Sum[float64](m, p.add(linop.Scale[float64](multiple, rest))))
}

// conform sets a function of zeros to the load that has some parts on its patches.
func (f *Function) conform(load func(patch int, to *Function) error) error {
	if !f.joined() {
		return load(0, f)
	}
	return f.project(orthogonal, func(broken *Function) error {
		return f.Space.domain.union.each(func(i int, _ *Domain) error { return load(i, broken.Patch(i)) })
	})
}

func assembleJoined(test, trial *Space, text string, names Names, options []Option) (*matrix, error) {
	if err := checkPair(test, trial); err != nil {
		return nil, err
	}
	w, err := readJoined(test, trial, text, names, options)
	if err != nil {
		return nil, err
	}
	return w.closeAfter(w.assemble())
}

func (w patchwork) assemble() (*matrix, error) {
	test, trial := w.test, w.trial
	square := test.same(trial)
	broken, err := test.byPatch(func(i int) (*matrix, error) {
		w.forms[i].rectangular = !square
		return w.forms[i].assemble()
	})
	if err != nil {
		return nil, err
	}
	var largest float64
	if square {
		if largest, err = largestDiagonal(broken); err != nil {
			return nil, errors.Join(err, broken.Close())
		}
	}
	m, err := w.coupled(broken)
	if err == nil {
		m, err = between(test, m, trial)
	}
	if err != nil || !square {
		return m, err
	}
	return test.regular(m, cmp.Or(largest, 1))
}

func loadJoined(dst *Function, text string, names Names, options []Option) error {
	w, err := readJoined(dst.Space, nil, text, names, options)
	if err != nil {
		return err
	}
	err = dst.project(orthogonal, func(broken *Function) error {
		u := dst.Space.domain.union
		if err := u.each(func(i int, _ *Domain) error { return w.forms[i].load(broken.Patch(i).Block) }); err != nil {
			return err
		}
		return u.each(func(i int, _ *Domain) error { return w.forms[i].loadNeighbours(broken) })
	})
	return errors.Join(err, w.close())
}

func joinedDerivative(codomain, domain *Space) (*matrix, error) {
	return conforming(codomain, domain, func(i int) (*matrix, error) {
		return derivative(codomain.parts[i], domain.parts[i])
	})
}

// measureJoined takes the mean of the degrees of freedom that patches share.
func measureJoined(dst *Function, text string, names Names, options []Option) error {
	return dst.project(seamsOnly, func(broken *Function) error {
		return dst.Space.domain.union.spread(names, options, func(i int, names Names, s settings) error {
			s.poles = dst.Space.domain.union.polesOf(i)
			return measure(broken.Patch(i), text, names, []Option{s.option()})
		})
	})
}

func projectJoined(dst *Function, text string, names Names, options []Option) (err error) {
	freedom, err := dst.Space.NewFunction()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, freedom.Close()) }()
	if err := measureJoined(freedom, text, names, options); err != nil {
		return err
	}
	return dst.project(commuting, func(broken *Function) error {
		return dst.Space.domain.union.each(func(i int, _ *Domain) error {
			return interpolate(broken.Patch(i), freedom.Patch(i))
		})
	})
}

// liftJoined takes the traces as terms on faces.
func liftJoined(dst *Function, options []Option, names Names) error {
	u := dst.Space.domain.union
	given, err := collect(options)
	for i := 0; i < len(given.onFaces) && err == nil; i++ {
		_, err = u.onBoundary(given.onFaces[i].faces, given.onFaces[i].patches)
	}
	if err := mesh.Agree(u.comm(), err); err != nil {
		return err
	}
	var patches []traces
	err = u.spread(names, options, func(i int, names Names, s settings) error {
		t, err := readTraces(dst.Space.parts[i], s, names)
		patches = append(patches, t)
		return err
	})
	if err != nil {
		return err
	}
	return solveOnFaces(dst, patches)
}
