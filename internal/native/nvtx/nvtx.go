// Package nvtx is the raw library through which profilers see named ranges.
package nvtx

//go:generate go run ../bindgen/gen

import "github.com/halogo/halogo/internal/native/dl"

// Env names the variable that overrides the search for NVTX.
const Env = "HALOGO_NVTX_LIB"

// Load returns NVTX.
func Load() (*Lib, error) {
	const cure = "only profiling needs it: load your CUDA module or run `conda install -c conda-forge cuda-nvtx`"
	spec := dl.Toolkit("NVTX", Env, cure)
	spec.Files = []string{"libnvtx3interop.so.1", "libnvToolsExt.so.1"}
	lib, err := dl.Open(spec)
	if err != nil {
		return nil, err
	}
	return bind(lib)
}
