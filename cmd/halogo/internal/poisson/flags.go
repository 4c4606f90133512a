package poisson

import (
	"fmt"
	"slices"
	"strings"

	"github.com/halogo/halogo/cmd/halogo/internal/cli"
	"github.com/halogo/halogo/stencil/spline"
)

const about = `Solves -div(kappa grad u) + c u = f on the unit interval, square or cube, with
B-splines on equal cells. u is zero on each face, unless --neumann names it.
A formula is in x, y, z and pi, with functions such as sin, exp, pow and where.`

const example = `  halogo poisson --cells 8,8 --degree 2 --rhs '2*pi*pi*sin(pi*x)*sin(pi*y)' --exact 'sin(pi*x)*sin(pi*y)'`

// settings are the flags. An empty text stands for none.
type settings struct {
	Problem
	exact, out, png string
}

func defineFlags(c *cli.Command) *settings {
	s := &settings{Problem: Problem{
		Cells: []int{32, 32}, Degree: []int{3}, RHS: "1", Kappa: "1", Tolerance: 1e-10, MaxIterations: 1000,
	}}
	cli.Numbers(c, &s.Cells, "cells NX[,NY[,NZ]]", "cells along each of 1 to 3 axes (default: 32,32)")
	cli.Numbers(c, &s.Degree, "degree P[,P...]",
		"degree of the splines, from 1 to 7, one number or one an axis (default: 3)")
	c.Text(&s.RHS, "rhs FORMULA", "a formula", "the right-hand side f (default: 1)")
	c.Text(&s.Kappa, "kappa FORMULA", "a formula", "the coefficient kappa, which is positive (default: 1)")
	c.Text(&s.exact, "exact FORMULA", "a formula", "the exact solution, to report the L2 error (default: none)")
	cli.Number(c, &s.Reaction, "reaction C",
		"the number c; a negative one must leave the problem definite (default: 0)", nil)
	c.Func("neumann FACE[,FACE...]", "faces with zero flux, among x0, x1, y0, y1, z0 and z1 (default: none)",
		func(text string) error {
			faces, err := readFaces(text)
			s.Neumann |= faces
			return err
		})
	cli.Numbers(c, &s.Quadrature, "quadrature N[,N...]",
		"Gauss points in a cell for all integrals, from 1 to 24, one number or one an axis "+
			"(default: degree + 1, and more where a formula or the error needs them)")
	cli.Number(c, &s.Tolerance, "tol R",
		"the relative residual |b - Ax|/|b| to reach (default: 1e-10, or up to 1e-4 where rounding allows no less)",
		func(r float64) string { return cli.Want(r > 0 && r < 1, "above 0 and below 1") })
	cli.Number(c, &s.MaxIterations, "max-iterations N", "the most iterations of CG (default: 1000)", cli.Positive[int])
	c.File(&s.out, "out FILE",
		"HDF5 file for the knots, the coefficients and the values at the cell corners (default: none)")
	c.File(&s.png, "png FILE", "picture of the solution; in 3-D, of its three mid-planes (default: none)")
	return s
}

func readFaces(text string) (faces spline.Faces, err error) {
	if text == "" {
		return 0, nil
	}
	for word := range strings.SplitSeq(text, ",") {
		i := slices.Index(strings.Split(facesOf(3).String(), ","), strings.TrimSpace(word))
		if i < 0 {
			return 0, fmt.Errorf("there is no face %q; there are %v", word, facesOf(3))
		}
		faces |= spline.X0 << i
	}
	return faces, nil
}

// settle fills in what follows from several flags, and checks that they fit together.
func (s *settings) settle(c *cli.Command) error {
	s.Yields = !c.Given("tol")
	if len(s.Degree) == 1 {
		s.Degree = slices.Repeat(s.Degree, len(s.Cells))
	}
	switch axes := len(s.Cells); {
	case axes > 3 || slices.Min(s.Cells) < 1:
		return cli.Badf("--cells is %s, but must be 1 to 3 positive numbers", cli.List(s.Cells))
	case len(s.Degree) != axes:
		return cli.Badf("--degree is %s, but must be one number, or one for each of --cells %s", cli.List(s.Degree), cli.List(s.Cells))
	case slices.Min(s.Degree) < 1 || slices.Max(s.Degree) > 7:
		return cli.Badf("--degree must be from 1 to 7")
	case len(s.Quadrature) > 1 && len(s.Quadrature) != axes ||
		slices.ContainsFunc(s.Quadrature, func(n int) bool { return n < 1 || n > 24 }):
		return cli.Badf("--quadrature is %s, but must be from 1 to 24: one number, or one for each of --cells %s",
			cli.List(s.Quadrature), cli.List(s.Cells))
	case s.Neumann&^facesOf(axes) != 0:
		return cli.Badf("--neumann names %v, but with --cells %s the faces are %v", s.Neumann&^facesOf(axes), cli.List(s.Cells), facesOf(axes))
	case s.Neumann == facesOf(axes) && s.Reaction == 0:
		return cli.Badf("with --neumann on every face and --reaction 0 there is no unique solution: leave out a face, or give a positive --reaction")
	}
	return nil
}
