package cublas_test

import (
	"errors"
	"fmt"
	"log"

	"gonum.org/v1/gonum/blas"

	"github.com/halogo/halogo/cublas"
	"github.com/halogo/halogo/cuda"
)

// The square of a matrix times its norm, which never leaves the device.
func Example() {
	check := func(errs ...error) {
		if err := errors.Join(errs...); err != nil {
			log.Panic(err)
		}
	}
	device, err := cuda.Open(0)
	check(err)
	s, err := device.NewStream()
	check(err)
	h, err := cublas.New(device)
	check(err)
	a, errA := cuda.Alloc[float64](s, 4)
	c, errC := cuda.Alloc[float64](s, 4)
	norm, errNorm := cuda.Alloc[float64](s, 1)
	check(errA, errC, errNorm)
	defer func() { check(norm.Close(), c.Close(), a.Close(), h.Close(), s.Close()) }()

	A, C := cublas.Mat(2, 2, a), cublas.Mat(2, 2, c)
	result := make([]float64, 4)
	check(a.Upload(s, []float64{1, 2, 2, 4}))
	check(cublas.Nrm2To(h, s, cublas.Vec(a), norm))
	check(cublas.Gemm(h, s, blas.NoTrans, blas.NoTrans, norm, A, A, 0, C))
	check(c.Download(s, result))
	fmt.Printf("%.0f\n", result) // [25 50 50 100]
}
