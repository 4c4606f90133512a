package cusolver_test

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/lapack"

	"github.com/halogo/halogo/cublas"
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/cudatest"
	"github.com/halogo/halogo/cuda/cusolver"
	"github.com/halogo/halogo/internal/native/libsolver"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/nils"
	"github.com/halogo/halogo/internal/testing/sim"
	"github.com/halogo/halogo/internal/testing/testenv"
)

func TestBadArgumentsQueueNothing(t *testing.T) {
	type general = cublas.General[float64]
	const all, thin, none, plain = lapack.SVDAll, lapack.SVDStore, lapack.SVDNone, blas.NoTrans
	r := open(t)
	h, s := r.h, r.s
	x, y, two, three := alloc[float64](r, 9), alloc[float64](r, 9), alloc[float64](r, 2), alloc[float64](r, 3)
	pivots, singles := alloc[int32](r, 3), alloc[float32](r, 3)
	a, b, tall, wide := cublas.Mat(3, 3, x), cublas.Mat(3, 3, y), cublas.Mat(3, 2, x), cublas.Mat(2, 3, y)
	z, zb := cublas.Mat(1, 1, alloc[complex64](r, 1)), cublas.Mat(1, 1, alloc[complex64](r, 1))
	factor := cublas.Triangular[float64]{Uplo: blas.Upper, Diag: blas.NonUnit, N: 3, Stride: 3, Data: x}
	vast := general{Rows: 3, Cols: 3, Stride: math.MaxInt, Data: x}
	unit := factor
	unit.Diag = blas.Unit
	closed := alloc[float64](r, 9)
	must.OK(t, cusolver.Geqrf(h, s, a, three), closed.Close())

	var errs map[string]error
	trace := cudatest.Trace(nil, func() {
		errs = map[string]error{
			"Getrf: the handle is nil":         cusolver.Getrf(nil, s, a, pivots),
			"Geqrf: the handle is nil":         cusolver.Geqrf(new(cusolver.Handle), s, a, three),
			"Getrf: the stream is nil":         cusolver.Getrf(h, nil, a, pivots),
			"Check: the stream is nil":         h.Check(nil),
			"New: the device is nil":           must.Err(cusolver.New(nil)),
			"the buffer of a is nil":           cusolver.Getrf(h, s, cublas.Mat[float64](3, 3, nil), pivots),
			"use after Close":                  cusolver.Geqrf(h, s, cublas.Mat(3, 3, closed), three),
			"negative size -1":                 cusolver.Getrf(h, s, cublas.Mat(-1, 3, x), pivots),
			"Stride of 2, and needs at least":  cusolver.Getrf(h, s, general{Rows: 3, Cols: 3, Stride: 2, Data: x}, pivots),
			"Stride of 4, and its buffer has":  cusolver.Getrf(h, s, general{Rows: 3, Cols: 2, Stride: 4, Data: x}, pivots),
			"807, and its buffer has only 9":   cusolver.Getrf(h, s, vast, pivots),
			"pivots has 0 elements":            cusolver.Getrf(h, s, a, nil),
			"tau has 3 elements, and must":     cusolver.Geqrf(h, s, tall, three),
			"a is 3 by 2, and must be 3 by 3":  cusolver.Getrs(h, s, plain, tall, b, pivots),
			"Getrs: b is 2 by 3":               cusolver.Getrs(h, s, plain, a, wide, pivots),
			"the transpose":                    cusolver.Getrs(h, s, 0, a, b, pivots),
			"a and b overlap":                  cusolver.Getrs(h, s, plain, a, tall, pivots),
			"Potrf: the Uplo":                  must.Err(cusolver.Potrf(h, s, half(a, blas.All))),
			"the Diag":                         cusolver.Potrs(h, s, unit, b),
			"Potrs: b is 2 by 3":               cusolver.Potrs(h, s, factor, wide),
			"no more columns than rows":        cusolver.Orgqr(h, s, wide, two),
			"tau has 0 elements":               cusolver.Orgqr(h, s, a, nil),
			"must have from 1 to 2":            cusolver.Ormqr(h, s, blas.Left, plain, tall, three, b),
			"c is 2 by 3, and must be 3 by 3":  cusolver.Ormqr(h, s, blas.Left, plain, a, three, wide),
			"c is 3 by 2, and must be 3 by 3":  cusolver.Ormqr(h, s, blas.Right, plain, b, three, tall),
			"the side":                         cusolver.Ormqr(h, s, 0, plain, a, three, b),
			"and not blas.Trans":               cusolver.Gels(h, s, blas.Trans, z, zb),
			"Gels: b is 2 by 3, and must be 3": cusolver.Gels(h, s, blas.Trans, tall, wide),
			"neither lapack.EVCompute":         cusolver.Heev(h, s, 0, half(a, blas.Upper), three),
			"w has 2 elements":                 cusolver.Heev(h, s, lapack.EVNone, half(a, blas.Upper), two),
			"differ in precision":              cusolver.Heev(h, s, lapack.EVNone, half(a, blas.Upper), singles),
			"none of lapack.SVDAll":            cusolver.Gesvd(h, s, lapack.SVDOverwrite, none, a, b, b, three),
			"u is 3 by 3, and must be 3 by 2":  cusolver.Gesvd(h, s, thin, none, tall, b, b, two),
			"vt is 2 by 3, and must be 3 by 3": cusolver.Gesvd(h, s, none, all, a, b, wide, three),
			"u and vt overlap":                 cusolver.Gesvd(h, s, all, all, a, b, b, three),
		}
	})
	for phrase, err := range errs {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("the error is %v; want %q", err, phrase)
		}
	}
	nils.Receivers(t, (*cusolver.Handle)(nil), new(cusolver.Handle))
	if len(trace) > 0 {
		t.Errorf("the calls have queued %q", trace)
	}
}

