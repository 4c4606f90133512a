package pencil

import (
	"errors"
	"fmt"
	"slices"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// substitution is a banded LU factorisation, in a form that needs only products and sums.
type substitution struct {
	below, above int
	folded       bool         // see place
	pivots       []int32      // step i exchanges unknowns i and i+pivots[i],
	lower        []complex128 // and adds these multiples of unknown i to the next below
	upper        []complex128 // each row's inverse pivot, and the multiples of the next above unknowns that it adds
}

// solve replaces the unknowns x.
func (s *substitution) solve(x []complex128) {
	n := len(x)
	for i, pivot := range s.pivots {
		x[i], x[i+int(pivot)] = x[i+int(pivot)], x[i]
		for d, multiple := range s.lower[i*s.below:][:min(s.below, n-1-i)] {
			x[i+1+d] += multiple * x[i]
		}
	}
	for i := n - 1; i >= 0; i-- {
		row := s.upper[i*(s.above+1):]
		x[i] *= row[0]
		for d := min(s.above, n-1-i); d >= 1; d-- {
			x[i] += row[d] * x[i+d]
		}
	}
}

// forRegisters rounds a width up to one that csrc/kernels/pencil_banded.cu keeps in registers, if there is one.
func forRegisters(width int) int {
	for _, w := range []int{2, 4, 8} {
		if width <= w {
			return w
		}
	}
	return width
}

// Solve returns the step that multiplies each line by the inverse of a factor.
func Solve[T mesh.Number](axis int, f Factor) Step[T] {
	return Step[T]{axis: axis, build: func(b *batch[T]) operation[T] {
		return substitute(b, axis, 1, 0, func(int) Factor { return f.in(b.form) })
	}}
}

// tablesOf returns the kernels' arguments for some factors, whose tables must come to one width: `least` or more.
func tablesOf[T mesh.Number](b *batch[T], axis, factors, least int,
	factor func(line int) Factor) (args []any, width int) {
	var s substitution
	var pivots []int32
	var lower, upper []T
	for line := 0; line < factors && b.Err == nil; line++ {
		var err error
		s, err = factor(line).factorize(least)
		rows := rounded[T](s.upper)
		if err == nil && !elem.Finite(rows...) {
			err = errors.New("its inverse overflows: scale the matrix")
		}
		if err != nil {
			b.Fail(fmt.Errorf("the factor of axis %d: %w", axis, err))
		}
		pivots, lower, upper = append(pivots, s.pivots...), append(lower, rounded[T](s.lower)...), append(upper, rows...)
	}
	band := struct{ below, above, folded int }{s.below, s.above, device.Flag(s.folded)}
	return []any{band, table(b.Pool, pivots), table(b.Pool, lower), table(b.Pool, upper)}, s.below + s.above
}

// substitute returns the solve with one factor for all lines, or with one for each.
func substitute[T mesh.Number](b *batch[T], axis, factors, least int, factor func(line int) Factor) operation[T] {
	const (
		threads     = 128
		sharedBytes = 48 << 10 // which lets a multiprocessor hold several blocks
		fewestLines = 8
	)
	tables, diagonals := tablesOf(b, axis, factors, least, factor)
	code, operations := program[T](bandedKernel, longBandedKernel), b.count*b.n*diagonals
	rows := b.n * device.Flag(factors > 1) // from one line's tables to the next's

	for width := 32; width >= fewestLines && rows == 0; width /= 2 {
		if bytes := (width + 1) * b.n * elem.Size[T](); bytes <= sharedBytes {
			kernel := device.Load[T](b.Pool, code, bandedKernel)
			shape := blocks(geom.CeilDiv(b.count, width), threads, bytes, operations)
			return operation[T]{run: func(q *cuda.Stream, dst, src view[T]) error {
				args := []any{dst.array.Arg(true), dst.lines, src.array.Arg(false), src.lines, width}
				return kernel.Launch(q, shape, append(args, tables...)...)
			}}
		}
	}
	kernel := device.Load[T](b.Pool, code, longBandedKernel)
	shape := blocks(geom.CeilDiv(b.count, threads), threads, 0, operations)
	work := view[T]{b.shared(scratch), sideBySide(0, b.count, b.n)}
	args := slices.Concat([]any{work.array.Arg(true), work.lines}, tables, []any{rows})
	return operation[T]{run: func(q *cuda.Stream, dst, src view[T]) error {
		err := b.move(q, work, src)
		if err == nil {
			err = kernel.Launch(q, shape, args...)
		}
		if err != nil {
			return err
		}
		return b.move(q, dst, work)
	}}
}
