// Package lt is the raw cuBLASLt library: its function table and how it is found.
package lt

//go:generate go run ../../bindgen/gen

import (
	"fmt"
	"path/filepath"
	"sync"
	"unsafe"

	"github.com/halogo/halogo/internal/native/dl"
	"github.com/halogo/halogo/internal/native/libblas"
)

var loaded struct {
	sync.Mutex
	lib *Lib
}

// Load returns the cuBLASLt that goes with the process's cuBLAS.
func Load() (*Lib, error) {
	loaded.Lock()
	defer loaded.Unlock()
	if loaded.lib != nil {
		return loaded.lib, nil
	}
	blas, err := libblas.Load()
	if err != nil {
		return nil, err
	}
	spec := libblas.Spec("cuBLASLt", libblas.LtEnv, blas.Major())
	spec.Files, spec.First = []string{fmt.Sprint("libcublasLt.so.", blas.Major())}, []string{filepath.Dir(blas.Path)}
	lib, err := dl.Open(spec)
	if err != nil {
		return nil, err
	}
	l, err := bind(lib)
	if err != nil {
		return nil, err
	}
	if int(l.property(libblas.MAJOR_VERSION)) != blas.Major() {
		return nil, l.Unusable(fmt.Sprintf("release %s does not go with cuBLAS %s", l.Release(), blas.Release()))
	}
	loaded.lib = l
	return l, nil
}

func (l *Lib) property(which int32) (value int32) {
	l.GetProperty(which, &value)
	return value
}

// Release returns the version, such as "13.1.0".
func (l *Lib) Release() string {
	return fmt.Sprintf("%d.%d.%d", l.property(libblas.MAJOR_VERSION), l.property(libblas.MINOR_VERSION), l.property(libblas.PATCH_LEVEL))
}

// Algo returns the algorithm that the result proposes.
func (h *Heuristic) Algo() Algo { return *(*Algo)(unsafe.Pointer(h)) }
