package bench

/*
#include <stdint.h>

static int products(uintptr_t entry, int count, uintptr_t handle, int n, uintptr_t c, uintptr_t a, uintptr_t b) {
	typedef uintptr_t at;
	int (*gemm)(at, int, int, int, int, int, const double *, at, int, at, int, const double *, at, int) = (void *)entry;
	const double one = 1, zero = 0;
	int code = 0;
	while (count-- > 0 && !code) code = gemm(handle, 0, 0, n, n, n, &one, b, n, a, n, &zero, c, n);
	return code;
}
*/
import "C"

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/blas"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cublas"
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/native/libblas"
	"github.com/halogo/halogo/internal/track"
)

func product(job *bind.Job) (_ []result, err error) {
	const n, count = 4096, 5
	s, c := job.Stream, &closer{}
	defer c.close(&err)
	h := keep(c, func() (*cublas.Handle, error) { return cublas.New(job.Device) })
	var host [3][]float64
	var x [3]*cuda.Buffer[float64]
	random := rand.New(rand.NewPCG(1, 2))
	for i := range x {
		host[i], x[i] = make([]float64, n*n), buffer[float64](c, s, n*n)
		for k := range host[i] {
			host[i][k] = random.Float64()
		}
	}
	if c.err != nil {
		return nil, c.err
	}
	a, b, out := cublas.Mat(n, n, x[0]), cublas.Mat(n, n, x[1]), cublas.Mat(n, n, x[2])
	gemm := func() error { return cublas.Gemm(h, s, blas.NoTrans, blas.NoTrans, 1, a, b, 0, out) }
	if err := errors.Join(x[0].Upload(s, host[0]), x[1].Upload(s, host[1]), gemm(), x[2].Download(s, host[2])); err != nil {
		return nil, err
	}
	for range 100 {
		i, j, want := random.IntN(n), random.IntN(n), 0.0
		for k := range n {
			want += host[0][i*n+k] * host[1][k*n+j]
		}
		if got := host[2][i*n+j]; !(math.Abs(got-want) < 1e-12*want) {
			return nil, fmt.Errorf("element %d, %d of the product is %v, not %v", i, j, got, want)
		}
	}

	lib, err := libblas.Load()
	if err != nil {
		return nil, err
	}
	var handle uintptr // it lasts until the process ends
	ctx := track.DeviceOf(job.Device).Ctx
	if err := lib.Check("cublasCreate", lib.Create(ctx, &handle)); err != nil {
		return nil, err
	}
	r, err := againstC(job, fmt.Sprintf("a float64 matrix product of order %d", n), count, gemm, func() error {
		return s.Lend(func(stream uintptr, at []uintptr) error {
			return errors.Join(lib.Check("cublasSetStream", lib.SetStream(ctx, handle, stream)), lib.Check("cublasDgemm",
				int32(C.products(C.uintptr_t(lib.Symbol("cublasDgemm_v2")), count, C.uintptr_t(handle), n, C.uintptr_t(at[0]), C.uintptr_t(at[1]), C.uintptr_t(at[2])))))
		}, cuda.Out(x[2]), cuda.In(x[0]), cuda.In(x[1]))
	})
	return []result{r}, err
}
