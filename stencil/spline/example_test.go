package spline_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/stencil/solve"
	"github.com/halogo/halogo/stencil/spline"
)

// Poisson's equation on the unit square, with quadratic splines on 8 by 8 cells.
func Example() {
	check := func(errs ...error) {
		if err := errors.Join(errs...); err != nil {
			log.Panic(err)
		}
	}
	job, err := bind.Init(bind.WithBackend(bind.CPU)) // a program would use bind.Main, and the GPU if there is one
	check(err)
	defer func() { check(job.Finalize()) }()

	basis, err := spline.Uniform(8, 2)
	check(err)
	square, err := spline.NewDomain(job, []*spline.Basis{basis, basis})
	check(err)
	defer func() { check(square.Close()) }() // and with it all that follows
	space, err := square.NewSpace(spline.H1, spline.Zero(spline.Boundary))
	check(err)

	const form = "dot(grad(u), grad(v))"
	a, errA := spline.Assemble(space, space, form, nil)
	m, errM := spline.Preconditioner(space, form, nil)
	uh, errU := space.NewFunction()
	b, errB := space.NewFunction()
	check(errA, errM, errU, errB)
	names := spline.Names{"exact": "sin(pi*x)*sin(pi*y)", "uh": uh}
	check(spline.Load(b, "-laplace(exact)*v", names))

	cg, err := solve.New[float64](solve.CG, a, solve.Preconditioner[float64](m))
	check(err)
	_, err = cg.Solve(context.Background(), uh, b)
	check(err)
	norm, err := square.Norm("uh - exact", names)
	check(err)
	fmt.Printf("the error is %.4e\n", norm)
	// Output: the error is 2.5682e-04
}
