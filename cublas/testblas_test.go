package cublas_test

import (
	"maps"
	"runtime"
	"slices"
	"testing"

	"gonum.org/v1/gonum/blas/testblas"

	"github.com/halogo/halogo/cublas"
	"github.com/halogo/halogo/cuda/cudatest"
)

// These suites write to the same tables of cases, so they run one after another.
var sharing = []string{"Ddot", "Dnrm2", "Dasum", "Idamax", "Dswap", "Dcopy", "Daxpy", "Dscal", "Drot", "Drotm"}

// These demand a panic for bad arguments.
var panicking = append([]string{"Dgemv"}, sharing...)

// These make a thousand calls or more, too many for a short run on the simulator.
var long = []string{
	"Dtrsm", "Zgemv", "Zgbmv", "Zhemv", "Zhbmv", "Zhpmv", "Ztrmv", "Ztrsv", "Ztbmv", "Ztbsv", "Ztpsv",
	"Zgemm", "Zsymm", "Zhemm", "Zsyrk", "Zherk", "Zsyr2k", "Zher2k", "Ztrmm", "Ztrsm",
}

// runSuites runs them side by side, since each call waits for the device.
func runSuites[T cublas.Number, G ~struct{ *adapter[T] }](t *testing.T, suites map[string]func(*testing.T, G)) {
	device(t)
	cudatest.NoLeaks(t)
	short := brief(cudatest.Stream(t))
	idle := make(chan *adapter[T], min(8, runtime.GOMAXPROCS(0)))
	for range cap(idle) {
		idle <- newAdapter[T](t)
	}
	for _, name := range slices.Sorted(maps.Keys(suites)) {
		if short && slices.Contains(long, name) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			if !slices.Contains(sharing, name) {
				t.Parallel()
			}
			g := <-idle
			g.t, g.panics, g.faults = t, slices.Contains(panicking, name), 0
			defer func() {
				idle <- g
				if p := recover(); p != nil {
					t.Error(p)
				}
			}()
			suites[name](t, G{g})
		})
	}
}

func TestGonumsSuiteForFloat64(t *testing.T) {
	runSuites(t, map[string]func(*testing.T, doubles){
		"Ddot":   func(t *testing.T, g doubles) { testblas.DdotTest(t, g) },
		"Dnrm2":  func(t *testing.T, g doubles) { testblas.Dnrm2Test(t, g) },
		"Dasum":  func(t *testing.T, g doubles) { testblas.DasumTest(t, g) },
		"Idamax": func(t *testing.T, g doubles) { testblas.IdamaxTest(t, g) },
		"Drotm":  func(t *testing.T, g doubles) { testblas.DrotmTest(t, g) },
		"Drotmg": func(t *testing.T, g doubles) { testblas.DrotmgTest(t, g) },
		"Dtxmv":  func(t *testing.T, g doubles) { testblas.DtxmvTest(t, g) },
		"Dswap":  func(t *testing.T, g doubles) { testblas.DswapTest(t, g) },
		"Dcopy":  func(t *testing.T, g doubles) { testblas.DcopyTest(t, g) },
		"Daxpy":  func(t *testing.T, g doubles) { testblas.DaxpyTest(t, g) },
		"Dscal":  func(t *testing.T, g doubles) { testblas.DscalTest(t, g) },
		"Drot":   func(t *testing.T, g doubles) { testblas.DrotTest(t, g) },
		"Dgemv":  func(t *testing.T, g doubles) { testblas.DgemvTest(t, g) },
		"Dgbmv":  func(t *testing.T, g doubles) { testblas.DgbmvTest(t, g) },
		"Dger":   func(t *testing.T, g doubles) { testblas.DgerTest(t, g) },
		"Dsymv":  func(t *testing.T, g doubles) { testblas.DsymvTest(t, g) },
		"Dsbmv":  func(t *testing.T, g doubles) { testblas.DsbmvTest(t, g) },
		"Dspmv":  func(t *testing.T, g doubles) { testblas.DspmvTest(t, g) },
		"Dsyr":   func(t *testing.T, g doubles) { testblas.DsyrTest(t, g) },
		"Dsyr2":  func(t *testing.T, g doubles) { testblas.Dsyr2Test(t, g) },
		"Dspr":   func(t *testing.T, g doubles) { testblas.DsprTest(t, g) },
		"Dspr2":  func(t *testing.T, g doubles) { testblas.Dspr2Test(t, g) },
		"Dtrmv":  func(t *testing.T, g doubles) { testblas.DtrmvTest(t, g) },
		"Dtrsv":  func(t *testing.T, g doubles) { testblas.DtrsvTest(t, g) },
		"Dtbmv":  func(t *testing.T, g doubles) { testblas.DtbmvTest(t, g) },
		"Dtbsv":  func(t *testing.T, g doubles) { testblas.DtbsvTest(t, g) },
		"Dtpmv":  func(t *testing.T, g doubles) { testblas.DtpmvTest(t, g) },
		"Dtpsv":  func(t *testing.T, g doubles) { testblas.DtpsvTest(t, g) },
		"Dgemm":  func(t *testing.T, g doubles) { testblas.TestDgemm(t, g) },
		"Dsymm":  func(t *testing.T, g doubles) { testblas.DsymmTest(t, g) },
		"Dsyrk":  func(t *testing.T, g doubles) { testblas.DsyrkTest(t, g) },
		"Dsyr2k": func(t *testing.T, g doubles) { testblas.Dsyr2kTest(t, g) },
		"Dtrmm":  func(t *testing.T, g doubles) { testblas.DtrmmTest(t, g) },
		"Dtrsm":  func(t *testing.T, g doubles) { testblas.DtrsmTest(t, g) },
		"Drotg":  func(t *testing.T, g doubles) { testblas.DrotgTest(t, g, true) }, // without the extreme values
	})
}

