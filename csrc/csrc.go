package csrc

import "embed"

// Files holds the folders frames, kernels and sim.
//
//go:embed frames kernels sim
var Files embed.FS
