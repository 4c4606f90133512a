package main

import (
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/halogo/halogo/examples/internal/lagrange"
)

// even returns the ends of some equal parts of [-1, 1].
func even(parts int) []float64 { return floats.Span(make([]float64, parts+1), -1, 1) }

// tensor applies an operator along each axis of a cube of values, which run along the first axis first.
func tensor(first, second, third mat.Matrix) *mat.Dense {
	var plane, all mat.Dense
	plane.Kronecker(second, first)
	all.Kronecker(third, &plane)
	return &all
}

// resampling is interpolation along all axes.
func resampling(from, to []float64) *mat.Dense {
	line := lagrange.Interpolation(from, to)
	return tensor(line, line, line)
}

// alongAxis applies an operator along one axis, and leaves the others, which have as many points as its longer side.
func alongAxis(axis int, a mat.Matrix) *mat.Dense {
	rows, columns := a.Dims()
	n := max(rows, columns)
	one := mat.NewDiagDense(n, slices.Repeat([]float64{1}, n))
	each := [3]mat.Matrix{one, one, one}
	each[axis] = a
	return tensor(each[0], each[1], each[2])
}

func product(a, b mat.Matrix) *mat.Dense {
	var c mat.Dense
	c.Mul(a, b)
	return &c
}

func stacked(parts ...mat.Matrix) *mat.Dense    { return joined((*mat.Dense).Stack, parts) }
func sideBySide(parts ...mat.Matrix) *mat.Dense { return joined((*mat.Dense).Augment, parts) }

func joined(join func(dst *mat.Dense, a, b mat.Matrix), parts []mat.Matrix) *mat.Dense {
	all := mat.DenseCopyOf(parts[0])
	for _, part := range parts[1:] {
		var longer mat.Dense
		join(&longer, all, part)
		all = &longer
	}
	return all
}