func TestGonumsSuiteForComplex128(t *testing.T) {
	runSuites(t, map[string]func(*testing.T, complexes){
		"Zdotu":  func(t *testing.T, g complexes) { testblas.ZdotuTest(t, g) },
		"Zdotc":  func(t *testing.T, g complexes) { testblas.ZdotcTest(t, g) },
		"Dznrm2": func(t *testing.T, g complexes) { testblas.Dznrm2Test(t, g) },
		"Dzasum": func(t *testing.T, g complexes) { testblas.DzasumTest(t, g) },
		"Izamax": func(t *testing.T, g complexes) { testblas.IzamaxTest(t, g) },
		"Zswap":  func(t *testing.T, g complexes) { testblas.ZswapTest(t, g) },
		"Zcopy":  func(t *testing.T, g complexes) { testblas.ZcopyTest(t, g) },
		"Zaxpy":  func(t *testing.T, g complexes) { testblas.ZaxpyTest(t, g) },
		"Zscal":  func(t *testing.T, g complexes) { testblas.ZscalTest(t, g) },
		"Zdscal": func(t *testing.T, g complexes) { testblas.ZdscalTest(t, g) },
		"Zgemv":  func(t *testing.T, g complexes) { testblas.ZgemvTest(t, g) },
		"Zgbmv":  func(t *testing.T, g complexes) { testblas.ZgbmvTest(t, g) },
		"Zgeru":  func(t *testing.T, g complexes) { testblas.ZgeruTest(t, g) },
		"Zgerc":  func(t *testing.T, g complexes) { testblas.ZgercTest(t, g) },
		"Zhemv":  func(t *testing.T, g complexes) { testblas.ZhemvTest(t, g) },
		"Zhbmv":  func(t *testing.T, g complexes) { testblas.ZhbmvTest(t, g) },
		"Zhpmv":  func(t *testing.T, g complexes) { testblas.ZhpmvTest(t, g) },
		"Zher":   func(t *testing.T, g complexes) { testblas.ZherTest(t, g) },
		"Zher2":  func(t *testing.T, g complexes) { testblas.Zher2Test(t, g) },
		"Zhpr":   func(t *testing.T, g complexes) { testblas.ZhprTest(t, g) },
		"Zhpr2":  func(t *testing.T, g complexes) { testblas.Zhpr2Test(t, g) },
		"Ztrmv":  func(t *testing.T, g complexes) { testblas.ZtrmvTest(t, g) },
		"Ztrsv":  func(t *testing.T, g complexes) { testblas.ZtrsvTest(t, g) },
		"Ztbmv":  func(t *testing.T, g complexes) { testblas.ZtbmvTest(t, g) },
		"Ztbsv":  func(t *testing.T, g complexes) { testblas.ZtbsvTest(t, g) },
		"Ztpmv":  func(t *testing.T, g complexes) { testblas.ZtpmvTest(t, g) },
		"Ztpsv":  func(t *testing.T, g complexes) { testblas.ZtpsvTest(t, g) },
		"Zgemm":  func(t *testing.T, g complexes) { testblas.ZgemmTest(t, g) },
		"Zsymm":  func(t *testing.T, g complexes) { testblas.ZsymmTest(t, g) },
		"Zsyrk":  func(t *testing.T, g complexes) { testblas.ZsyrkTest(t, g) },
		"Zsyr2k": func(t *testing.T, g complexes) { testblas.Zsyr2kTest(t, g) },
		"Zhemm":  func(t *testing.T, g complexes) { testblas.ZhemmTest(t, g) },
		"Zherk":  func(t *testing.T, g complexes) { testblas.ZherkTest(t, g) },
		"Zher2k": func(t *testing.T, g complexes) { testblas.Zher2kTest(t, g) },
		"Ztrmm":  func(t *testing.T, g complexes) { testblas.ZtrmmTest(t, g) },
		"Ztrsm":  func(t *testing.T, g complexes) { testblas.ZtrsmTest(t, g) },
	})
}
