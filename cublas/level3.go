package cublas

import (
	"gonum.org/v1/gonum/blas"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/native/libblas"
)

// cuBLAS sees every matrix transposed, so each routine gives it the transposed equation: Cᵀ = op(B)ᵀ op(A)ᵀ.

// multiplication is the checked arguments of C = alpha*op(A)*op(B) + beta*C.
type multiplication struct {
	opA, opB    int32
	alpha, beta scalar
	a, b, c     operand
	k           int64
}

func (c *call) multiplication(tA, tB blas.Transpose, alpha Scalar, a, b operand, beta Scalar, dst operand) multiplication {
	m := multiplication{
		opA: c.op(tA), opB: c.op(tB), alpha: c.scalar("alpha", alpha), beta: c.scalar("beta", beta),
		a: c.in("a", a), b: c.in("b", b), c: c.out("c", dst),
	}
	left, right := a.under(m.opA), b.under(m.opB)
	m.k = left.cols
	c.dimensions("op(b)", right, m.k, right.cols)
	c.dimensions("c", dst.shape, left.rows, right.cols)
	if a.count != dst.count || b.count != dst.count {
		c.fail("a, b and c have the different Counts %d, %d and %d", a.count, b.count, dst.count)
	}
	return m
}

// scaled multiplies c by beta if the product, with k terms an element, adds nothing, and reports whether it did.
func (q *session) scaled(alpha scalar, k int64, beta scalar, c operand, m mode) bool {
	nothing := c.empty() || k == 0 || alpha.zero()
	if nothing {
		q.scale(c, beta, m)
	}
	return nothing
}

// Gemm sets c to alpha*op(a)*op(b) + beta*c.
func Gemm[T Number](h *Handle, s *cuda.Stream, tA, tB blas.Transpose, alpha Scalar, a, b General[T], beta Scalar, c General[T]) error {
	r := begin[T](h, s)
	m := r.multiplication(tA, tB, alpha, a.operand(), b.operand(), beta, c.operand())
	return r.run("Gemm", func(q *session) {
		if !q.scaled(m.alpha, m.k, m.beta, m.c, 0) {
			alpha, beta := q.scalars(m.alpha, m.beta)
			q.did(gemm[q.kind](q.lib, q.ctx, q.handle, m.opB, m.opA, m.c.cols, m.c.rows, m.k,
				alpha, m.b.address(), m.b.stride, m.a.address(), m.a.stride, beta, m.c.address(), m.c.stride))
		}
	})
}

// GemmBatched is [Gemm] for each matrix of three batches.
func GemmBatched[T Number](h *Handle, s *cuda.Stream, tA, tB blas.Transpose, alpha Scalar, a, b Batch[T], beta Scalar, c Batch[T]) error {
	r := begin[T](h, s)
	m := r.multiplication(tA, tB, alpha, a.operand(), b.operand(), beta, c.operand())
	return r.run("GemmBatched", func(q *session) {
		if !q.scaled(m.alpha, m.k, m.beta, m.c, 0) {
			alpha, beta := q.scalars(m.alpha, m.beta)
			q.did(gemmBatched[q.kind](q.lib, q.ctx, q.handle, m.opB, m.opA, m.c.cols, m.c.rows, m.k,
				alpha, m.b.address(), m.b.stride, m.b.step, m.a.address(), m.a.stride, m.a.step,
				beta, m.c.address(), m.c.stride, m.c.step, m.c.count))
		}
	})
}

// Geam sets c to alpha*op(a) + beta*op(b). Either term may be c itself, if it is
// not transposed. So Geam(h, s, blas.Trans, blas.NoTrans, 1, a, 0, c, c) transposes a into c.
func Geam[T Number](h *Handle, s *cuda.Stream, tA, tB blas.Transpose, alpha Scalar, a General[T], beta Scalar, b, c General[T]) error {
	r := begin[T](h, s)
	f, g, C := r.scalar("alpha", alpha), r.scalar("beta", beta), r.out("c", c.operand())
	opA, opB, A, B := r.op(tA), r.op(tB), a.operand(), b.operand()
	r.term("a", "op(a)", opA, A, C)
	r.term("b", "op(b)", opB, B, C)
	return r.run("Geam", func(q *session) {
		if !C.empty() {
			alpha, beta := q.scalars(f, g)
			q.did(geam[q.kind](q.lib, q.ctx, q.handle, opA, opB, C.cols, C.rows,
				alpha, A.address(), A.stride, beta, B.address(), B.stride, C.address(), C.stride))
		}
	})
}

func (c *call) term(name, opName string, op int32, a, sum operand) {
	if op != libblas.CUBLAS_OP_N || a.address() != sum.address() || a.shape != sum.shape || a.span.Length < int(a.extent()*a.size) {
		c.in(name, a)
	}
	c.dimensions(opName, a.under(op), sum.rows, sum.cols)
}

