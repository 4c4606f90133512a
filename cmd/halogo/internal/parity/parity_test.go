package parity

import (
	"encoding/json"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/halogo/halogo/csrc"
	"github.com/halogo/halogo/internal/source"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/simfft"
	"github.com/halogo/halogo/internal/testing/simsolver"
	"github.com/halogo/halogo/internal/testing/testenv"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil"
)

var (
	comment = regexp.MustCompile(`(?s)//[^\n]*|/\*.*?\*/`)
	global  = regexp.MustCompile(`__global__\s+void\s+(?:__launch_bounds__\((?:[^()]|\([^()]*\))*\)\s*)?(\w+|\{\{\.Name\}\})\s*\(`)
)

// generated matches where the library names a kernel that the compiler makes.
var generated = regexp.MustCompile(`(?:[Dd]efine\w*\(|newKernel\(|compile\(p, |Kernel\{Name: )"(\w+)"`)

func generatedKernels(t *testing.T) (names []string) {
	if testenv.Root() == "" {
		testenv.Missing(t, testenv.Headers, "the names of generated kernels are in the checkout")
	}
	must.OK(t, filepath.WalkDir(filepath.Join(testenv.Root(), "stencil"), func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
			for _, match := range generated.FindAllSubmatch(must.Get(os.ReadFile(path)), -1) {
				names = append(names, string(match[1]))
			}
		}
		return err
	}))
	return names
}

func TestEveryKernelHasACase(t *testing.T) {
	kernels := generatedKernels(t)
	for _, file := range must.Get(fs.ReadDir(csrc.Files, "kernels")) {
		text := comment.ReplaceAllString(source.Kernel(file.Name()), "")
		found := global.FindAllStringSubmatch(text, -1)
		if n := strings.Count(text, "__global__"); n != len(found) {
			t.Errorf("%s has %d kernels, and this test can read the names of %d", file.Name(), n, len(found))
		}
		for _, match := range found {
			if file.Name() != "signature.h" { // whose probe is never launched
				kernels = append(kernels, match[1])
			}
		}
	}
	covered := kernelsOf(allChecks())
	for i, name := range kernels {
		if !slices.Contains(covered, name) {
			t.Errorf("the kernel %s has no parity case", name)
		}
		if slices.Contains(kernels[:i], name) {
			t.Errorf("two kernels are named %s, so one case would pass for both", name)
		}
	}
	for _, name := range covered {
		if !slices.Contains(kernels, name) {
			t.Errorf("a case names %s, which is no kernel", name)
		}
	}
}

func TestFaultsFail(t *testing.T) {
	// spoilt launches vector_copy, and changes what the GPU keeps.
	spoilt := func(kernel string, limit float64, spoil func([]complex128) []complex128) check {
		return newCheck[complex128](kernel, limit, func(t *trial) {
			g := t.grid([]int{5})
			y := field[complex128](t, g)
			do(stencil.Copy(y, field[complex128](t, g)))
			values := []complex128{1, 0.5, 0.25}
			if t.job.Device != nil {
				values = spoil(values)
			}
			keep(t, values...)
			keep(t, 1e9) // must not hide the other result's error
		})
	}
	add := func(x float64) func([]complex128) []complex128 {
		return func(v []complex128) []complex128 { v[1] += complex(0, x); return v }
	}
	good := spoilt("vector_copy", pointwise, add(3*0x1p-52))
	for name, c := range map[string]struct {
		check
		says string
	}{
		"within the limit": {good, ""},
		"wrong value":      {spoilt("vector_copy", pointwise, add(5*0x1p-52)), "failed: too large"},
		"not equal":        {spoilt("vector_copy", equal, add(0x1p-60)), "failed: too large"},
		"NaN":              {spoilt("vector_copy", pointwise, add(math.NaN())), "failed: NaN"},
		"missing value":    {spoilt("vector_copy", pointwise, func(v []complex128) []complex128 { return v[:2] }), "missing values"},
		"not launched":     {spoilt("vector_axpy", pointwise, add(0)), "failed: not launched"},
	} {
		t.Run(name, func(t *testing.T) {
			r := must.Get(run(testjob.GPU(t), []check{good, c.check, good}, lacks{}))
			if err := r.failure(); (err != nil) != (c.says != "") || !strings.Contains(r.String(), c.says) {
				t.Errorf("want %q; got the error %v and\n%s", c.says, err, r)
			}
			must.Get(json.Marshal(r)) // which refuses a NaN
		})
	}
}

// On the simulator the command skips these cases, but here cuFFT has a stand-in.
func TestKernelsAroundCuFFT(t *testing.T) {
	job := testjob.GPU(t)
	if job.Device.Properties().Simulated {
		simfft.Use(t)
	}
	r := must.Get(run(job, spectralChecks(), lacks{fft: must.Get(whyNoFFT(job))}))
	if len(r.with(passed)) != 3 {
		t.Error(r)
	}
}

// Likewise for cuSOLVER.
func TestTheKernelsAroundCuSOLVERAgreeWithGonum(t *testing.T) {
	job := testjob.GPU(t)
	if job.Device.Properties().Simulated {
		simsolver.Use(t)
	}
	must.OK(t, must.Get(run(job, []check{denseCheck[float32](), denseCheck[float64]()}, lacks{})).failure())
}

// Without cuBLAS the command skips these cases whole, so nothing else runs their host halves.
func TestBLASReferencesAreFiniteAndNotZero(t *testing.T) {
	job := testjob.CPU(t)
	for _, c := range allChecks() {
		if c.inBLAS {
			want := must.Get(try(job, c.run))
			if worst := must.Get(largestError(job.World, want, want)); worst != 0 {
				t.Errorf("%v in %s: the reference differs from itself by %v", c.kernels, c.element, worst)
			}
		}
	}
}
