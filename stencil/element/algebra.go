package element

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
)

// alike reports operands that are not the back end's, or differ in their shape.
func (b *Backend[T]) alike(operands ...Operand[T]) error {
	if err := b.computesOn(operands...); err != nil {
		return err
	}
	for _, o := range operands[1:] {
		if first, other := describe(operands[0].Shape()), describe(o.Shape()); first != other {
			return fmt.Errorf("mismatched shapes: one operand has %s, and another %s", first, other)
		}
	}
	return nil
}

// Copy returns the kernel for dst = src.
func (b *Backend[T]) Copy(dst, src Operand[T]) (*Kernel, error) {
	if err := b.alike(dst, src); err != nil {
		return nil, wrap("Backend.Copy", err)
	}
	k := b.newKernel()
	return k.done("Backend.Copy", b.compile(k, "dst = src", Names{"dst": dst, "src": src}))
}

// Combine returns the kernel that sets dst to the sum of weights[i]*terms[i], in one pass. Dst may be among the terms.
// The weights are read before each run, so the caller can change them in place. A term whose weight
// is zero may hold NaN.
func (b *Backend[T]) Combine(dst Operand[T], weights []float64, terms ...Operand[T]) (*Kernel, error) {
	if err := b.alike(append([]Operand[T]{dst}, terms...)...); err != nil {
		return nil, wrap("Backend.Combine", err)
	} else if len(weights) != len(terms) || len(terms) == 0 || len(terms) > len(graph.Numbers{}) {
		return nil, fmt.Errorf("element.Backend.Combine: there are %d weights for %d terms, and there must be 1 to %d",
			len(weights), len(terms), len(graph.Numbers{}))
	}
	names, products := Names{"dst": dst}, make([]string, len(terms))
	for i, term := range terms {
		names[fmt.Sprint("weight", i)], names[fmt.Sprint("term", i)] = &weights[i], term
		products[i] = fmt.Sprintf("weight%d*where(weight%[1]d, term%[1]d, 0)", i)
	}
	k := b.newKernel()
	return k.done("Backend.Combine", b.compile(k, "dst = "+strings.Join(products, " + "), names))
}

// Norm returns the kernel that sets dst to the 1-norm, the 2-norm or, for math.Inf(1), the largest
// modulus of all the matrices, on all ranks.
func (b *Backend[T]) Norm(dst *stencil.Scalar[T], order float64, matrices ...*Matrix[T]) (*Kernel, error) {
	pass, err := b.norm(dst, order, matrices)
	if err != nil {
		return nil, wrap("Backend.Norm", err)
	}
	k := b.newKernel()
	k.add(b.reduction(fmt.Sprint("norm ", order), pass, (*algebra.Scalar[T])(dst), matrices...))
	return k, nil
}

func (b *Backend[T]) norm(dst *stencil.Scalar[T], order float64, matrices []*Matrix[T]) (*algebra.Pass, error) {
	err := b.usable()
	for i := 0; i < len(matrices) && err == nil; i++ {
		err = b.owns(matrices[i])
	}
	pass := map[float64]*algebra.Pass{1: algebra.Norm1, 2: algebra.Norm2, math.Inf(1): algebra.NormInf}[order]
	switch {
	case err != nil:
		return nil, err
	case pass == nil:
		return nil, fmt.Errorf("the order is 1, 2 or math.Inf(1), not %v", order)
	case len(matrices) == 0:
		return nil, errors.New("there is no matrix: a rank without elements gives an empty one")
	}
	return pass, b.takesSum((*algebra.Scalar[T])(dst))
}

// takesSum reports a scalar that the back end has not made. A plan could not tell that all ranks mean the same one.
func (b *Backend[T]) takesSum(s *algebra.Scalar[T]) error {
	if err := s.Usable(); err != nil || slices.Contains(b.scalars, s) {
		return err
	}
	return errors.New("a sum or a norm goes to a scalar from the back end's NewScalar")
}

// Estimate is the local error of a time step, with the solution before and after it.
type Estimate[T stencil.Real] struct{ Error, Before, After *Matrix[T] }

// ErrorNorm is [Backend.Norm] for Error/(absolute + relative*max(|Before|, |After|)), with which a
// step's length is controlled.
// The kernel has a matrix for each of those.
func (b *Backend[T]) ErrorNorm(dst *stencil.Scalar[T], order, relative, absolute float64, estimates ...Estimate[T]) (*Kernel, error) {
	var scaled []*Matrix[T]
	for _, e := range estimates {
		if err := b.alike(e.Error, e.Before, e.After); err != nil {
			return nil, wrap("Backend.ErrorNorm", err)
		}
		scaled = append(scaled, e.Error)
	}
	pass, err := b.norm(dst, order, scaled)
	if err != nil {
		return nil, wrap("Backend.ErrorNorm", err)
	} else if !(relative >= 0 && absolute > 0) || math.IsInf(relative+absolute, 0) {
		return nil, fmt.Errorf("element.Backend.ErrorNorm: the tolerances %v and %v must be finite, and the absolute one positive",
			relative, absolute)
	}
	k := b.newKernel()
	for i, e := range estimates {
		if scaled[i], err = b.matrix(e.Error.Shape()); err == nil {
			k.life.adopt(scaled[i].life)
			err = b.compile(k, "scaled = error/(absolute + relative*max(abs(before), abs(after)))",
				Names{"scaled": scaled[i], "error": e.Error, "before": e.Before, "after": e.After, "relative": relative, "absolute": absolute})
		}
		if err != nil {
			return k.done("Backend.ErrorNorm", err)
		}
	}
	k.add(b.reduction(fmt.Sprint("norm ", order), pass, (*algebra.Scalar[T])(dst), scaled...))
	return k, nil
}

// reduction returns the task that runs a pass from the matrices to a scalar.
func (b *Backend[T]) reduction(what string, pass *algebra.Pass, dst *algebra.Scalar[T], matrices ...*Matrix[T]) *task {
	t := b.summing(what, dst)
	var vector []algebra.Flat
	for _, m := range matrices {
		use(t, m, false)
		vector = append(vector, m.vector()...)
	}
	t.queue = func(s *cuda.Stream) error {
		return algebra.Run[T](algebra.Shared(b.home), s, pass, dst.Cell(), vector)
	}
	return t
}

// summing returns a collective task that sets a scalar, still without its work.
func (b *Backend[T]) summing(what string, dst *algebra.Scalar[T]) *task {
	return &task{writes: []any{dst}, sums: fmt.Sprintf("%s into scalar %d", what, slices.Index(b.scalars, dst)), prepare: dst.Usable}
}
