package pencil

import (
	"errors"
	"fmt"
	"math"
	"math/cmplx"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/operator/op"
)

// matrix returns, column after column, the matrix of the vectors or its adjoint.
func (m Modes) matrix(adjoint bool, f form) []complex128 {
	conjugated := f.transposed != f.conjugated // a Hermitian matrix's transpose is its conjugate
	n := len(m.values)
	entries := make([]complex128, n*n)
	for j, vector := range m.vectors {
		for i, v := range vector {
			v = op.ConjIf(adjoint != conjugated, v)
			if adjoint {
				entries[i*n+j] = v
			} else {
				entries[j*n+i] = v
			}
		}
	}
	return entries
}

// divisors are ofLine[line] + ofPoint[point]. Those within the cutoff give zero. A negative cutoff means that there are none.
type divisors struct {
	ofLine  []complex128
	ofPoint []float64
	cutoff  float64
}

// newDivisors returns those of lines along the first axis.
// A sum that is zero to rounding is an error, unless pseudo is set: then its mode is dropped.
func newDivisors[T mesh.Number](b *batch[T], modes []Modes, shift complex128, pseudo bool) divisors {
	scale, rounding := uncertainty[T](modes, shift)
	d := divisors{make([]complex128, b.count), modes[0].values, rounding}
	for line := range d.ofLine {
		d.ofLine[line] = b.across(line, modes, 0, shift)
		for point := 0; point < b.n && b.Err == nil; point++ {
			value := d.ofLine[line] + complex(d.ofPoint[point], 0)
			vanishes := math.Abs(real(value)) <= rounding && math.Abs(imag(value)) <= rounding
			// Without a gap above what is dropped, modes that belong to the solution may be among that.
			if pseudo && !vanishes && cmplx.Abs(value) < 8*rounding {
				b.Fail(fmt.Errorf("%w: the sum has an eigenvalue of modulus %.1e, which %T cannot tell from zero beside %.1e", errSingular, cmplx.Abs(value), T(0), scale))
			} else if !pseudo && vanishes {
				b.Fail(fmt.Errorf("%w: the sum has an eigenvalue of modulus %.1e, among others up to %.1e; add a shift, or set PseudoInverse",
					errSingular, cmplx.Abs(value), scale))
			}
		}
	}
	return d
}

// multiply returns the product of each line with a matrix, given column after column, and its division.
func multiply[T mesh.Number](b *batch[T], exact []complex128, d divisors) operation[T] {
	matrix := rounded[T](exact)
	if !elem.Finite(matrix...) {
		b.Fail(errors.New("the eigenvectors overflow: scale the masses"))
	}
	const side, threads = 64, 128
	kernel := device.Load[T](b.Pool, program[T](denseKernel), denseKernel)
	shape := blocks(geom.CeilDiv(b.count, side)*geom.CeilDiv(b.n, side), threads, 0, b.count*b.n*b.n)
	entries, ofLine, ofPoint := table(b.Pool, matrix), table(b.Pool, d.ofLine), table(b.Pool, d.ofPoint)
	return operation[T]{apart: true, run: func(s *cuda.Stream, dst, src view[T]) error {
		return kernel.Launch(s, shape, dst.array.Arg(true), dst.lines, src.array.Arg(false), src.lines,
			entries, ofLine, ofPoint, d.cutoff)
	}}
}
