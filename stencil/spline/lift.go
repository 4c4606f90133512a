package spline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/operator/op"
	"github.com/halogo/halogo/stencil/linop"
	"github.com/halogo/halogo/stencil/solve"
)

// Lift sets dst to a function whose trace on the faces is nearest, in their joint L2 norm, to that of a formula.
// The trace is as for [Zero], and all coefficients but the outermost are zero. Dst's space leaves those free.
//
// A solution with that trace is dst plus a function with Zero(faces), whose [Load] has the form of dst subtracted.
// Meanwhile Lift takes the memory of a matrix. Of the options, it takes [Quadrature]. On a joined domain it
// takes [On] too, whose formula is the trace on further faces, such as those of single patches.
func Lift(dst *Function, faces Faces, formula string, names Names, options ...Option) error {
	return wrap("Lift", dst.replace(func(fresh *Function) error {
		if dst.joined() {
			return liftJoined(fresh, append([]Option{On(faces, formula)}, options...), names)
		}
		return lift(fresh, faces, formula, names, options)
	}))
}

func lift(dst *Function, faces Faces, formula string, names Names, options []Option) error {
	d := dst.Space.domain
	s, err := d.settingsOf(options)
	if err != nil {
		return err
	}
	faces, err = d.faces(faces)
	if len(s.onFaces) > 0 {
		err = errors.New("a lifting on one patch takes no further terms")
	}
	if err := mesh.Agree(d.home().Comm(), err); err != nil {
		return err
	}
	s.onFaces = []faceTerm{{faces: faces, integrand: formula}}
	t, err := readTraces(dst.Space, s, names)
	if err != nil || faces == 0 {
		return err
	}
	return solveOnFaces(dst, []traces{t})
}

// traces is the problem of a lifting on one patch.
type traces struct {
	faces      Faces
	mass, load *form
}

// readTraces takes the formulas of the traces as terms on faces, which are spelt out.
func readTraces(space *Space, s settings, names Names) (t traces, err error) {
	d := space.domain
	if space.kind == L2 || space.kind == Hcurl && d.axes() == 1 {
		err = fmt.Errorf("in %d-D a function of %v has no trace", d.axes(), space.kind)
	}
	var faces Faces
	for _, given := range s.onFaces {
		if twice := faces & given.faces; twice != 0 {
			err = fmt.Errorf("the faces [%v] are given two traces", twice)
		}
		faces |= given.faces
	}
	for f := range faces.each() {
		for _, c := range space.components {
			if c.fixed[f.axis][f.side] > 0 {
				err = fmt.Errorf("the function's space fixes it on %v: take one without that condition", f.set())
			}
		}
	}
	if err := mesh.Agree(d.home().Comm(), err); err != nil {
		return t, err
	}
	pairing := map[Kind]string{H1: "%s*v", Hcurl: "dot(cross(%s, n), cross(v, n))", Hdiv: "dot(%s, n)*dot(v, n)"}[space.kind]
	all, loads, masses := Names{}, s, s
	maps.Copy(all, names)
	loads.onFaces, masses.onFaces = nil, nil
	var formulas []string
	for i, given := range s.onFaces {
		name := "given_trace" + strings.Repeat("_", i)
		all[name] = given.integrand
		formulas = append(formulas, given.integrand)
		On(given.faces, fmt.Sprintf(pairing, name))(&loads)
		On(given.faces, fmt.Sprintf(pairing, "u"))(&masses)
	}
	t.faces = faces
	if t.load, err = readForm(space, nil, "", all, loads.option()); err != nil {
		return t, err
	}
	if t.mass, err = readForm(space, space, "", nil, masses.option()); err != nil {
		return t, err
	}
	t.load.text = strings.Join(formulas, "; ")
	t.mass.rules = t.load.rules // for a spline to be its own lifting
	return t, nil
}

// solveOnFaces solves with the mass matrix of the traces on all of a function's patches.
func solveOnFaces(dst *Function, patches []traces) (err error) {
	b, err := dst.Space.NewFunction()
	if err != nil {
		return err
	}
	var p parts
	defer func() { err = errors.Join(err, b.Close(), op.Release(p.all...)) }()
	if err := b.conform(func(i int, to *Function) error { return patches[i].load.load(to.Block) }); err != nil {
		return err
	}
	a := p.add(conforming(dst.Space, dst.Space, func(i int) (*matrix, error) { return patches[i].mass.assemble() }))
	inverse := p.add(conforming(dst.Space, dst.Space, func(i int) (*matrix, error) {
		s := patches[i].mass.test
		return s.blockDiagonal(func(c int) (*matrix, error) { return traceInverse(s.components[c], patches[i].faces) })
	}))
	if p.err != nil {
		return p.err
	}
	const tolerance = 1e-13
	solver, err := solve.New[float64](solve.CG, a, solve.Preconditioner[float64](inverse),
		solve.Tolerance(tolerance, 0), solve.FromZero())
	if err != nil {
		return err
	}
	_, err = solver.Solve(context.Background(), dst, b)
	return errors.Join(err, solver.Close())
}

// traceInverse returns the sum over the faces of the inverse of the box's mass matrix there.
// It is zero away from them, and so keeps the solver to the coefficients that the trace has.
func traceInverse(c *component, faces Faces) (*matrix, error) {
	var p parts
	var terms []linop.Operator[float64]
	for normal, across := range c.bases {
		var ends entries
		for f := range faces.each() {
			if i := f.side * (across.Len() - 1); f.axis == normal && !across.core.Unit {
				ends = append(ends, op.Entry[float64]{Row: i, Column: i, Value: 1})
			}
		}
		if len(ends) == 0 && normal < len(c.bases)-1 {
			continue // the last axis gives a term even without faces, as a sum needs one
		}
		masses, choice := make([]*linop.CSR[float64], len(c.bases)), make([]*linop.CSR[float64], len(c.bases))
		for axis, b := range c.bases {
			if axis != normal {
				masses[axis] = c.decoupled(axis, b.gram(b.gauss(plainGauss(b.Degree()+1), 0, b.cells()), 0))
			}
		}
		choice[normal] = ends.matrix(across.Len(), across.Len())
		choose := p.add(linop.NewKronecker(c.grid, c.grid, choice...))
		invert := p.add(solve.NewKronecker(c.grid, masses...))
		terms = append(terms, p.add(linop.Product[float64](choose, invert)))
	}
	return p.giveTo(linop.Sum(terms...))
}
