package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/halogo/halogo/cmd/halogo/internal/measure"
	"github.com/halogo/halogo/cuda/cudatest"
	"github.com/halogo/halogo/internal/native/hdf5"
	"github.com/halogo/halogo/internal/testing/mpirun"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/sim"
	"github.com/halogo/halogo/internal/testing/testenv"
)

// asCommand makes the test binary be the command, so that tests need no Go to build it.
const asCommand = "HALOGO_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		measure.Hurry() // or the copy rate would take longer than a test's whole shot
		main()
		return
	}
	os.Exit(m.Run())
}

// setup is one way to run the command.
type setup struct {
	name     string
	device   string
	ranks    int // 0 for no launcher
	launcher mpirun.Launcher
	env      []string
}

var onCPU = setup{name: "cpu", device: "cpu"}

// onGPU has the real GPU, or else the simulator.
func onGPU(t *testing.T) setup {
	cudatest.Device(t) // leaves its choice in the environment
	return setup{name: "gpu", device: "cuda"}
}

func onSimulator(env ...string) setup {
	return setup{name: "simulator", device: "cuda", env: append(must.Get(sim.Env()), env...)}
}

func (s setup) on(l mpirun.Launcher, ranks int) setup {
	s.launcher, s.ranks = l, ranks
	return s
}

type outcome struct {
	dir, stdout, stderr string
	code                int
}

// run runs the command line in an empty folder.
func (s setup) run(t *testing.T, line string) outcome {
	t.Helper()
	program := os.Getenv("HALOGO_TEST_HALOGO")
	if program == "" {
		program = must.Get(os.Executable())
	}
	args := strings.Fields(line)
	if s.device != "" {
		args = append(args, "--device", s.device)
	}
	cmd := exec.CommandContext(t.Context(), program, args...)
	if s.ranks > 0 {
		cmd = s.launcher.Command(t, 3*time.Minute, s.ranks, append([]string{program}, args...)...)
	}
	var stdout, stderr bytes.Buffer
	cmd.Dir, cmd.Stdout, cmd.Stderr = t.TempDir(), &stdout, &stderr
	cmd.Env = append(append(cmd.Environ(), asCommand+"=1"), s.env...)
	var exit *exec.ExitError
	if err := cmd.Run(); err != nil && !errors.As(err, &exit) {
		t.Fatal(err)
	}
	return outcome{cmd.Dir, stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func (s setup) succeed(t *testing.T, line string) outcome {
	t.Helper()
	o := s.run(t, line)
	if o.code != 0 {
		t.Fatalf("halogo %s: exit %d\n%s%s", line, o.code, o.stdout, o.stderr)
	}
	return o
}

// decode demands that standard output is one JSON object.
func (o outcome) decode(t *testing.T, into any) {
	t.Helper()
	if err := json.Unmarshal([]byte(o.stdout), into); err != nil {
		t.Fatalf("%v in %q", err, o.stdout)
	}
}

func (o outcome) shot() string { return filepath.Join(o.dir, "shot.h5") }

func needHDF5(t *testing.T) {
	t.Helper()
	if _, _, err := hdf5.Library(); err != nil {
		testenv.Missing(t, testenv.HDF5, err)
	}
}

type array struct {
	shape  []int
	values []float64
}

func newArray(shape []int, value func(n int) float64) array {
	n := 1
	for _, extent := range shape {
		n *= extent
	}
	a := array{shape, make([]float64, n)}
	for n := range a.values {
		a.values[n] = value(n)
	}
	return a
}

func readArray(t *testing.T, path, name string) array {
	t.Helper()
	f := must.Get(hdf5.Open(path))
	d := must.Get(f.Dataset(name))
	a := newArray(d.Shape(), func(int) float64 { return 0 })
	must.OK(t, hdf5.Read(d, make([]int, len(a.shape)), a.shape, a.values), f.Close())
	return a
}

// writeModel stores the array under each name, with a spacing attribute unless that is nil.
func writeModel(t *testing.T, a array, spacing any, names ...string) string {
	t.Helper()
	needHDF5(t)
	path := filepath.Join(t.TempDir(), "model.h5")
	f := must.Get(hdf5.Create(path))
	for _, name := range names {
		d := must.Get(hdf5.CreateDataset[float64](f, name, a.shape))
		must.OK(t, hdf5.Write(d, make([]int, len(a.shape)), a.shape, a.values))
		if spacing != nil {
			must.OK(t, d.SetAttr("spacing", spacing))
		}
	}
	must.OK(t, f.Close())
	return path
}

// within fails unless the arrays agree to a tolerance relative to the peak of want, which must not be zero.
func within(t *testing.T, what string, got, want []float64, tolerance float64) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("%s has %d values, want %d", what, len(got), len(want))
	}
	peak, worst := 0.0, 0.0
	for i := range want {
		peak, worst = max(peak, math.Abs(want[i])), max(worst, math.Abs(got[i]-want[i]))
	}
	if t.Logf("%s differs by %.2g of its peak", what, worst/peak); !(worst/peak <= tolerance) {
		t.Errorf("%s is off by more than %g", what, tolerance)
	}
}

func shotsAgree(t *testing.T, got, want outcome, tolerance float64) {
	t.Helper()
	for _, name := range []string{"receivers", "u"} {
		within(t, name, readArray(t, got.shot(), name).values, readArray(t, want.shot(), name).values, tolerance)
	}
}

func sameBits(t *testing.T, got, want outcome) {
	t.Helper()
	if !bytes.Equal(must.Get(os.ReadFile(got.shot())), must.Get(os.ReadFile(want.shot()))) {
		shotsAgree(t, got, want, 0)
		t.Error("the files differ")
	}
}
