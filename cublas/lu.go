package cublas

import (
	"math"

	"gonum.org/v1/gonum/blas"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/native/libblas"
)

// GetrfBatched factors each square matrix as A = P*L*U, with partial pivoting
// by rows, as gonum's Dgetrf does. It suits many small matrices.
//
// A is overwritten by U and, below the diagonal, by L, whose own diagonal is ones.
// Step i of matrix k swapped row i with row pivots[k*n+i], counted from zero.
// If info[k] is not zero, matrix k is singular: the diagonal of U has a zero in
// row info[k]-1, and the factors are of no use. The other matrices are unaffected.
func GetrfBatched[T Number](h *Handle, s *cuda.Stream, a Batch[T], pivots, info *cuda.Buffer[int32]) error {
	r := begin[T](h, s)
	A := r.out("a", a.operand())
	n := A.rows
	r.dimensions("a", A.shape, n, n)
	P, status := r.out("pivots", pivotsOf(A, pivots)), r.out("info", list(info, a.Count))
	if mulAdd(n, A.stride, 0) > math.MaxInt32 {
		r.fail("a has %d rows with a Stride of %d, and cuBLAS factors only matrices within 2^31 elements", n, A.stride)
	}
	return r.run("GetrfBatched", func(q *session) {
		if A.empty() {
			q.set(status, 0)
			return
		}
		// Factoring the transpose that cuBLAS sees would pivot by columns.
		transpose := func() {
			q.launch(q.kernels.transpose[q.kind], n*n*A.count, int64(A.address()), n, A.stride, A.count, A.step)
		}
		transpose()
		q.pointTo(false)
		for lo := int64(0); lo < A.count; lo += maxBatch {
			count := min(maxBatch, A.count-lo)
			q.did(getrfBatched[q.kind](q.lib, q.ctx, q.handle, int32(n), q.addresses(0, A, lo, count), int32(A.stride), P.at(lo*n), status.at(lo), int32(count)))
		}
		transpose()
		q.launch(q.kernels.decrement32, P.rows, int64(P.address()), P.rows)
	})
}

// GetrsBatched overwrites each matrix of b with the solution X of op(A)*X = b,
// given what [GetrfBatched] left in a and pivots.
func GetrsBatched[T Number](h *Handle, s *cuda.Stream, t blas.Transpose, a Batch[T], pivots *cuda.Buffer[int32], b Batch[T]) error {
	r := begin[T](h, s)
	op, A, B := r.op(t), r.in("a", a.operand()), r.out("b", b.operand())
	side := r.side(blas.Left, A, B)
	if A.count != B.count {
		r.fail("a and b have the different Counts %d and %d", A.count, B.count)
	}
	P := r.in("pivots", pivotsOf(A, pivots))
	// cuBLAS's own getrs would need a and b transposed, so its steps are taken here.
	factors := [...]struct{ fill, diag int32 }{{r.fill(blas.Lower), r.diag(blas.Unit)}, {r.fill(blas.Upper), r.diag(blas.NonUnit)}}
	return r.run("GetrsBatched", func(q *session) {
		if B.empty() {
			return
		}
		permute := func(backwards int64) {
			q.launch(q.kernels.permute[q.kind], B.cols*B.count, int64(B.address()), B.rows, B.cols, B.stride, B.count, B.step, int64(P.address()), backwards)
		}
		if op == libblas.CUBLAS_OP_N {
			permute(0)
		} else {
			factors[0], factors[1] = factors[1], factors[0]
			defer permute(1)
		}
		for lo := int64(0); lo < A.count; lo += maxBatch {
			count := min(maxBatch, A.count-lo)
			listA, listB := q.addresses(0, A, lo, count), q.addresses(1, B, lo, count)
			for _, f := range factors {
				q.did(trsmBatched[q.kind](q.lib, q.ctx, q.handle, side, f.fill, op, f.diag, B.cols, B.rows, q.scalar(q.one()), listA, A.stride, listB, B.stride, count))
			}
		}
	})
}

func pivotsOf(a operand, pivots *cuda.Buffer[int32]) operand {
	return list(pivots, int(mulAdd(a.count, a.rows, 0)))
}

// maxBatch is the most matrices in one call of cuBLAS: few enough for any axis of a grid.
const maxBatch = 1<<16 - 1

// addresses lists those of count matrices from lo on, in the given half of the scratch memory.
func (q *session) addresses(half uintptr, a operand, lo, count int64) uintptr {
	at := q.scratch() + half*scratchBytes/2
	q.launch(q.kernels.enumerate, count, int64(at), int64(a.at(lo*a.step)), a.step*a.size, count)
	return at
}
