package kernel_test

import "github.com/halogo/halogo/stencil/internal/operator/sample"

func init() { more = append(more, sample.Program()) }
