package cusolver

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/halogo/halogo/internal/api"
)

// Causes to test for with errors.Is.
var (
	// ErrSingular means that a triangular factor has an exact zero on its diagonal. As in LAPACK, a matrix that is
	// singular only to within rounding has none: [Gesvd] measures how near it is.
	ErrSingular = errors.New("the matrix is singular")
	// ErrNotPositiveDefinite means that the Cholesky factorisation met a pivot that is not a positive number.
	ErrNotPositiveDefinite = errors.New("the matrix is not positive definite")
	// ErrNoConvergence means that the iteration for eigenvalues or singular values gave up.
	ErrNoConvergence = errors.New("the iteration did not converge")
	// ErrNotFinite means that the matrix holds an infinity or a NaN, or that the computation overflowed.
	ErrNotFinite = errors.New("the matrix or its result holds an infinity or a NaN")
)

// cause is Cause of csrc/kernels/cusolver.cu.
type cause int64

const (
	singular cause = iota + 1
	indefinite
	unconverged
	notFinite
	refused // an argument, by cuSOLVER
)

// routine is a public function, as a number that a kernel can report.
type routine int64

const (
	getrf routine = iota
	getrs
	potrf
	potrs
	geqrf
	orgqr
	ormqr
	gels
	heev
	syev
	gesvd
)

var routines = [...]struct {
	name     string
	waits    bool // for its verdict, outside a capture
	captures bool // cuSOLVER's iterations wait for the device, and so cannot
}{
	getrf: {"Getrf", true, true},
	getrs: {"Getrs", false, true},
	potrf: {"Potrf", true, true},
	potrs: {"Potrs", false, true},
	geqrf: {"Geqrf", false, true},
	orgqr: {"Orgqr", false, true},
	ormqr: {"Ormqr", false, true},
	gels:  {"Gels", true, true},
	heev:  {"Heev", true, false},
	syev:  {"Syev", true, false},
	gesvd: {"Gesvd", true, false},
}

func (r routine) String() string { return routines[r].name }

// reports is pinned memory in which kernels note failures, each as routine<<40 | cause<<32 | place.
// A call that waits has its own word, so that it is never blamed for a replay.
type reports struct{ call, replay atomic.Int64 }

// ofCall returns and forgets the failure of the call that has just ended.
func (r *reports) ofCall() error { return failure(r.call.Swap(0)) }

// ofReplays returns and forgets the first failure in a graph.
func (r *reports) ofReplays() error {
	word := r.replay.Swap(0)
	if word == 0 {
		return nil
	}
	return fmt.Errorf("%v failed in a graph: %w", routine(word>>40), failure(word))
}

func failure(word int64) error {
	place := uint32(word)
	switch cause(word >> 32 & 0xff) {
	case singular:
		return fmt.Errorf("%w: its factor has a zero on the diagonal, in row %d", ErrSingular, place)
	case indefinite:
		return fmt.Errorf("%w: the pivot of row %d is not a positive number", ErrNotPositiveDefinite, place)
	case unconverged:
		return fmt.Errorf("%w: cuSOLVER's info is %d", ErrNoConvergence, place+1)
	case notFinite:
		return ErrNotFinite
	case refused:
		return fmt.Errorf("cuSOLVER refused its argument %d", place)
	}
	return nil
}

var wrap = api.Wrapper("cusolver")
