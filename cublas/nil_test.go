package cublas_test

import (
	"testing"

	"gonum.org/v1/gonum/blas"

	"github.com/halogo/halogo/cublas"
	"github.com/halogo/halogo/cuda/cudatest"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/nils"
)

// The routines share their checks of handles, streams and buffers, which the table of bad arguments covers.
func TestNilIsAnError(t *testing.T) {
	nils.Receivers(t, (*cublas.Handle)(nil), (*cublas.Matmul[float32])(nil))
	nils.Arguments(t, cublas.New, cudatest.Device(t))
	must.Say(t, must.Err(cublas.New(cudatest.Device(t), 0)), "no option 0")
	empty := cublas.General[float32]{Stride: 1}
	_, err := cublas.NewMatmul(nil, cudatest.Stream(t), blas.NoTrans, blas.NoTrans, empty, empty, empty)
	must.Say(t, err, "the handle is nil")
}
