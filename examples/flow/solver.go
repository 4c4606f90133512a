package main

import (
	"maps"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/element"
)

const variables = 5

// solver is the discrete equations on a rank's elements.
//
// What a product reads or writes lies in the rows of one matrix, so that it is one pass over memory:
//
//	input   u, jumps
//	work    faceSlopes, slopes (then the fluxes), onFaces (the states, then the common fluxes)
//
// The divergence takes the place of faceSlopes, which have been used by then.
type solver[T stencil.Real] struct {
	*element.Backend[T]
	*domain
	reference
	world   *mpi.Comm
	options *options

	u, jumps, onFaces, divergence *element.Matrix[T]
	faceSlopes, slopes            [3]*element.Matrix[T]
	geometry, faceGeometry        *element.Matrix[T]
	weight                        *element.Matrix[T]

	// All of these start from u.
	findFaces      *element.Product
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

	volume, leading, all := s.inVolume(), len(d.leading)*s.onFace(), len(faces)*s.onFace()
	input, work := s.matrix(volume+leading), s.matrix(3*leading+3*volume+all)
	rows := func(m *element.Matrix[T], first, count int) *element.Matrix[T] {
		return must(m.Rows(first, first+count))
	}
	s.u, s.jumps = rows(input, 0, volume), rows(input, volume, leading)
	for axis := range 3 {
		s.faceSlopes[axis] = rows(work, axis*leading, leading)
		s.slopes[axis] = rows(work, 3*leading+axis*volume, volume)
	}
	s.onFaces, s.divergence = rows(work, 3*leading+3*volume, all), rows(work, 0, volume)

	s.findFaces = must(s.Mul(s.onFaces, s.toFaces(0, 1, 2, 3, 4, 5), s.u))
	gradient := must(s.Mul(rows(work, 3*leading, 3*volume), s.gradient(d.leading), input))
	var slopesToFaces []element.Part
	for axis := range 3 {
		slopesToFaces = append(slopesToFaces, must(s.Mul(s.faceSlopes[axis], s.toFaces(d.leading...), s.slopes[axis])))
	}
	divergence := must(s.Mul(s.divergence, s.reference.divergence(), rows(work, 3*leading, 3*volume+all)))
	fluxes := s.compile(physics+inVolume, element.Names{"u": s.u, "slopes": s.slopes, "geometry": s.geometry})
	f := s.newInterfaces()
	s.findSlopes = element.Unordered(s.findFaces, f.jumps, gradient)
	s.findDivergence = element.Unordered(s.findSlopes, element.Unordered(slopesToFaces...),
		f.earlyFluxes, fluxes, f.lateFluxes, divergence)
	return s, nil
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
