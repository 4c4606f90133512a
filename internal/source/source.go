// Package source reads the embedded CUDA C++.
package source

import "github.com/halogo/halogo/csrc"

// Kernel returns the text of a file in csrc/kernels, which must exist.
func Kernel(name string) string {
	text, err := csrc.Files.ReadFile("kernels/" + name)
	if err != nil {
		panic(err)
	}
	return string(text)
}
