// Lshape finds the lowest modes of an L-shaped cavity of three spline patches, and draws their magnetic fields in
// lshape.png. The eigenvalues of curl curl E tend to 1.47562, 3.53403, 9.86960 (twice) and 11.38948.
package main

import (
	"errors"
	"flag"
	"fmt"
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/examples/internal/demo"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/linop"
	"github.com/halogo/halogo/stencil/solve"
	"github.com/halogo/halogo/stencil/spline"
)

const (
	modes   = 5
	vectors = 28  // of the Krylov space
	pixels  = 100 // along a side of the L
)

func main() {
	cells := flag.Int("cells", 16, "along each side of a patch, from 3 on")
	flag.Parse()
	bind.Main(func(job *bind.Job) error {
		if *cells < 3 {
			return errors.New("--cells must be 3 or more")
		}
		return run(job, *cells)
	})
}

func run(job *bind.Job, cells int) error {
	basis := demo.Must(spline.Uniform(cells, 3))
	square := demo.Must(spline.NewDomain(job, []*spline.Basis{basis, basis}))
	left, below := demo.Must(square.Map("vec(x - 1, y)", nil)), demo.Must(square.Map("vec(-y, -x)", nil))
	cavity := demo.Must(spline.Join(square, left, below))
	space := demo.Must(cavity.NewSpace(spline.Hcurl, spline.Zero(spline.Boundary)))
	matrix := func(form string) *linop.Matrix[float64] { return demo.Must(spline.Assemble(space, space, form, nil)) }

	// The filter's eigenvalues are λ/(1 + λ)², which is zero for the gradients, and largest for the lowest modes.
	const shifted = "curl(u)*curl(v) + dot(u, v)"
	mass := matrix("dot(u, v)")
	preconditioner := solve.Preconditioner(demo.Must(spline.Preconditioner(space, shifted, nil)))
	inverse := demo.Must(solve.New(solve.CG, matrix(shifted), preconditioner))
	filter := demo.Must(linop.Product[float64](inverse, matrix("curl(u)*curl(v)"), inverse, mass))
	krylov, projection := lanczos(space, filter, mass)
	var eigen mat.EigenSym
	if !eigen.Factorize(projection, true) {
		return errors.New("the small eigenproblem has not converged")
	}

	canvas := demo.Must(stencil.NewGrid(job, []int{modes * (pixels + 10), pixels}))
	picture := demo.Must(stencil.NewField[float64](canvas))
	values := demo.Must(linop.LocalValues(picture))
	e := demo.Must(space.NewFunction())
	for mode := range modes {
		at := vectors - 1 - mode
		demo.Check(stencil.SetAll(e, 0.0))
		for i, q := range krylov[:vectors] {
			demo.Check(stencil.Axpy(e, eigen.RawQ().At(i, at), q))
		}
		names := spline.Names{"E": e}
		frequency := demo.Must(cavity.Norm("curl(E)", names)) / demo.Must(cavity.Norm("E", names))
		if job.World.Rank() == 0 {
			fmt.Printf("eigenvalue %d: %.6f\n", mode+1, frequency*frequency)
		}
		names["omega"] = frequency
		places, points := pixelsOf(canvas.Owned(), mode)
		for i, value := range demo.Must(cavity.Evaluate("curl(E)/omega", names, points)) {
			values[places[i]] = value
		}
	}
	demo.Check(linop.SetLocalValues(picture, values))
	return errors.Join(demo.Map("lshape", picture, "magnetic field of the five lowest modes"), cavity.Close())
}

// lanczos returns a Krylov space that is orthonormal under the mass, and the filter's matrix there.
// It starts from two functions, so that it finds a double eigenvalue twice.
func lanczos(space *spline.Space, filter, mass *linop.Matrix[float64]) ([]*spline.Function, *mat.SymDense) {
	starts := []string{"vec(exp(x + 2*y), cos(3*x - y))", "vec(sin(4*y + x), exp(y - 2*x))"}
	var krylov []*spline.Function
	projection, weighted := mat.NewSymDense(vectors, nil), demo.Must(space.NewFunction())
	for k := range vectors + len(starts) {
		next, from := demo.Must(space.NewFunction()), k-len(starts)
		if from < 0 {
			demo.Check(spline.Project(next, starts[k], nil))
		} else {
			demo.Check(filter.Apply(next, krylov[from]))
		}
		for pass := range 2 { // the second takes out the rounding of the first
			demo.Check(mass.Apply(weighted, next))
			for i, q := range krylov {
				along := demo.Must(stencil.Inner(q, weighted))
				demo.Check(stencil.Axpy(next, -along, q))
				if pass == 0 && i <= from {
					projection.SetSym(i, from, along)
				}
			}
		}
		demo.Check(stencil.Scale(next, 1/math.Sqrt(demo.Must(stencil.Inner(next, weighted))), next))
		krylov = append(krylov, next)
	}
	return krylov, projection
}

// pixelsOf returns those of a rank's pixels that show a mode, and their points in the cavity.
func pixelsOf(owned stencil.Box, mode int) (places []int, points []float64) {
	height := owned.Hi[1] - owned.Lo[1]
	for place := range owned.Len() {
		i, j := owned.Lo[0]+place/height-mode*(pixels+10)-5, owned.Lo[1]+place%height
		x, y := float64(2*i+1)/pixels-1, float64(2*j+1)/pixels-1
		if math.Abs(x) < 1 && (x < 0 || y > 0) {
			places, points = append(places, place), append(points, x, y)
		}
	}
	return places, points
}