func TestEmptyMatrices(t *testing.T) {
	r := open(t)
	h, s := r.h, r.s
	empty := func(rows, cols int) cublas.General[float64] { return cublas.Mat[float64](rows, cols, nil) }
	none, b := (*cuda.Buffer[float64])(nil), upload[float64](r, of(2, 1, 1, 2))
	factor, err := cusolver.Potrf(h, s, half(empty(0, 0), blas.Upper))
	must.OK(t, err,
		cusolver.Potrs(h, s, factor, empty(0, 2)),
		cusolver.Getrf(h, s, empty(0, 3), nil),
		cusolver.Getrs(h, s, blas.NoTrans, empty(0, 0), empty(0, 2), nil),
		cusolver.Geqrf(h, s, empty(3, 0), nil),
		cusolver.Orgqr(h, s, empty(3, 0), nil),
		cusolver.Ormqr(h, s, blas.Left, blas.NoTrans, empty(2, 0), nil, b),
		cusolver.Heev(h, s, lapack.EVCompute, half(empty(0, 0), blas.Upper), none),
		cusolver.Gesvd(h, s, lapack.SVDStore, lapack.SVDStore, empty(3, 0), empty(3, 0), empty(0, 0), none))
	near[float64](r, "b after no reflectors", download(r, b), of(2, 1, 1, 2))
	must.OK(t, cusolver.Gels(h, s, blas.NoTrans, empty(0, 2), b))
	near[float64](r, "x of no equations", download(r, b), of(2, 1, 0, 0))
}

// onASimulatorWith is testenv.Isolated. It skips beside a GPU, whose host need not have the stand-ins' LAPACK.
func onASimulatorWith(t *testing.T, setting string) bool {
	if !device(t).Properties().Simulated {
		t.Skip("it takes the simulator's settings")
	}
	return testenv.Isolated(t, setting)
}

func TestAnotherDeviceIsRefused(t *testing.T) {
	if !onASimulatorWith(t, sim.DevicesEnv+"=2") {
		return
	}
	r := open(t)
	far := r
	far.s = must.Get(must.Get(cuda.Open(1 - r.s.Device().Properties().Index)).NewStream())
	r.keep(far.s)
	a, tau := upload[float64](far, identity(2)), alloc[float64](far, 2)
	must.Say(t, cusolver.Geqrf(r.h, far.s, a, tau), "the stream is on another device")
	must.Say(t, cusolver.Geqrf(r.h, r.s, a, tau), "a is on another device")
}

func TestLowerPrecisionFromTheEnvironmentIsRefused(t *testing.T) {
	d := device(t)
	t.Setenv("NVIDIA_TF32_OVERRIDE", "1")
	must.Say(t, must.Err(cusolver.New(d)), "NVIDIA_TF32_OVERRIDE")
}

func TestAWorkAreaThatDoesNotFitLeavesTheHandleUsable(t *testing.T) {
	if !onASimulatorWith(t, sim.MemoryEnv+"=40") { // the handle and 8 MiB
		return
	}
	const n = 800
	r := open(t)
	small, pivots := upload[float64](r, identity(2)), alloc[int32](r, 2)
	must.OK(t, cusolver.Getrf(r.h, r.s, small, pivots))
	must.Be(t, cusolver.Getrf(r.h, r.s, cublas.Mat(n, n, alloc[float64](r, n*n)), alloc[int32](r, n)), cuda.ErrOutOfMemory)
	must.OK(t, cusolver.Getrf(r.h, r.s, small, pivots))
}

func TestAMissingLibraryIsALibraryError(t *testing.T) {
	if testenv.Isolated(t, libsolver.Env+"=/absent.so") {
		_, err := cusolver.New(cudatest.Device(t))
		var missing *cuda.LibraryError
		if !errors.As(err, &missing) || !strings.Contains(missing.Cure, "libcusolver=") ||
			!slices.Equal(missing.Tried, []string{"/absent.so"}) || len(missing.Folders) > 0 {
			t.Errorf("the error is %v; want a LibraryError with a cure, about that file alone", err)
		}
	}
}
