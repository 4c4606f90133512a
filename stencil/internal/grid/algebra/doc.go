// Package algebra runs passes: pointwise work on vectors, sums over them, and the
// scalar arithmetic that follows, all in one kernel. Scalars stay where the
// vectors are, so a solver's iteration needs nothing from the host.
//
// A pass is the text of a Go function:
//
//	func(x, r, p, q vector, alpha, rr, done scalar) {
//		if done != 0 { return }   // an optional guard, which skips all the rest
//		x += alpha*p              // the body: assignments to vectors, and sums, in order
//		r -= alpha*q
//		next := squares(r)
//		alpha, rr = next/rr, next // the tail: scalars alone, once the sums are known on all ranks
//	}
//
// A parameter is a vector, a scalar, or an array of scalars, which only the tail may index.
// Vector expressions have + - * / and conj. The sums are:
//
//	dot(a, b)      of conj(a)*b
//	squares(a)     of |a|²; squares(a, s) scales a by the real s first, in double precision
//	sumabs(a)      of |a|
//	maxabs(a)      the largest |a|, or NaN if there is one
//	total(a)       of a real a; with no argument, of the terms that a sweep has left in a tally
//	largest(a)     of a real a, or NaN if there is one
//
// Scalars are complex128, and real if the vectors are. They have + - * /, comparisons (of
// which the ordering ones take real parts), && || !, and conj, real, abs, sqrt (of the real
// part), hypot, min, max, finite. The tail also has :=, if, else, return and "for i := range n".
// The body sees scalars as they were before the pass. Two parameters may be one
// vector only if neither is read after an assignment to the other.
package algebra
