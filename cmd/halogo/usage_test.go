package main

import (
	"fmt"
	"image/png"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/halogo/halogo/internal/native/hdf5"
	"github.com/halogo/halogo/internal/testing/mpirun"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/sim"
)

func uniform(shape ...int) array { return newArray(shape, func(int) float64 { return 2000 }) }

func TestDefaultsAndOutput(t *testing.T) {
	model := writeModel(t, uniform(11, 7, 9), []float64{10, 20, 10}, "group/a:b")
	o := onCPU.succeed(t, "wave --order 2 --damping 3 --png shot.png --model "+model)
	dt := 0.9 * 2 / (2000 * math.Sqrt(4/100.0+4/400.0+4/100.0))
	steps := int(math.Ceil((0.2 + 2*80/2000.0) / dt))
	want := map[string]any{
		"model": model + ":group/a:b", "spacing": []float64{10, 20, 10}, "order": []float64{2}, "dt": []float64{dt},
		"steps": []float64{float64(steps)}, "freq": []float64{10}, "source": []float64{50, 60, 20}, "receiver_depth": []float64{20},
		"damping": []float64{3}, "free_surface": []float64{0}, "precision": []float64{32},
	}
	f, got := must.Get(hdf5.Open(o.shot())), map[string]any{}
	for name := range want {
		got[name] = must.Get(f.Attr(name))
	}
	must.OK(t, f.Close())
	if diff := cmp.Diff(want, got, cmpopts.EquateApprox(1e-15, 0)); diff != "" {
		t.Error(diff)
	}
	if r, u := readArray(t, o.shot(), "receivers"), readArray(t, o.shot(), "u"); !slices.Equal(r.shape, []int{steps, 11, 7}) || !slices.Equal(u.shape, []int{11, 7, 9}) {
		t.Errorf("the shapes are %v and %v", r.shape, u.shape)
	}
	picture := must.Get(os.Open(filepath.Join(o.dir, "shot.png")))
	must.OK(t, must.Err(png.Decode(picture)), picture.Close())
	if !regexp.MustCompile(`CPU, 1 rank: \S+ points/s, \S+% of the copy rate`).MatchString(o.stdout) || len(must.Get(os.ReadDir(o.dir))) != 2 {
		t.Errorf("it printed %q and left %v", o.stdout, must.Get(os.ReadDir(o.dir)))
	}
}

// refused demands one line that holds the phrases, the exit code, and no file.
func refused(t *testing.T, s setup, line string, code int, phrases ...string) {
	t.Helper()
	o := s.run(t, line)
	own := regexp.MustCompile(`(?m)^halogo\S*: .*\n`).FindAllString(o.stderr, -1) // a launcher adds its own lines
	if o.code != code || len(own) != 1 || s.ranks == 0 && (own[0] != o.stderr || o.stdout != "") || len(must.Get(os.ReadDir(o.dir))) > 0 {
		t.Errorf("halogo %s: exit %d, want %d; files %v; output:\n%s%s", line, o.code, code, must.Get(os.ReadDir(o.dir)), o.stdout, o.stderr)
	}
	must.Say(t, fmt.Errorf("%s", o.stderr), phrases...)
}

