package kernel_test

import (
	"github.com/halogo/halogo/stencil/internal/operator/sample"
	"github.com/halogo/halogo/stencil/internal/operator/swarm"
)

func init() { more = append(more, sample.Program(), swarm.Program()) }
