package cublas_test

import (
	"testing"

	"gonum.org/v1/gonum/blas"

	"github.com/halogo/halogo/cublas"
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/testing/must"
)

func TestMixedPrecisionMatchesGonum(t *testing.T) {
	type (
		f16  = cuda.Float16
		bf16 = cuda.BFloat16
	)
	h, s := open(t)
	for name, try := range map[string]func(*trial){
		"Float16 in 16F":       mixed[f16, f16, float32](cublas.Compute16F),
		"Float16":              mixed[f16, f16, float32](cublas.Compute32F),
		"Float16 to float32":   mixed[f16, float32, float32](cublas.Compute32F),
		"BFloat16":             mixed[bf16, bf16, float32](cublas.Compute32F),
		"BFloat16 to float32":  mixed[bf16, float32, float32](cublas.Compute32F),
		"float32":              mixed[float32, float32, float32](cublas.Compute32F),
		"float32 by Fast16F":   mixed[float32, float32, float32](cublas.Compute32FFast16F),
		"float32 by Fast16BF":  mixed[float32, float32, float32](cublas.Compute32FFast16BF),
		"float32 by FastTF32":  mixed[float32, float32, float32](cublas.Compute32FFastTF32),
		"complex64":            mixed[complex64, complex64, complex64](cublas.Compute32F),
		"complex64 by Fast16F": mixed[complex64, complex64, complex64](cublas.Compute32FFast16F),
		"float64":              mixed[float64, float64, float64](cublas.Compute64F),
		"complex128":           mixed[complex128, complex128, complex128](cublas.Compute64F),
	} {
		t.Run(name, func(t *testing.T) { exhaust[float32](t, h, s, 48, try) })
	}
}

// mixed takes small integers and factors in quarters, which round in no compute type. F is the type of the factors.
func mixed[In, Out cublas.Element, F cublas.Number](compute cublas.Compute) func(*trial) {
	return func(c *trial) {
		c.exact = true
		tA := vary(c, "tA", blas.NoTrans, blas.Trans, blas.ConjTrans)
		tB := vary(c, "tB", blas.NoTrans, blas.Trans, blas.ConjTrans)
		count := pick(c, "count", 0, 1, 1, 3, 3)
		m, n, k := productSize(c)
		rows, cols := under(tA, m, k)
		a, A := batch[In](c, "a", in, count, rows, cols)
		rows, cols = under(tB, k, n)
		b, B := batch[In](c, "b", in, count, rows, cols)
		dst, C := batch[Out](c, "c", out, count, m, n)
		alpha, f := mixedFactor[F](c, "alpha", compute)
		beta, g := mixedFactor[F](c, "beta", compute)
		C.blank = g == 0
		call := func(s *cuda.Stream) error {
			if count == 1 {
				return cublas.GemmEx(c.h, s, compute, tA, tB, alpha, first(a), first(b), beta, first(dst))
			}
			return cublas.GemmBatchedEx(c.h, s, compute, tA, tB, alpha, a, b, beta, dst)
		}
		c.check(k, call, func() {
			for i := range count {
				left, right, sum := A.data[i*a.Step:], B.data[i*b.Step:], C.data[i*dst.Step:]
				ref.Zgemm(tA, tB, m, n, k, f, left, a.Stride, right, b.Stride, g, sum, dst.Stride)
			}
		})
	}
}

func first[T cublas.Element](b cublas.Batch[T]) cublas.General[T] {
	return cublas.General[T]{Rows: b.Rows, Cols: b.Cols, Stride: b.Stride, Data: b.Data}
}

func mixedFactor[F cublas.Number](c *trial, name string, compute cublas.Compute) (cublas.Scalar, complex128) {
	if compute == cublas.Compute16F || vary(c, "plain", false, true) {
		f := vary(c, name, 0, 1, -0.75)
		return f, complex(f, 0)
	}
	return factor[F](c, name)
}

// Any sum of these terms above 2^7 loses their last bit in 16 bits, as would one of the parts of a split sum.
func TestCompute32FSumsInSinglePrecision(t *testing.T) {
	const k = 1 << 13
	h, s := open(t)
	terms := make([]cuda.Float16, k)
	for i := range terms {
		terms[i] = cuda.ToFloat16(1)
		if i >= k/2 {
			terms[i] = cuda.ToFloat16(-1)
		}
	}
	terms[1] = cuda.ToFloat16(1 + 0x1p-5)
	a, ones := cublas.Mat(1, k, upload(t, s, terms...)), cublas.Mat(k, 1, filled(t, s, k, cuda.ToFloat16(1)))
	c := cublas.Mat(1, 1, zeros[cuda.Float16](t, s, 1))
	must.OK(t, cublas.GemmEx(h, s, cublas.Compute32F, no, no, 1, a, ones, 0, c))
	holds(t, "the sum", s, c.Data, cuda.ToFloat16(0x1p-5))
}

func TestAnEmptyProductScalesALongRowOfHalves(t *testing.T) {
	h, s := open(t)
	n := 1<<21 + 5 // more than one part
	if brief(s) {
		n = 50
	}
	a, b := cublas.Mat[cuda.BFloat16](1, 0, nil), cublas.Mat[cuda.BFloat16](0, n, nil)
	c := cublas.Mat(1, n, filled(t, s, n, cuda.ToBFloat16(3)))
	must.OK(t, cublas.GemmEx(h, s, cublas.Compute32F, no, no, 0, a, b, 2, c))
	holds(t, "c", s, c.Data, cuda.ToBFloat16(6))
}

func TestAComputeTypePrintsItsName(t *testing.T) {
	known, unknown := cublas.Compute32FFastTF32.String(), cublas.Compute(-1).String()
	if known != "Compute32FFastTF32" || unknown != "Compute(-1)" {
		t.Errorf("the names are %s and %s", known, unknown)
	}
}
