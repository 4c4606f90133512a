package cuda

import (
	"errors"

	"github.com/halogo/halogo/internal/api"
	"github.com/halogo/halogo/internal/native/cu"
	"github.com/halogo/halogo/internal/native/dl"
	"github.com/halogo/halogo/internal/track"
)

// Causes to test for with errors.Is.
var (
	// ErrNoGPU means that there is no driver, or that it sees no device. A GPU
	// that is present but unusable gives another error.
	ErrNoGPU = cu.ErrNoGPU
	// ErrOutOfMemory means that an allocation does not fit.
	ErrOutOfMemory = cu.ErrOutOfMemory
	// ErrClosed means that a resource was used, or closed, after Close.
	ErrClosed = track.ErrClosed
	// ErrBusy means that a pending MPI request or an open host view holds the
	// bytes, and that one of the two uses writes.
	ErrBusy = track.ErrBusy
	// ErrCapturing means that a capture was asked for what only running work can
	// give: a wait, an allocation, or the host's view of memory that it uses.
	ErrCapturing = track.ErrCapturing
	// ErrFault means that a kernel faulted. It surfaces in a later call, names the
	// kernels that may have caused it, and makes the device unusable for this process.
	ErrFault = cu.ErrFault
)

// Error is a failed driver call. Its fields are Call, Code (the CUresult), Name and Text.
type Error = cu.Error

// LibraryError reports a C library that could not be loaded, here or in any
// other package of halogo. Its fields are Library, Tried (the files looked
// for), Folders, Cause (why one was unusable; empty if none was found) and Cure.
type LibraryError = dl.Error

var (
	errNoFunction = errors.New("the function is nil")
	errNoWork     = errors.New("the work is nil")
)

var wrap = api.Wrapper("cuda")
