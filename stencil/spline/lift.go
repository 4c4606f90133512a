package spline

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/halogo/halogo/stencil/internal/operator/lazy"
	"github.com/halogo/halogo/stencil/internal/operator/op"
	"github.com/halogo/halogo/stencil/linop"
	"github.com/halogo/halogo/stencil/solve"
)

// Lift sets dst to a function whose trace on the faces is nearest, in their joint L2 norm, to that of a formula.
// The trace is as for [Zero], and all coefficients but the outermost are zero. Dst's space leaves those free.
//
// A solution with that trace is dst plus a function with Zero(faces), whose [Load] has the form of dst subtracted.
// Meanwhile Lift takes the memory of a matrix. Of the options, it takes [Quadrature].
func Lift(dst *Function, faces Faces, formula string, names Names, options ...Option) error {
	if err := dst.usable(); err != nil {
		return wrap("Lift", err)
	}
	return wrap("Lift", dst.replace(func(fresh *Function) error { return lift(fresh, faces, formula, names, settingsOf(options)) }))
}

func lift(dst *Function, faces Faces, formula string, names Names, s settings) (err error) {
	space, d := dst.Space, dst.Space.domain
	faces, err = d.faces(faces)
	if space.kind == L2 || space.kind == Hcurl && d.axes() == 1 {
		err = fmt.Errorf("in %d-D a function of %v has no trace", d.axes(), space.kind)
	} else if len(s.onFaces) > 0 {
		err = errors.New("a lifting takes no further terms")
	} else if s.nilOption {
		err = errNilOption
	}
	for f := range faces.each() {
		for _, c := range space.components {
			if c.fixed[f.axis][f.side] > 0 {
				err = fmt.Errorf("the function's space fixes it on %v: take one without that condition", f.set())
			}
		}
	}
	if err := agree(d.home().Comm(), err); err != nil || faces == 0 {
		return err
	}
	const data = "given_trace"
	pairing := map[Kind]string{H1: "%s*v", Hcurl: "dot(cross(%s, n), cross(v, n))", Hdiv: "dot(%s, n)*dot(v, n)"}[space.kind]
	all := Names{data: formula}
	maps.Copy(all, names)

	b, err := space.NewFunction()
	if err != nil {
		return err
	}
	var mass, inverse *op.Matrix[float64]
	defer func() { err = errors.Join(err, b.Close(), op.Release(mass, inverse)) }()
	s.onFaces = []faceTerm{{faces, fmt.Sprintf(pairing, data)}}
	f, err := readForm(space, nil, "", all, s, nil)
	var rules []quadrature // the matrix must have the load's, for a spline to be its own lifting
	if err == nil {
		f.text, rules = formula, f.rules
		err = f.load(b)
	}
	if s.onFaces[0].integrand = fmt.Sprintf(pairing, "u"); err == nil {
		f, err = readForm(space, space, "", nil, s, nil)
	}
	if err == nil {
		f.rules = rules
		mass, err = f.assemble()
	}
	if err == nil {
		inverse, err = blocks(len(space.components), len(space.components), func(i, j int) (*op.Matrix[float64], error) {
			if i != j {
				return nil, nil
			}
			return traceInverse(space.components[i], faces)
		})
	}
	if err != nil {
		return err
	}
	const tolerance = 1e-13
	solver, err := solve.New[float64](solve.CG, (*linop.Matrix[float64])(mass),
		solve.Preconditioner[float64]((*linop.Matrix[float64])(inverse)), solve.Tolerance(tolerance, 0), solve.FromZero())
	if err != nil {
		return err
	}
	_, err = solver.Solve(context.Background(), dst, b)
	return errors.Join(err, solver.Close())
}

// traceInverse returns the sum over the faces of the inverse of the box's mass matrix there.
// It is zero away from them, and so keeps the solver to the coefficients that the trace has.
func traceInverse(c *component, faces Faces) (*op.Matrix[float64], error) {
	var parts, terms []*op.Matrix[float64]
	var err error
	keep := func(m *linop.Matrix[float64], failure error) *op.Matrix[float64] {
		parts, err = append(parts, (*op.Matrix[float64])(m)), errors.Join(err, failure)
		return (*op.Matrix[float64])(m)
	}
	for normal, across := range c.bases {
		var ends entries
		for f := range faces.each() {
			if i := f.side * (across.Len() - 1); f.axis == normal && !across.core.Unit {
				ends = append(ends, op.Entry[float64]{Row: i, Column: i, Value: 1})
			}
		}
		if len(ends) == 0 && normal < len(c.bases)-1 || err != nil {
			continue // the last axis gives a term even without faces, as a sum needs one
		}
		masses, choice := make([]*linop.CSR[float64], len(c.bases)), make([]*linop.CSR[float64], len(c.bases))
		for axis, b := range c.bases {
			if axis != normal {
				masses[axis] = c.decoupled(axis, b.gram(b.gauss(plainGauss(b.Degree()+1), 0, b.cells()), 0))
			}
		}
		choice[normal] = ends.matrix(across.Len(), across.Len())
		factors := []*op.Matrix[float64]{keep(linop.NewKronecker(c.grid, c.grid, choice...)), keep(solve.NewKronecker(c.grid, masses...))}
		if err == nil {
			product, failure := lazy.Product(1, factors)
			terms = append(terms, keep((*linop.Matrix[float64])(product), failure))
		}
	}
	var sum *op.Matrix[float64]
	if err == nil {
		sum, err = lazy.Sum(terms)
	}
	return op.Owning(sum, err, parts...)
}
