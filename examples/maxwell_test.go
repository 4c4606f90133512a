package examples

import (
	"fmt"
	"math"
	"os/exec"
	"testing"
	"time"

	"github.com/halogo/halogo/cuda/cudatest"
	"github.com/halogo/halogo/internal/testing/mpirun"
	"github.com/halogo/halogo/internal/testing/must"
)

func TestMaxwell(t *testing.T) {
	const want = 0.24586986658559362 // of test_maxwell_3d_2 in github.com/pyccel/psydac (MIT)
	cudatest.Device(t)
	spareTheSimulator(t)
	program := build(t, "maxwell")
	for _, cmd := range []*exec.Cmd{exec.Command(program), mpirun.All(t)[0].Command(t, 2*time.Minute, 2, program)} {
		var got, divergence float64
		must.Get(fmt.Sscanf(output(t, cmd), "largest error of Bx: %g\nnorm of div B: %g", &got, &divergence))
		if !(math.Abs(got-want) < 1e-9 && divergence < 1e-12) {
			t.Errorf("%v gives the error %v, want %v, and the divergence %v", cmd, got, want, divergence)
		}
	}
}
