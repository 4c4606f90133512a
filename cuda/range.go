package cuda

import (
	"fmt"
	"os"
	"sync"

	"github.com/halogo/halogo/internal/native/nvtx"
)

// profiler is nil unless a profiler listens, which it says by the variable.
var profiler = sync.OnceValue(func() *nvtx.Lib {
	if os.Getenv("NVTX_INJECTION64_PATH") == "" {
		return nil
	}
	lib, err := nvtx.Load()
	if err != nil {
		fmt.Fprintf(os.Stderr, "halogo: the profile will lack its ranges: %v\n", err)
	}
	return lib
})

// Range starts a named NVTX range, which Nsight's profilers show, and returns
// the function that ends it, from any goroutine. Without a profiler it does nothing.
//
//	defer cuda.Range("assemble")()
func Range(name string) (end func()) {
	lib := profiler()
	if lib == nil {
		return func() {}
	}
	id := lib.RangeStartA(name)
	return sync.OnceFunc(func() { lib.RangeEnd(id) })
}
