// Package libblas is the raw cuBLAS library: its function table and how it is found.
package libblas

//go:generate go run ../bindgen/gen

import (
	"fmt"
	"os"
	"sync"

	"github.com/halogo/halogo/internal/native/cu"
	"github.com/halogo/halogo/internal/native/dl"
)

// The variables that override the searches for cuBLAS and cuBLASLt.
const (
	Env   = "HALOGO_CUBLAS_LIB"
	LtEnv = "HALOGO_CUBLASLT_LIB"
)

var loaded struct {
	sync.Mutex
	lib *Lib
}

// Load returns the process's cuBLAS. It starts no driver and creates no
// context. A failure is not remembered, so it can be tried again.
func Load() (*Lib, error) {
	loaded.Lock()
	defer loaded.Unlock()
	if loaded.lib != nil {
		return loaded.lib, nil
	}
	limit := cu.NewestFor(cu.OldestCard())
	if driver, err := cu.Load(); err == nil {
		major, _ := driver.Version()
		limit = max(cu.OldestRelease, min(major, limit))
	}
	var err error
	loaded.lib, err = load(limit)
	return loaded.lib, err
}

// load takes no release above limit, whose kernels the driver or a card would refuse.
func load(limit int) (*Lib, error) {
	if path := os.Getenv(LtEnv); path != "" {
		dl.Preload(path) // cuBLAS asks for it by its bare name
	}
	spec := Spec("cuBLAS", Env, limit)
	for major := limit; major >= cu.OldestRelease; major-- {
		spec.Files = append(spec.Files, fmt.Sprint("libcublas.so.", major))
	}
	lib, err := dl.Open(spec)
	if err != nil {
		return nil, err
	}
	l, err := bind(lib)
	if err != nil {
		return nil, err
	}
	if l.Major() > limit {
		const cause = "release %s is too new: halogo, this driver and its GPUs take up to %d"
		return nil, l.Unusable(fmt.Sprintf(cause, l.Release(), limit))
	}
	return l, nil
}

// Spec says where the libraries of a release lie, and leaves the file names to the caller.
func Spec(name, env string, major int) dl.Spec {
	const cure = "load your CUDA module or run `conda install -c conda-forge libcublas=%d`"
	return dl.Toolkit(name, env, fmt.Sprintf(cure, major))
}

func (l *Lib) property(which int32) (value int32) {
	l.GetProperty(which, &value)
	return value
}

// Major returns the major version, which is that of its CUDA release.
func (l *Lib) Major() int { return int(l.property(MAJOR_VERSION)) }

// Release returns the version, such as "13.1.0".
func (l *Lib) Release() string {
	return fmt.Sprintf("%d.%d.%d", l.Major(), l.property(MINOR_VERSION), l.property(PATCH_LEVEL))
}

// Check turns the result of a call of cuBLAS or cuBLASLt into an error.
func (l *Lib) Check(call string, status int32) error {
	if status == 0 {
		return nil
	}
	err := fmt.Errorf("%s: %s (%s)", call, l.GetStatusString(status), l.GetStatusName(status))
	if status == CUBLAS_STATUS_ALLOC_FAILED {
		return fmt.Errorf("%w: %w", cu.ErrOutOfMemory, err)
	}
	return err
}
