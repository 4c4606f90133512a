package cuda_test

import (
	"encoding/binary"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/cudatest"
	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testenv"
)

// loadedFillWorks takes an image of the common source, for which halogo knows only sizes.
func loadedFillWorks(r rig, image []byte) {
	m := closing(r.T, must.Get(r.s.Device().Load(image)))
	k, x := must.Get(m.Kernel("fill")), r.buffer()
	must.OK(r, k.Launch(r.s, cuda.Over(n), cuda.Out(x), int32(n), 2.5, 0))
	r.holds(x, 2.5)
	must.Say(r, k.Launch(r.s, cuda.Over(n), cuda.Out(x), n, 2.5, 0), "argument 2", "4 bytes", "exact type")
	must.Say(r, k.Launch(r.s, cuda.Over(n), cuda.Out(x), cuda.In(x), 2.5, 0), "argument 2", "4 bytes")
	must.Say(r, k.Launch(r.s, cuda.Over(n), cuda.Out(x)), "4 arguments, not 1")
	must.Say(r, must.Err(m.Kernel("absent")), "absent")
}

func TestLoadCubin(t *testing.T) {
	r := newRig(t)
	d := r.s.Device()
	cubin := must.Get(nvrtc.Compile(nvrtc.Program{Source: source, Kernels: []string{"fill"}}, d.Properties().Arch)).Cubin
	loadedFillWorks(r, cubin)
	fatbin := binary.LittleEndian.AppendUint64([]byte{0x50, 0xed, 0x55, 0xba, 1, 0, 16, 0}, 1<<20)
	for _, image := range [][]byte{cubin[:len(cubin)/2], cubin[:10], fatbin} {
		must.Say(t, must.Err(d.Load(image)), "truncated")
	}
	must.Say(t, must.Err(d.Load(nil)), "empty")
}

func TestLoadWhatNVCCMakes(t *testing.T) {
	d := cudatest.RealDevice(t)
	nvcc, err := exec.LookPath("nvcc")
	if err != nil {
		testenv.Missing(t, testenv.Conda, err)
	}
	r, dir := newRig(t), t.TempDir()
	must.OK(t, os.WriteFile(filepath.Join(dir, "k.cu"), []byte(source), 0o644))
	for _, kind := range []string{"ptx", "cubin", "fatbin"} {
		cmd := exec.Command(nvcc, "-"+kind, "-arch="+d.Properties().Arch, "k.cu", "-o", kind)
		cmd.Dir = dir
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		loadedFillWorks(r, must.Get(os.ReadFile(filepath.Join(dir, kind))))
	}
	broken := strings.Replace(string(must.Get(os.ReadFile(filepath.Join(dir, "ptx")))), "ret;", "misspelt;", 1)
	must.Say(t, must.Err(d.Load([]byte(broken))), "misspelt")
}

func TestVariablesAreOrderedAgainstLaunches(t *testing.T) {
	a, b := newRig(t), newRig(t)
	m := must.Get(a.s.Device().Compile(nvrtc.Program{
		Source: `
			__constant__ double weights[2];
			namespace app { __device__ double total; }
			__global__ void weigh(double* x, long long cycles) {
				double before = app::total;
				for (long long start = clock64(); clock64() - start < cycles;) {}
				x[0] = weights[0] + weights[1];
				app::total = before + x[0];
			}`,
		Kernels: []string{"weigh"}, Variables: []string{"app::total"},
	}))
	one, out := cuda.Shape{Grid: cuda.Dim{X: 1}, Block: cuda.Dim{X: 1}}, []*cuda.Buffer[float64]{a.buffer(), a.buffer()}
	var graphs []*cuda.Graph // captured before Global is called
	for i, cycles := range []int{slow, 0} {
		graphs = append(graphs, a.capture(func(s *cuda.Stream) error {
			return must.Get(m.Kernel("weigh")).Launch(s, one, cuda.Out(out[i]), cycles)
		}))
	}
	weights, total := must.Get(cuda.Constant[float64](m, "weights")), must.Get(cuda.Global[float64](m, "app::total"))
	weigh := func(r rig, cycles int) *cuda.Buffer[float64] {
		x := must.Get(r.buffer().Slice(0, 1))
		must.OK(t, must.Get(m.Kernel("weigh")).Launch(r.s, cuda.Shape{Grid: cuda.Dim{X: 1}, Block: cuda.Dim{X: 1}}, cuda.Out(x), cycles))
		return x
	}
	must.OK(t, weights.Upload(b.s, []float64{1, 2}))
	early := weigh(a, slow)
	must.OK(t, weights.Upload(b.s, []float64{10, 20}))
	weigh(a, slow)
	weigh(b, 0)
	newRig(t).holds(total, 63)
	a.holds(early, 3)
	traces(t, []rig{a, b}, func() { must.OK(t, graphs[0].Launch(a.s), graphs[1].Launch(b.s)) }, "a: replay", "b: wait for a", "b: replay")
	a.holds(total, 123)
	must.OK(t, total.Zero(a.s))
	b.holds(total, 0)

	must.Say(t, must.Err(cuda.Constant[float64](m, "absent")), "absent")
	must.Say(t, must.Err(cuda.Constant[[3]float64](m, "weights")), "16 bytes")
	must.Say(t, weights.Close(), "parent")
	must.OK(t, m.Close())
	must.Be(t, weights.Zero(a.s), cuda.ErrClosed)
	must.Be(t, must.Err(m.Kernel("weigh")), cuda.ErrClosed)
}

