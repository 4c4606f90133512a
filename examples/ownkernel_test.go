package examples

import (
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/halogo/halogo/cuda/cudatest"
	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/internal/source"
	"github.com/halogo/halogo/internal/testing/mpirun"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testenv"
)

// lifeBoard plays the example's game on a set of live cells, each of which tells its neighbours.
func lifeBoard() string {
	const rows, columns = 21, 35
	type cell struct{ i, j int }
	alive := map[cell]bool{{9, 17}: true, {9, 18}: true, {10, 16}: true, {10, 17}: true, {11, 17}: true}
	for range 100 {
		neighbours := map[cell]int{}
		for c := range alive {
			for _, d := range []cell{{-1, -1}, {-1, 0}, {-1, 1}, {0, -1}, {0, 1}, {1, -1}, {1, 0}, {1, 1}} {
				neighbours[cell{(c.i + d.i + rows) % rows, (c.j + d.j + columns) % columns}]++
			}
		}
		next := map[cell]bool{}
		for c, n := range neighbours {
			if n == 3 || n == 2 && alive[c] {
				next[c] = true
			}
		}
		alive = next
	}
	board := []byte(strings.Repeat(strings.Repeat(".", columns)+"\n", rows))
	for c := range alive {
		board[c.i*(columns+1)+c.j] = '#'
	}
	return string(board)
}

func TestOwnKernel(t *testing.T) {
	want := lifeBoard()
	if strings.Count(want, "#") < 20 {
		t.Fatalf("too little lives for a test:\n%s", want)
	}
	cudatest.Device(t) // leaves its choice in the environment
	program := build(t, "ownkernel")
	for _, device := range []string{"cpu", "cuda"} {
		t.Setenv("HALOGO_DEVICE", device)
		for _, cmd := range []*exec.Cmd{exec.Command(program), mpirun.All(t)[0].Command(t, 2*time.Minute, 4, program)} {
			if got := output(t, cmd); got != want {
				t.Errorf("on %s, %v printed\n%swant\n%s", device, cmd, got, want)
			}
		}
	}
}

func TestOwnKernelCompilesWithRealNVRTC(t *testing.T) {
	needCheckout(t)
	_, text, _ := strings.Cut(string(must.Get(os.ReadFile("ownkernel/main.go"))), "const lifeCUDA = `")
	text, _, _ = strings.Cut(text, "`")
	for _, toolkit := range testenv.Toolkits(t) {
		testenv.UseNVRTC(t, toolkit)
		binary := must.Get(nvrtc.Compile(nvrtc.Program{
			Source: text, Kernels: []string{"life"},
			Headers: map[string]string{"field.h": source.Kernel("field.h")}, Options: []string{"-DHALOGO_AXES=2", "-DHALOGO_VALUE=float"},
		}, "sm_90"))
		if n := len(binary.Signatures["life"]); n != 5 {
			t.Errorf("%s: the kernel has %d parameters", toolkit, n)
		}
	}
}
