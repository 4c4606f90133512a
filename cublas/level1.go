package cublas

import "github.com/halogo/halogo/cuda"

// Axpy adds alpha*x to y.
func Axpy[T Number](h *Handle, s *cuda.Stream, alpha Scalar, x, y Vector[T]) error {
	r := begin[T](h, s)
	f, X, Y := r.scalar("alpha", alpha), r.in("x", x.operand()), r.out("y", y.operand())
	r.length("y", Y, X.rows)
	return r.run("Axpy", func(q *session) {
		if !X.empty() && !f.zero() {
			q.did(axpy[q.kind](q.lib, q.ctx, q.handle, X.rows, q.scalar(f), X.address(), X.stride, Y.address(), Y.stride))
		}
	})
}

// Scal multiplies x, whose Inc must be positive, by alpha. A zero alpha clears NaNs too.
func Scal[T Number](h *Handle, s *cuda.Stream, alpha Scalar, x Vector[T]) error {
	r := begin[T](h, s)
	f, X := r.scalar("alpha", alpha), r.out("x", r.forward("x", x.operand()))
	return r.run("Scal", func(q *session) {
		if !X.empty() && !f.zero() {
			q.did(scal[q.kind](q.lib, q.ctx, q.handle, X.rows, q.scalar(f), X.address(), X.stride))
		}
		if f.zero() || f.onDevice() {
			q.scale(X, f, ifZero) // cuBLAS does not promise to clear NaNs
		}
	})
}

// Copy copies x to y.
func Copy[T Number](h *Handle, s *cuda.Stream, x, y Vector[T]) error {
	r := begin[T](h, s)
	X, Y := r.in("x", x.operand()), r.out("y", y.operand())
	r.length("y", Y, X.rows)
	return r.run("Copy", func(q *session) {
		if !X.empty() {
			q.did(xcopy[q.kind](q.lib, q.ctx, q.handle, X.rows, X.address(), X.stride, Y.address(), Y.stride))
		}
	})
}

// Swap exchanges the elements of x and y.
func Swap[T Number](h *Handle, s *cuda.Stream, x, y Vector[T]) error {
	r := begin[T](h, s)
	X, Y := r.out("x", x.operand()), r.out("y", y.operand())
	r.length("y", Y, X.rows)
	return r.run("Swap", func(q *session) {
		if !X.empty() {
			q.did(swap[q.kind](q.lib, q.ctx, q.handle, X.rows, X.address(), X.stride, Y.address(), Y.stride))
		}
	})
}

// Rot sets x and y to cos*x + sin*y and cos*y - sin*x. Both factors are real.
func Rot[T Number](h *Handle, s *cuda.Stream, x, y Vector[T], cos, sin Scalar) error {
	r := begin[T](h, s)
	X, Y, f, g := r.out("x", x.operand()), r.out("y", y.operand()), r.realScalar("cos", cos), r.realScalar("sin", sin)
	r.length("y", Y, X.rows)
	return r.run("Rot", func(q *session) {
		if !X.empty() {
			cos, sin := q.scalars(f, g)
			q.did(rot[q.kind](q.lib, q.ctx, q.handle, X.rows, X.address(), X.stride, Y.address(), Y.stride, cos, sin))
		}
	})
}
