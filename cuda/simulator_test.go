package cuda_test

import (
	"os"
	"runtime/debug"
	"testing"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/cudatest"
	"github.com/halogo/halogo/internal/cu"
	"github.com/halogo/halogo/internal/dl"
	"github.com/halogo/halogo/internal/must"
	"github.com/halogo/halogo/internal/sim"
	"github.com/halogo/halogo/internal/track"
)

// A fault is final for its process, so each case has its own.
func TestSimulatorCatchesFaultyKernels(t *testing.T) {
	for name, c := range map[string]struct{ body, want string }{
		"WriteToInput":  {"in[3] = 1;", "declared read-only"},
		"WritePastEnd":  {"out[1000] = 1;", "outside an allocation"},
		"WriteBefore":   {"out[-1] = 1;", "outside an allocation"},
		"MixedBarriers": {"if (threadIdx.x == 0) __syncthreads(); else __syncwarp();", "deadlocked"},
	} {
		t.Run(name, func(t *testing.T) {
			if !onOwnSimulator(t) {
				return
			}
			r := rig{t, must.Get(cudatest.Device(t).NewStream())}
			k := compile(t, "faulty", `extern "C" __global__ void faulty(double* out, double* in) { `+c.body+` }`)
			must.OK(t, k.Launch(r.s, cuda.Over(1), cuda.Out(r.buffer()), cuda.In(r.buffer())))
			must.Say(t, r.s.Sync(), "faulty", c.want)
		})
	}
}

func TestSimulatorIsHostile(t *testing.T) {
	if !onOwnSimulator(t) {
		return
	}
	r := newRig(t)
	x, p := r.buffer(), r.pinned()
	read := func(v track.View) (value float64, fault any) {
		defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
		defer func() { fault = recover() }()
		return *(*float64)(dl.Pointer(v.Address())), nil
	}
	if _, fault := read(track.Reveal(x)); fault == nil {
		t.Error("the host can read device memory")
	}

	r.fill(p, 1, 0)
	other := newRig(t)
	other.holds(other.buffer(), 0)
	if early, _ := read(track.Reveal(p)); early != 0 {
		t.Error("work ran that nothing had waited for")
	}

	d := track.DeviceOf(r.s.Device())
	raw := must.Get(d.Allocate(track.PinnedMemory, 8))
	if fresh, _ := read(track.View{Span: raw.Whole()}); fresh == 0 || fresh < 0 || fresh > 0 {
		t.Errorf("fresh memory holds %v, not NaN", fresh)
	}
	must.OK(t, raw.Free())
	var free, total uint64
	must.Say(t, d.Lib.Check("cuMemGetInfo", d.Lib.MemGetInfo(d.Lib.Context(0), &free, &total)), "no context")
}

func TestStartWithoutGPUCanBeTriedAgain(t *testing.T) {
	if !onOwnSimulator(t, sim.DevicesEnv+"=0") {
		return
	}
	simulator := os.Getenv(cu.Env)
	must.Be(t, must.Err(cuda.Open(0)), cuda.ErrNoGPU)
	t.Setenv(cu.Env, "/absent.so")
	must.Say(t, must.Err(cuda.Devices()), "/absent.so", cu.Env)

	t.Setenv(cu.Env, simulator)
	t.Setenv(sim.DevicesEnv, "2")
	if all := must.Get(cuda.Devices()); len(all) != 2 || all[0].UUID == all[1].UUID || must.Get(cuda.Open(1)).Properties() != all[1] {
		t.Errorf("the devices are %+v", all)
	}
	must.Say(t, must.Err(cuda.Open(2)), "no device 2")
}
