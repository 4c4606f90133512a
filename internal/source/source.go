// Package source reads the embedded CUDA C++.
package source

import (
	"github.com/halogo/halogo/csrc"
	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/internal/elem"
)

// Kernel returns the text of a file in csrc/kernels, which must exist.
func Kernel(name string) string { return read("kernels/" + name) }

// Frame returns the text of a file in csrc/frames, which must exist.
func Frame(name string) string { return read("frames/" + name) }

func read(path string) string {
	text, err := csrc.Files.ReadFile(path)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// Program returns one of the library's own programs, for elements of type T.
// The compiler may not contract: an fma stands only where the text has one.
func Program[T elem.Number](name, text string, kernels ...string) nvrtc.Program {
	element := "double"
	switch any(T(0)).(type) {
	case float32:
		element = "float"
	case complex128:
		element = "complex"
	}
	return nvrtc.Program{
		Name: name, Source: text, Kernels: kernels,
		Headers: map[string]string{"prelude.h": Kernel("prelude.h"), "complex.h": Kernel("complex.h")},
		Options: []string{"--fmad=false", "--std=c++17", "-DELEMENT=" + element},
	}
}
