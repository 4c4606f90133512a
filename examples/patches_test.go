package examples

import (
	"fmt"
	"os/exec"
	"testing"
	"time"

	"github.com/halogo/halogo/internal/testing/mpirun"
)

func TestTwoPatchesEqualOne(t *testing.T) {
	// Each solve leaves a residual of at most 1e-12 times the load's norm of 30, and the least eigenvalue is 0.039.
	const limit = 2 * 1e-12 * 30 / 0.039
	spareTheSimulator(t)
	program := build(t, "patches")
	for _, cmd := range []*exec.Cmd{exec.Command(program), mpirun.All(t)[0].Command(t, time.Minute, 3, program)} {
		var largest, difference float64
		got := output(t, cmd)
		_, err := fmt.Sscanf(got, "patches: the largest value is %g, and the solutions differ by %g\n", &largest, &difference)
		if err != nil || largest != 37.047665 || !(difference <= limit) { // the value is that of a dense solve
			t.Errorf("%v printed %q, want a largest value of 37.047665 and a difference of at most %.1e", cmd, got, limit)
		}
	}
}