func TestBadInputGetsOneLineAndNoFile(t *testing.T) {
	good := writeModel(t, uniform(12, 8), 10.0, "vp", "rho")
	spoilt := func(v float64) string {
		a := uniform(12, 8)
		a.values[10*8+3], a.values[11*8] = v, v
		return writeModel(t, a, 10.0, "vp")
	}
	text := filepath.Join(t.TempDir(), "notes.txt")
	must.OK(t, os.WriteFile(text, []byte("1500 1500\n"), 0o644))
	before := must.Get(os.ReadFile(good))
	vp := "wave --model " + good + ":vp "
	everyRank := map[string][]string{
		vp + "--order 2 --dt 0.0036":  {"unstable", "0.00353553"},
		vp + "--source 111,0":         {"outside the model", "110,70"},
		"wave --model " + spoilt(-1):  {"-1 at index (10,3)"},
		"wave --model " + good + ":v": {"rho", "vp"},
		"wave --model " + text:        {"HDF5"},
		"wave --order 7":              {"--order", "even"},
	}
	alone := map[string][]string{
		"":                                    {"name a command"},
		"waves":                               {`unknown command "waves"`, "halogo --help"},
		"wave --model=":                       {"--model", "needs a file"},
		"wave -steps 5":                       {"-steps", "halogo wave --help"},
		"wave --steps":                        {"needs an argument: --steps"},
		"bench heap":                          {"no benchmark"},
		"wave --colour red":                   {"--colour"},
		"wave --source 1 2":                   {"unexpected argument"},
		"wave --steps 0":                      {"positive"},
		"wave --steps 2.5":                    {"whole number"},
		"wave --dt NaN":                       {"finite"},
		"wave --damping -1":                   {"0 or more"},
		"wave --precision 16":                 {"32 or 64"},
		"wave --device tpu":                   {"auto, cpu, cuda or sim"},
		"wave --shape 5":                      {"2 or 3"},
		"wave --spacing 1,2,3":                {"--spacing"},
		"wave --spacing 1e30":                 {"1e12"},
		"wave --spacing 0":                    {"positive"},
		"wave --source 1":                     {"1 coordinate"},
		"wave --source 5,-0.1":                {"outside the model"},
		"wave --receiver-depth 2001":          {"outside the model"},
		"wave --model absent.h5:vp":           {"absent.h5"},
		"wave --model " + good:                {"2 datasets", "rho, vp"},
		"wave --model " + spoilt(0):           {"0 at index (10,3)"},
		"wave --model " + spoilt(math.NaN()):  {"NaN at index (10,3)"},
		"wave --model " + spoilt(math.Inf(1)): {"Inf at index (10,3)"},
		vp + "--shape 5,5":                    {"built-in"},
		vp + "--out " + good:                  {"overwrite the model"},
		vp + "--png ./shot.h5":                {"same file"},
		vp + "--png no/such.png":              {"cannot write no/such.png"},
		vp + "--out .":                        {"ordinary file"},

		"wave --model " + writeModel(t, uniform(5), 10.0, "vp"):    {"2 or 3 axes"},
		"wave --model " + writeModel(t, uniform(5, 5), nil, "vp"):  {"give --spacing"},
		"wave --model " + writeModel(t, uniform(5, 5), -1.0, "vp"): {"spacing attribute"},
	}
	for _, cases := range []map[string][]string{alone, everyRank} {
		for line, phrases := range cases {
			refused(t, setup{env: []string{"HALOGO_DEVICE=cpu"}}, line, 2, phrases...)
		}
	}
	if !slices.Equal(must.Get(os.ReadFile(good)), before) {
		t.Error("the model changed")
	}

	t.Run("ranks", func(t *testing.T) {
		everyRank["wave --shape 2,2 --damping 0"] = []string{"too many ranks"}
		launchers := mpirun.All(t)
		for line, phrases := range everyRank {
			refused(t, onCPU.on(launchers[len(launchers)-1], 3), line, 2, phrases...)
		}
		refused(t, onCPU.on(launchers[0], 3), "wave --model "+spoilt(-1), 2, "index (10,3)")
	})
}

func TestMissingResourcesAreErrorsBeforeAnyWork(t *testing.T) {
	needHDF5(t)
	refused(t, onSimulator(sim.DevicesEnv+"=0"), "wave", 1, "cuda was asked for", "no CUDA GPU")
	for _, s := range []setup{onCPU, onGPU(t)} {
		refused(t, s, "wave --shape 20000,20000,20000", 1, "does not fit", "out of memory")
	}
	refused(t, onCPU, "wave --shape 100000,2 --damping 0 --steps 2000000000", 1, "fewer --steps")
	refused(t, setup{device: "cpu", env: []string{"HALOGO_HDF5_LIB=/absent.so"}}, "wave", 1, "HDF5", "HALOGO_HDF5_LIB")
	refused(t, onCPU, "bench launch", 1, "needs a GPU")
	refused(t, onSimulator(), "bench", 1, "no source of timings")
}

func TestBenchReportsWhatItTimed(t *testing.T) {
	var report struct {
		Device  string
		Copy    float64 `json:"copy_gb_per_s"`
		Results []struct {
			Name, Case string
			Seconds    float64
			Rate       float64 `json:"gb_per_s"`
		}
	}
	onCPU.succeed(t, "bench wave --size 20 --json").decode(t, &report)
	if r := report.Results; report.Device != "CPU" || report.Copy <= 0 || len(r) != 2 || r[0].Name != "wave" || math.Abs(r[0].Rate*r[0].Seconds*1e9-16*8000) > 1e-6 {
		t.Errorf("the report is %+v", report)
	}
}

