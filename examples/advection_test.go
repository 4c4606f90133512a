package examples

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/halogo/halogo/cuda/cudatest"
	"github.com/halogo/halogo/internal/testing/mpirun"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/sim"
	"github.com/halogo/halogo/internal/testing/testenv"
)

// advection is one way to run the example.
type advection struct {
	program, device string
	transport       string // or "" for the library's best
	env             []string
}

// l2 returns the error that the example prints. With 0 ranks there is no launcher.
func (a advection) l2(t *testing.T, ranks int, flags string) (l2 float64) {
	t.Helper()
	cmd := exec.Command(a.program, strings.Fields(flags)...)
	if ranks > 0 {
		cmd = mpirun.All(t)[0].Command(t, 2*time.Minute, ranks, cmd.Args...)
	}
	cmd.Env = append(append(cmd.Environ(), "HALOGO_DEVICE="+a.device), a.env...)
	if a.transport != "" {
		cmd.Env = append(cmd.Env, "HALOGO_MPI_TRANSPORT="+a.transport)
	}
	var steps int
	var transport string
	out := strings.Trim(output(t, cmd), "\x00") // Open MPI's launcher passes on a stray NUL with some of its warnings
	must.Get(fmt.Sscanf(out, "advection: the L2 error is %g after %d steps, with %s MPI", &l2, &steps, &transport))
	if a.transport != "" && transport != a.transport {
		t.Errorf("%v uses %s MPI, want %s", cmd, transport, a.transport)
	}
	t.Logf("%s, %d ranks, %s MPI, %s: %v", a.device, ranks, transport, flags, l2)
	return l2
}

// onEachAdvection runs a test on the CPU, and on the GPU with both transports. A real GPU has the direct one only if its MPI has.
func onEachAdvection(t *testing.T, test func(*testing.T, advection)) {
	program := build(t, "advection")
	t.Run("cpu", func(t *testing.T) { test(t, advection{program: program, device: "cpu"}) })
	t.Run("staged", func(t *testing.T) {
		cudatest.Device(t) // leaves its choice in the environment
		test(t, advection{program: program, device: "cuda", transport: "standard"})
	})
	t.Run("direct", func(t *testing.T) {
		a := advection{program: program, device: "cuda"}
		if cudatest.Device(t).Properties().Simulated {
			a.transport, a.env = "cuda-aware", []string{sim.HostAccessEnv + "=1"}
		}
		test(t, a)
	})
}

func TestAdvectionConvergesAtOrderDegreePlusOne(t *testing.T) {
	program := build(t, "advection")
	onCPUAndRealGPU(t, func(t *testing.T) {
		a := advection{program: program, device: os.Getenv("HALOGO_DEVICE")}
		for degree := 2; degree <= testenv.Extent(4, 2); degree++ {
			flags := fmt.Sprint("--time 0.25 --degree ", degree, " --elements ")
			if order := math.Log2(a.l2(t, 0, flags+"8") / a.l2(t, 0, flags+"16")); !(math.Abs(order-float64(degree+1)) < 0.15) {
				t.Errorf("degree %d converges at order %.3f", degree, order)
			}
		}
	})
}

func TestAdvectionIsTheSameOnAnyRankCount(t *testing.T) {
	// The strips have 1, 2, 2 and 2 rows. Each sign of vy needs the other message.
	const flags = "--degree 2 --elements 7 --time 0.02 --steps 3 --vy "
	onEachAdvection(t, func(t *testing.T, a advection) {
		for _, vy := range testenv.Sample([]string{"-0.5", "0.5"}, 2) {
			one := a.l2(t, 1, flags+vy)
			if four := a.l2(t, 4, flags+vy); four != one {
				t.Errorf("with vy = %s the error is %v on one rank, and %v on four", vy, one, four)
			}
			// The norms differ by no more than the solutions, which are of size 1 and round a few times a stage.
			if cpu := (advection{program: a.program, device: "cpu"}).l2(t, 0, flags+vy); !(math.Abs(one-cpu) < 1e-14) {
				t.Errorf("with vy = %s the error is %v, and %v on the CPU", vy, one, cpu)
			}
		}
	})
}

func TestAdvectionWithMoreRanksThanRows(t *testing.T) {
	const flags = "--elements 2 --time 0.1"
	a := advection{program: build(t, "advection"), device: "cpu"}
	if one, three := a.l2(t, 0, flags), a.l2(t, 3, flags); one != three {
		t.Errorf("the error is %v on one rank, and %v on three", one, three)
	}
}

func TestAdvectionRefusesBadFlags(t *testing.T) {
	program := build(t, "advection")
	t.Setenv("HALOGO_DEVICE", "cpu")
	for _, flag := range []string{"--elements=0", "--degree=-1", "--steps=-1", "--time=NaN", "--vx=Inf"} {
		if out, err := exec.Command(program, flag).CombinedOutput(); err == nil || !strings.Contains(string(out), "must be positive") {
			t.Errorf("%s: %v\n%s", flag, err, out)
		}
	}
}
