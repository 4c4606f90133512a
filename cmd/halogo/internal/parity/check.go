package parity

import (
	"fmt"
	"math"
	"math/cmplx"
	"slices"
	"strings"
	"sync"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cublas"
	"github.com/halogo/halogo/internal/track"
	"github.com/halogo/halogo/mpi"
)

// Limits, in epsilons of the element type.
const (
	equal     = 0
	pointwise = 4  // a few roundings, which only the GPU may fuse
	summed    = 16 // sums whose order differs
	iterated  = 32 // a few iterations of such sums
)

// check is one case in one element type. Its run is called on the CPU and then on the GPU.
type check struct {
	kernels  []string // that the GPU's run must launch
	element  string
	limit    float64
	run      func(*trial)
	inBLAS   bool // the kernels run inside package cublas, where the tracer does not hear them
	inSolver bool // likewise, inside package cusolver
	withFFT  bool // the kernels run only around cuFFT
}

// newCheck takes the kernels' names with spaces between them.
func newCheck[T cublas.Number](kernels string, epsilons float64, run func(*trial)) check {
	epsilon := 0x1p-52
	switch any(T(0)).(type) {
	case float32, complex64:
		epsilon = 0x1p-23
	}
	return check{kernels: strings.Fields(kernels), element: fmt.Sprintf("%T", T(0)), limit: epsilons * epsilon, run: run}
}

func allChecks() []check {
	return slices.Concat(
		vectorChecks[float32](), vectorChecks[float64](), vectorChecks[complex128](),
		equationChecks[float32](), equationChecks[float64](), []check{complexEquationCheck()},
		operatorChecks[float32](), operatorChecks[float64](), operatorChecks[complex128](),
		solverChecks[float32](), solverChecks[float64](), solverChecks[complex128](),
		conversionChecks(),
		spectralChecks(),
		splineChecks(),
		particleChecks(),
		csrChecks[float32](), csrChecks[float64](), csrChecks[complex64](), csrChecks[complex128](),
		elementChecks[float32](), elementChecks[float64](),
		primitiveChecks[float32](), primitiveChecks[float64](),
		[]check{keyCheck[float32, int32](), keyCheck[float64, int64]()},
		[]check{denseCheck[float32](), denseCheck[float64]()},
		blasChecks[float32](), blasChecks[float64](), blasChecks[complex64](), blasChecks[complex128](),
	)
}

// kernelsOf returns the names that the checks stand for, sorted.
func kernelsOf(checks []check) (names []string) {
	for _, c := range checks {
		names = append(names, c.kernels...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// judge runs the check, and adds a finding for each of its kernels.
func (c check) judge(gpu *bind.Job, r *report) error {
	want, err := try(&bind.Job{World: gpu.World}, c.run)
	if err != nil {
		return fmt.Errorf("on the CPU: %w", err)
	}
	var got [][]complex128
	mine := launches(func() { got, err = try(gpu, c.run) })
	if err != nil {
		return fmt.Errorf("on the GPU: %w", err)
	}
	everyones, err := mpi.AllgatherText(gpu.World, mine) // a source, say, is one rank's work
	if err != nil {
		return err
	}
	launched := strings.Fields(strings.Join(everyones, " "))
	worst, err := largestError(gpu.World, got, want)
	if err != nil {
		return err
	}
	for _, kernel := range c.kernels {
		f := finding{Error: &worst, Limit: c.limit, Verdict: failed}
		switch {
		case !c.inBLAS && !c.inSolver && !slices.Contains(launched, kernel):
			f.Error, f.Reason = nil, "not launched in "+c.element
		case math.IsNaN(worst - worst):
			f.Error, f.Reason = nil, "NaN, infinite or missing values in "+c.element
		case worst > c.limit:
			f.Reason = "too large in " + c.element
		default:
			f.Verdict = passed
		}
		r.add(kernel, c.element, f)
	}
	return nil
}

// launches returns the kernels that f launches, with spaces between them.
func launches(f func()) string {
	var mu sync.Mutex
	var names []string
	listen := func(what string, _, _ *track.Stream) {
		mu.Lock()
		defer mu.Unlock()
		if name, ok := strings.CutPrefix(what, "launch "); ok && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	track.Tracer.Store(&listen)
	defer track.Tracer.Store(nil)
	f()
	mu.Lock()
	defer mu.Unlock()
	return strings.Join(names, " ")
}

// largestError measures each result against its own largest value, over all ranks. It is
// not finite if a value is not, or if there is nothing but zeros to compare with.
func largestError(world *mpi.Comm, got, want [][]complex128) (worst float64, err error) {
	if len(want) == 0 || len(got) != len(want) {
		return math.NaN(), nil
	}
	for i := range want {
		var difference, size float64
		for j := range min(len(got[i]), len(want[i])) {
			difference, size = max(difference, cmplx.Abs(got[i][j]-want[i][j])), max(size, cmplx.Abs(want[i][j]))
		}
		if len(got[i]) != len(want[i]) || math.IsNaN(difference) { // MPI's maximum may drop a NaN
			difference, size = math.Inf(1), 0
		}
		both := []float64{difference, size}
		if err := mpi.Allreduce(world, both, both, mpi.Max); err != nil {
			return 0, err
		}
		worst = max(worst, both[0]/both[1])
	}
	return worst, nil
}
