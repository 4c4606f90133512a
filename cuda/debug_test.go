package cuda_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/cudatest"
	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/internal/native/nvtx"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testenv"
)

// A fault is final for its process, so each case has its own. Leave this test out under compute-sanitizer.
func TestFaultNamesItsKernels(t *testing.T) {
	for _, synchronous := range []string{"0", "1", "call"} {
		t.Run("sync="+synchronous, func(t *testing.T) {
			if !testenv.Isolated(t, "HALOGO_CUDA_SYNC="+synchronous) {
				return
			}
			r := rig{t, must.Get(newRig(t).s.Device().NewStream())}
			x, y := r.buffer(), r.buffer()
			wild := compile(t, "wild", `extern "C" __global__ void wild(double* x) { x[-100000000000] = 1; }`)
			r.add(y, x, 0)
			must.OK(t, r.s.Sync())
			r.s.Device().SetSynchronous(synchronous == "call") // which cannot overrule the variable
			r.fill(x, 1, slow)
			err := wild.Launch(r.s, cuda.Over(1), cuda.Out(x))
			want := "the kernel that may have caused it: wild"
			if synchronous == "0" {
				must.OK(t, err)
				err, want = r.s.Sync(), "may have caused it: fill, wild (HALOGO_CUDA_SYNC=1"
			}
			must.Be(t, err, cuda.ErrFault)
			must.Say(t, err, want)
			must.Say(t, x.Zero(r.s), want)
			if !t.Failed() {
				fmt.Println("--- PASS: " + t.Name()) // and leave before the cleanups meet the dead device
				os.Exit(0)
			}
		})
	}
}

func TestLaunchAllocatesNothing(t *testing.T) {
	r := newRig(t)
	k := compile(t, "k", `struct S { int a[3]; }; __global__ void k(double*, const double*, const double*, int, double, S) {}`)
	x, y, z := r.buffer(), r.buffer(), r.buffer()
	shape, count := cuda.Shape{Grid: cuda.Dim{X: 1}, Block: cuda.Dim{X: 1}}, 1000
	allocations := testing.AllocsPerRun(100, func() {
		count++
		if k.Launch(r.s, shape, cuda.Out(x), cuda.In(y), cuda.In(z), count, float64(count), [3]int32{int32(count)}) != nil {
			t.Error("the launch failed")
		}
	})
	if allocations != 0 {
		t.Errorf("a launch allocates %v times", allocations)
	}
}

// recorder is a test whose failures and cleanups are watched.
type recorder struct {
	testing.TB
	cleanup func()
	failure string
}

func (r *recorder) Cleanup(f func())                  { r.cleanup = f }
func (r *recorder) Errorf(format string, args ...any) { r.failure += fmt.Sprintf(format, args...) }

func TestLeakCheckSaysWhatAndWhere(t *testing.T) {
	r := newRig(t)
	older := r.buffer()
	watched := &recorder{TB: t}
	cudatest.NoLeaks(watched)
	must.OK(t, must.Get(cuda.Alloc[int8](r.s, 5)).Close(), older.Close())
	closing(t, must.Get(cuda.Alloc[float32](r.s, 7)))
	closing(t, must.Get(r.s.Record()))
	watched.cleanup()
	if lines := strings.Split(watched.failure, "\n"); len(lines) != 3 || !strings.Contains(lines[1], "device buffer of 7 float32") ||
		!strings.Contains(lines[2], "an event") || strings.Count(watched.failure, "debug_test.go") != 2 {
		t.Errorf("the check says %q", watched.failure)
	}
}

func TestRangesReachTheProfiler(t *testing.T) {
	if testenv.IsChild(t) {
		outer, inner := cuda.Range("outer"), cuda.Range("inner")
		outer()
		inner()
		inner()
		return
	}
	library := filepath.Join(t.TempDir(), "nvtx.so")
	cc := exec.Command("cc", "-shared", "-fPIC", "-x", "c", "-", "-o", library)
	cc.Stdin = strings.NewReader(`#include <stdio.h>
		long nvtxRangeStartA(const char *name) { static long id; fprintf(stderr, "<%s>", name); return ++id; }
		void nvtxRangeEnd(long id) { fprintf(stderr, "</%ld>", id); }`)
	must.OK(t, cc.Run())
	for _, c := range []struct{ profiler, library, want string }{
		{"on", library, "<outer><inner></1></2>-"}, {"", library, "Profiler\n-"}, {"on", "/absent.so", "lack its ranges"},
	} {
		out := must.Get(testenv.Child(t, "NVTX_INJECTION64_PATH="+c.profiler, nvtx.Env+"="+c.library).CombinedOutput())
		must.Say(t, fmt.Errorf("%s", out), c.want)
	}
}

func TestTestProcessesSpreadOverGPUs(t *testing.T) {
	if testenv.IsChild(t) {
		fmt.Printf("[device %d]", cudatest.Device(t).Properties().Index)
		if depth := os.Getenv("DEPTH"); len(depth) < 3 { // the next runs while this one lives
			fmt.Printf("%s", must.Get(testenv.Child(t, "DEPTH=x"+depth).Output()))
		}
		return
	}
	out := string(must.Get(testenv.Child(t, simulatorEnv("HALOGO_SIM_DEVICES=3", "TMPDIR="+t.TempDir())...).Output()))
	if strings.Count(out, "[device 0]") != 2 || !strings.Contains(out, "[device 1]") || !strings.Contains(out, "[device 2]") {
		t.Errorf("four processes on three devices:\n%s", out)
	}
}

// BenchmarkLaunch is for profiling a launch's own cost; halogo bench launch compares it with C.
func BenchmarkLaunch(b *testing.B) {
	s := must.Get(cudatest.RealDevice(b).NewStream())
	m := must.Get(s.Device().Compile(nvrtc.Program{Source: "__global__ void k(float*, const float*, const float*) {}", Kernels: []string{"k"}}))
	k, shape := must.Get(m.Kernel("k")), cuda.Shape{Grid: cuda.Dim{X: 1}, Block: cuda.Dim{X: 32}}
	x, y, z := must.Get(cuda.Alloc[float32](s, 1)), must.Get(cuda.Alloc[float32](s, 1)), must.Get(cuda.Alloc[float32](s, 1))
	for b.Loop() {
		if err := k.Launch(s, shape, cuda.Out(x), cuda.In(y), cuda.In(z)); err != nil {
			b.Fatal(err)
		}
	}
	must.OK(b, x.Close(), y.Close(), z.Close(), m.Close(), s.Close())
}