func TestSummariesSayWhenKernelsAreInterpreted(t *testing.T) {
	needHDF5(t)
	bare := setup{device: "cpu", env: []string{"HALOGO_CC=/absent/cc"}}
	for _, line := range []string{"doctor", "wave --shape 40,40 --steps 5", "poisson --cells 4,4", "bench wave16 --size 8"} {
		with, without := onCPU.succeed(t, line).stdout, bare.succeed(t, line).stdout
		if strings.Contains(with, "interpreted") || !strings.Contains(without, "interpreted") || !strings.Contains(without, "/absent/cc") {
			t.Errorf("%s prints\n%s\nand without a compiler\n%s", line, with, without)
		}
	}
}

func TestPingpongComparesWithC(t *testing.T) {
	refused(t, onCPU, "bench pingpong", 1, "two ranks")
	var report struct {
		Results []struct {
			Case    string
			Seconds float64
			InC     float64 `json:"c_seconds"`
		}
	}
	onCPU.on(mpirun.All(t)[0], 2).succeed(t, "bench pingpong --json").decode(t, &report)
	if r := report.Results; len(r) != 4 || r[0].Case != "8 bytes on the host" || r[3].Seconds <= 0 || r[3].InC <= 0 {
		t.Errorf("the report is %+v", report)
	}
}

func TestDoctor(t *testing.T) {
	t.Run("NothingInstalled", func(t *testing.T) {
		var s setup
		variables := []string{
			"HALOGO_CUDA_LIB", "HALOGO_NVRTC_LIB", "HALOGO_MPI_LIB", "HALOGO_HDF5_LIB", "HALOGO_NVTX_LIB",
			"HALOGO_CUBLAS_LIB", "HALOGO_CUFFT_LIB", "HALOGO_CUSOLVER_LIB", "HALOGO_CUSPARSE_LIB", "HALOGO_NCCL_LIB",
		}
		for _, v := range variables {
			s.env = append(s.env, v+"=/absent.so")
		}
		out := s.succeed(t, "doctor").stdout
		must.Say(t, fmt.Errorf("%s", out), append(variables, "GPUs\n  none", "No job can start")...)
		if n := strings.Count(out, "missing: "); n != len(variables)+2 { // with cuBLASLt and the headers
			t.Errorf("%d libraries are missing in:\n%s", n, out)
		}
	})
	t.Run("NoGPU", func(t *testing.T) {
		s := onSimulator(sim.DevicesEnv + "=0")
		must.Say(t, fmt.Errorf("%s", s.succeed(t, "doctor").stdout), "Libraries", "cuda was asked for")
		s.device = "auto"
		must.Say(t, fmt.Errorf("%s", s.succeed(t, "doctor").stdout), "GPUs\n  none", ", CPU (no CUDA GPU", "staged")
	})
	t.Run("RanksTakeTheirGPUs", func(t *testing.T) {
		var report struct {
			Libraries []struct{ Name, Path, Version string }
			GPUs      []struct{ UUID string }
			Ranks     []struct{ Host, Device string }
			Transport string
			Reason    string `json:"transport_reason"`
		}
		onSimulator(sim.DevicesEnv+"=2").on(mpirun.All(t)[0], 3).succeed(t, "doctor --json").decode(t, &report)
		if len(report.GPUs) != 2 || len(report.Ranks) != 3 || report.Transport != "standard" || report.Reason == "" {
			t.Fatalf("the report is %+v", report)
		}
		for rank, r := range report.Ranks {
			if !strings.Contains(r.Device, report.GPUs[rank%2].UUID) || r.Host != must.Get(os.Hostname()) {
				t.Errorf("rank %d: %+v", rank, r)
			}
		}
		for _, i := range []int{0, 1, 3} { // the driver, NVRTC and MPI
			l := report.Libraries[i]
			if _, err := os.Stat(l.Path); err != nil || l.Version == "" {
				t.Errorf("%+v: %v", l, err)
			}
		}
	})
}
