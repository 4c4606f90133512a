package main

import (
	"maps"

	"gonum.org/v1/gonum/mat"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/element"
)

const variables = 5

// solver is the discrete equations on a rank's elements.
//
// The work within elements comes in two runs of parts, before the fluxes on the faces and after them, so that a plan
// can join each run into one launch. The slopes, which the fluxes in the volume replace, then never reach memory.
type solver[T stencil.Real] struct {
	*element.Backend[T]
	*domain
	reference
	world   *mpi.Comm
	options *options

	u, jumps               *element.Matrix[T] // rows of one matrix, which is the input of the gradient
	onFaces                *element.Matrix[T] // the states, and then the common fluxes
	faceSlopes, slopes     [3]*element.Matrix[T]
	divergence             *element.Matrix[T]
	geometry, faceGeometry *element.Matrix[T]
	weight                 *element.Matrix[T]

	findFaces      *element.Product // from u; the others start from its result
	findSlopes     element.Part
	findDivergence element.Part // of the flux in the reference element
}

func newSolver[T stencil.Real](job *bind.Job, d *domain, o *options) (*solver[T], error) {
	s := &solver[T]{domain: d, reference: newReference(o.degree), world: job.World, options: o}
	g, err := newGeometry(d, s.reference)
	if err := mpi.Agree(job.World, err); err != nil {
		return nil, badInput{err}
	}
	s.Backend = must(element.New[T](job))
	s.geometry = s.constant(g.volumeRows, volumeVariables, len(d.mine), g.volume)
	s.faceGeometry = s.constant(len(d.leading)*g.rowsAFace, faceVariables, len(d.mine), g.faces)
	s.weight = s.constant(s.inVolume(), 1, 1, s.volumeWeights())

	volume, leading := s.inVolume(), len(d.leading)*s.onFace()
	input, slopes := s.matrix(volume+leading), s.scratch(3*volume)
	s.u, s.jumps = must(input.Rows(0, volume)), must(input.Rows(volume, volume+leading))
	s.onFaces, s.divergence = s.matrix(len(faces)*s.onFace()), s.scratch(volume)
	var slopesToFaces []element.Part
	for axis := range 3 {
		s.slopes[axis], s.faceSlopes[axis] = must(slopes.Rows(axis*volume, (axis+1)*volume)), s.matrix(leading)
		slopesToFaces = append(slopesToFaces, s.product(s.faceSlopes[axis], s.toFaces(d.leading...), s.slopes[axis], 0))
	}

	f := s.newInterfaces()
	s.findFaces = s.product(s.onFaces, s.toFaces(0, 1, 2, 3, 4, 5), s.u, 0)
	s.findSlopes = element.Unordered(f.jumps, s.product(slopes, s.gradient(d.leading), input, 0))
	s.findDivergence = element.Unordered(
		s.findSlopes,
		element.Unordered(slopesToFaces...),
		s.compile(physics+inVolume, element.Names{"u": s.u, "slopes": s.slopes, "geometry": s.geometry}),
		s.product(s.divergence, s.reference.divergence(), slopes, 0),
		f.fluxes,
		s.product(s.divergence, s.correction(), s.onFaces, 1),
	)
	return s, nil
}

// product returns that for c = a*x + beta*c. Only a generated one can be joined with other parts.
func (s *solver[T]) product(c *element.Matrix[T], a mat.Matrix, x *element.Matrix[T], beta float64) *element.Product {
	return must(s.Mul(c, a, x, element.Factors(1, beta), element.Using(element.Generated)))
}

func (s *solver[T]) scratch(rows int) *element.Matrix[T] {
	return must(s.NewScratch(rows, variables, len(s.mine)))
}

func (s *solver[T]) matrix(rows int) *element.Matrix[T] {
	return must(s.NewMatrix(rows, variables, len(s.mine)))
}

func (s *solver[T]) constant(rows, variables, elements int, values []float64) *element.Matrix[T] {
	rounded := make([]T, len(values))
	for i, value := range values {
		rounded[i] = T(value)
	}
	return must(s.NewConstant(rows, variables, elements, rounded))
}

// withGas adds the names that all kernels have.
func (s *solver[T]) withGas(names element.Names) element.Names {
	o := s.options
	all := element.Names{"gamma": o.gamma, "mu": o.viscosity, "prandtl": o.prandtl, "penalty": o.penalty}
	maps.Copy(all, names)
	return all
}

func (s *solver[T]) compile(text string, names element.Names) *element.Kernel {
	return must(s.Compile(text, s.withGas(names)))
}
