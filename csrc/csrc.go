// Package csrc embeds halogo's CUDA C++ and the simulator's C++. It serves the
// other packages of the module; the files' names and contents are no part of the API.
package csrc

import "embed"

// Files holds the folders kernels and sim.
//
//go:embed kernels sim
var Files embed.FS