// Syrk sets c to alpha*op(a)*op(a)ᵀ + beta*c. For complex elements t may not be blas.ConjTrans.
func Syrk[T Number](h *Handle, s *cuda.Stream, t blas.Transpose, alpha Scalar, a General[T], beta Scalar, c Symmetric[T]) error {
	r := begin[T](h, s)
	return r.syrk("Syrk", false, t, r.scalar("alpha", alpha), a.operand(), r.scalar("beta", beta), c.Uplo, c.operand())
}

// Herk sets c to alpha*op(a)*op(a)ᴴ + beta*c. Both factors are real. For complex elements t may not be blas.Trans.
func Herk[T Number](h *Handle, s *cuda.Stream, t blas.Transpose, alpha Scalar, a General[T], beta Scalar, c Hermitian[T]) error {
	r := begin[T](h, s)
	return r.syrk("Herk", r.kind.complex(), t, r.realScalar("alpha", alpha), a.operand(), r.realScalar("beta", beta), c.Uplo, Symmetric[T](c).operand())
}

func (c *call) syrk(routine string, hermitian bool, t blas.Transpose, alpha scalar, a operand, beta scalar, uplo blas.Uplo, dst operand) error {
	f, transpose, part := syrk[c.kind], int32(libblas.CUBLAS_OP_T), lower
	if uplo == blas.Upper {
		part = upper
	}
	if hermitian {
		f, transpose, part = herk[c.kind], libblas.CUBLAS_OP_C, part|realDiagonal
	}
	op, fill := c.op(t), c.fill(uplo)
	factor := c.in("a", a).under(op)
	c.dimensions("c", c.out("c", dst).shape, factor.rows, factor.rows)
	switch op {
	case libblas.CUBLAS_OP_N:
		op = transpose
	case transpose:
		op = libblas.CUBLAS_OP_N
	default:
		c.fail("the transpose %q does not apply to complex elements: Syrk takes blas.Trans, and Herk blas.ConjTrans", t)
	}
	return c.run(routine, func(q *session) {
		if !q.scaled(alpha, factor.cols, beta, dst, part) {
			alpha, beta := q.scalars(alpha, beta)
			q.did(f(q.lib, q.ctx, q.handle, fill, op, dst.rows, factor.cols, alpha, a.address(), a.stride, beta, dst.address(), dst.stride))
		}
	})
}

// Symm sets c to alpha*a*b + beta*c, or to alpha*b*a + beta*c if side is blas.Right.
func Symm[T Number](h *Handle, s *cuda.Stream, side blas.Side, alpha Scalar, a Symmetric[T], b General[T], beta Scalar, c General[T]) error {
	r := begin[T](h, s)
	return r.symm("Symm", false, side, alpha, a.Uplo, a.operand(), b.operand(), beta, c.operand())
}

// Hemm is [Symm] for a Hermitian matrix.
func Hemm[T Number](h *Handle, s *cuda.Stream, side blas.Side, alpha Scalar, a Hermitian[T], b General[T], beta Scalar, c General[T]) error {
	r := begin[T](h, s)
	return r.symm("Hemm", true, side, alpha, a.Uplo, Symmetric[T](a).operand(), b.operand(), beta, c.operand())
}

func (c *call) symm(routine string, hermitian bool, s blas.Side, alpha Scalar, uplo blas.Uplo, a, b operand, beta Scalar, dst operand) error {
	f := symm[c.kind]
	if hermitian {
		f = hemm[c.kind]
	}
	first, second, fill := c.scalar("alpha", alpha), c.scalar("beta", beta), c.fill(uplo)
	side := c.side(s, c.in("a", a), c.in("b", b))
	c.dimensions("c", c.out("c", dst).shape, b.rows, b.cols)
	return c.run(routine, func(q *session) {
		if !q.scaled(first, a.rows, second, dst, 0) {
			alpha, beta := q.scalars(first, second)
			q.did(f(q.lib, q.ctx, q.handle, side, fill, dst.cols, dst.rows,
				alpha, a.address(), a.stride, b.address(), b.stride, beta, dst.address(), dst.stride))
		}
	})
}

// Trsm overwrites b with the solution X of op(a)*X = alpha*b, or of
// X*op(a) = alpha*b if side is blas.Right. It does not test whether a is singular.
func Trsm[T Number](h *Handle, s *cuda.Stream, side blas.Side, t blas.Transpose, alpha Scalar, a Triangular[T], b General[T]) error {
	r := begin[T](h, s)
	f, op, fill, diag := r.scalar("alpha", alpha), r.op(t), r.fill(a.Uplo), r.diag(a.Diag)
	A, B := r.in("a", a.operand()), r.out("b", b.operand())
	where := r.side(side, A, B)
	return r.run("Trsm", func(q *session) {
		if !q.scaled(f, A.rows, f, B, 0) {
			q.did(trsm[q.kind](q.lib, q.ctx, q.handle, where, fill, op, diag, B.cols, B.rows, q.scalar(f), A.address(), A.stride, B.address(), B.stride))
		}
	})
}
