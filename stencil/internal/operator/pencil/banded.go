package pencil

import (
	"errors"
	"fmt"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// substitution is a banded LU factorisation, in a form that needs only products and sums.
type substitution[T mesh.Number] struct {
	below, above int
	folded       bool    // see place
	pivots       []int32 // step i exchanges unknowns i and i+pivots[i],
	lower        []T     // and adds these multiples of unknown i to the next below
	upper        []T     // each row's inverse pivot, and the multiples of the next above unknowns that it adds
}

// solve replaces a line. Work has its length.
func (s *substitution[T]) solve(line, work []T) {
	n, x := len(line), work
	for p, v := range line {
		x[place(p, n, s.folded)] = v
	}
	for i, pivot := range s.pivots {
		top := x[i+int(pivot)]
		x[i+int(pivot)], x[i] = x[i], top
		for d, multiple := range s.lower[i*s.below:][:min(s.below, n-1-i)] {
			x[i+1+d] += T(multiple * top)
		}
	}
	for i := n - 1; i >= 0; i-- {
		row := s.upper[i*(s.above+1):]
		v := T(x[i] * row[0])
		for d := min(s.above, n-1-i); d >= 1; d-- {
			v += T(row[d] * x[i+d])
		}
		x[i] = v
	}
	for p := range line {
		line[p] = x[place(p, n, s.folded)]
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

// Solve returns the step that multiplies each line by the inverse of a factor in some form.
func Solve[T mesh.Number](axis int, f Factor, form Form) Step[T] {
	return Step[T]{axis: axis, build: func(b *batch[T]) operation[T] {
		return substitute(b, axis, 1, unpadded, func(int) Factor { return f.in(form) })
	}}
}

// substitute returns the solve with one factor for all lines, or with one for each. Those need tables of the same widths.
func substitute[T mesh.Number](b *batch[T], axis, factors int, widen func(int) int, factor func(line int) Factor) operation[T] {
	pad := widen
	if b.onGPU() {
		pad = func(width int) int { return forRegisters(widen(width)) }
	}
	s := &substitution[T]{}
	for line := 0; line < factors && b.err == nil; line++ {
		exact, err := factor(line).factorize(pad)
		upper := rounded[T](exact.upper)
		if err == nil && !finite(upper...) {
			err = errors.New("its inverse overflows: scale the matrix")
		}
		if err != nil {
			b.fail(fmt.Errorf("the factor of axis %d: %w", axis, err))
		}
		s = &substitution[T]{exact.below, exact.above, exact.folded,
			append(s.pivots, exact.pivots...), append(s.lower, rounded[T](exact.lower)...), append(s.upper, upper...)}
	}
	rows := b.n * flag(factors > 1) // from one line's tables to the next's
	if b.onGPU() {
		return s.onGPU(b, rows)
	}
	return b.onCPU(func() func(int, []T) {
		work := make([]T, b.n)
		return func(number int, line []T) {
			own, first := *s, number*rows
			own.pivots, own.lower, own.upper = s.pivots[first:][:b.n], s.lower[first*s.below:], s.upper[first*(s.above+1):]
			own.solve(line, work)
		}
	})
}

func (s *substitution[T]) onGPU(b *batch[T], rows int) operation[T] {
	const (
		threads     = 128
		sharedBytes = 48 << 10 // which lets a multiprocessor hold several blocks
		fewestLines = 8
	)
	band := struct{ below, above, folded int }{s.below, s.above, flag(s.folded)}
	pivots, lower, upper := table(b.resources, s.pivots), table(b.resources, s.lower), table(b.resources, s.upper)
	code := program[T](bandedKernel, longBandedKernel)

	for width := 32; width >= fewestLines && rows == 0; width /= 2 {
		if bytes := (width + 1) * b.n * sizeOf[T](); bytes <= sharedBytes {
			kernel, shape := b.kernel(code, bandedKernel), blocks(geom.CeilDiv(b.count, width), threads, bytes)
			return operation[T]{run: func(q *cuda.Stream, dst, src view[T]) error {
				return kernel.Launch(q, shape, dst.array.Arg(true), dst.lines, src.array.Arg(false), src.lines, width, band, pivots, lower, upper)
			}}
		}
	}
	kernel, shape := b.kernel(code, longBandedKernel), blocks(geom.CeilDiv(b.count, threads), threads, 0)
	work := view[T]{b.shared(scratch), sideBySide(0, b.count, b.n)}
	return operation[T]{run: func(q *cuda.Stream, dst, src view[T]) error {
		err := b.move(q, work, src)
		if err == nil {
			err = kernel.Launch(q, shape, work.array.Arg(true), work.lines, band, pivots, lower, upper, rows)
		}
		if err != nil {
			return err
		}
		return b.move(q, dst, work)
	}}
}

func flag(set bool) int {
	if set {
		return 1
	}
	return 0
}