func TestHeadersIncludePathsAndOptions(t *testing.T) {
	r, dir := newRig(t), t.TempDir()
	must.OK(t, os.WriteFile(filepath.Join(dir, "disk.h"), []byte("#define DISK 100\n"), 0o644))
	m := closing(t, must.Get(r.s.Device().Compile(nvrtc.Program{
		Source:  "#include <disk.h>\n#include \"lib/given.h\"\ntemplate <int N> __global__ void k(double* x) { *x = DISK + GIVEN + code + N; }",
		Kernels: []string{"k<1000>", "k<2000>"}, Headers: map[string]string{"lib/given.h": "#define GIVEN 20"}, Options: []string{"-I" + dir, "-Dcode=3"},
	})))
	x := must.Get(r.buffer().Slice(0, 1))
	for name, want := range map[string]float64{"k<1000>": 1123, "k<2000>": 2123} {
		must.OK(t, must.Get(m.Kernel(name)).Launch(r.s, cuda.Shape{Grid: cuda.Dim{X: 1}, Block: cuda.Dim{X: 1}}, cuda.Out(x)))
		r.holds(x, want)
	}
}

func TestLargeSharedMemoryAndOccupancy(t *testing.T) {
	r := newRig(t)
	k := compile(t, "last<double>", `template <class T> __global__ void last(T* x, int n, int count) {
		extern __shared__ __align__(16) T tile[];
		for (int j = threadIdx.x; j < count; j += blockDim.x) tile[j] = j;
		__syncthreads();
		for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) x[i] = tile[count - 1];
	}`)
	p := r.s.Device().Properties()
	for _, bytes := range []int{800, 64 << 10, p.SharedBytes} {
		full, over := must.Get(k.Saturate(bytes)), must.Get(k.Over(n, bytes))
		if threads := over.Grid.X * over.Block.X; full.Grid.X < p.Multiprocessors || threads < n || threads >= n+over.Block.X {
			t.Errorf("the shapes are %+v and %+v", full, over)
		}
		for _, shape := range []cuda.Shape{full, over} {
			x := r.buffer()
			must.OK(t, k.Launch(r.s, shape, cuda.Out(x), n, bytes/8))
			r.holds(x, float64(bytes/8-1))
		}
	}
	shape := cuda.Over(n)
	shape.SharedBytes = p.SharedBytes + 1
	must.Say(t, k.Launch(r.s, shape, cuda.Out(r.buffer()), n, 1), "shared memory")
}

func TestDeviceDescribesItself(t *testing.T) {
	d := cudatest.Device(t)
	const warpSize = 10 // CU_DEVICE_ATTRIBUTE_WARP_SIZE
	p, free := d.Properties(), must.Get(d.FreeBytes())
	if must.Get(d.Attribute(warpSize)) != 32 || p.Name == "" || len(p.UUID) != 40 || free <= 0 || free > p.MemoryBytes || p.SharedBytes < 48<<10 || p.CacheBytes <= 0 ||
		!slices.Contains(must.Get(cuda.Devices()), p) {
		t.Errorf("the device is %+v, with %d bytes free", p, free)
	}
	must.Say(t, must.Err(d.Attribute(-1)), "cuDeviceGetAttribute")
}
