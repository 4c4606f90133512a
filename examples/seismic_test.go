package examples

import (
	"bytes"
	"fmt"
	"image/color"
	"image/png"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/halogo/halogo/cuda/cudatest"
	"github.com/halogo/halogo/internal/testing/mpirun"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/stencil/segy"
)

// onCPUAndRealGPU leaves the simulator out, which is too slow for thousands of steps.
func onCPUAndRealGPU(t *testing.T, test func(*testing.T)) {
	for _, device := range []string{"cpu", "cuda"} {
		t.Run(device, func(t *testing.T) {
			if device == "cuda" {
				cudatest.RealDevice(t)
			}
			t.Setenv("HALOGO_DEVICE", device)
			test(t)
		})
	}
}

func TestElasticKeepsItsEnergyAndThePWaveItsSpeed(t *testing.T) {
	program := build(t, "elastic")
	onCPUAndRealGPU(t, func(t *testing.T) {
		got := output(t, exec.Command(program))
		var energy [4]float64
		var near, far float64
		_, err := fmt.Sscanf(got, `at 0.1 s the energy is %g J/m
at 0.2 s the energy is %g J/m
at 0.3 s the energy is %g J/m
at 0.4 s the energy is %g J/m
the P wave passes 300 m at %g s and 600 m at %g s
`, &energy[0], &energy[1], &energy[2], &energy[3], &near, &far)
		if err != nil {
			t.Fatalf("%v in\n%s", err, got)
		}
		// The source is silent by 0.3 s. By 0.4 s the wave has struck the walls, which turn part of it into shear.
		if !(math.Abs(energy[3]/energy[2]-1) < 1e-10) {
			t.Errorf("the energy goes from %v to %v", energy[2], energy[3])
		}
		if want := 300.0 / 3000; !(math.Abs(far-near-want) < 1.5e-3) {
			t.Errorf("the P wave takes %.3f s for 300 m, want %.3f s to a step", far-near, want)
		}
		if three := output(t, mpirun.All(t)[0].Command(t, time.Minute, 3, program)); three != got {
			t.Errorf("three ranks print\n%sand one prints\n%s", three, got)
		}
	})
}

func TestMigrationFindsTheInterfaces(t *testing.T) {
	program := build(t, "rtm")
	onCPUAndRealGPU(t, func(t *testing.T) {
		one, three := filepath.Join(t.TempDir(), "1.png"), filepath.Join(t.TempDir(), "3.png")
		output(t, exec.Command(program, "--shots", "2", "--out", one))
		encoded := must.Get(os.ReadFile(one))
		picture := must.Get(png.Decode(bytes.NewReader(encoded)))

		// The image is the picture's lower half. Its mean along x is positive where the speed rises with depth.
		nx, nz := picture.Bounds().Dx(), picture.Bounds().Dy()/2
		rows := make([]float64, nz)
		for k := range rows {
			for i := range nx {
				rows[k] += (float64(color.GrayModel.Convert(picture.At(i, nz+k)).(color.Gray).Y) - 127.5) / float64(nx)
			}
		}
		t.Logf("the rows' means are %.0f", rows)
		interfaces := map[float64]bool{17.5: true, 35.5: false, 53.5: true} // whether the speed rises
		for range len(interfaces) {
			peak := 0
			for k := range rows {
				if math.Abs(rows[k]) > math.Abs(rows[peak]) {
					peak = k
				}
			}
			found := false
			for depth, rises := range interfaces {
				found = found || math.Abs(float64(peak)-depth) < 1 && rises == (rows[peak] > 0)
			}
			if !found {
				t.Errorf("a reflector of strength %.0f lies in row %d, want those of %v", rows[peak], peak, interfaces)
			}
			clear(rows[max(peak-6, 0):min(peak+7, nz)]) // with its side lobes
		}

		output(t, mpirun.All(t)[0].Command(t, 2*time.Minute, 3, program, "--shots", "2", "--out", three))
		if !bytes.Equal(must.Get(os.ReadFile(three)), encoded) {
			t.Error("three ranks draw another picture than one")
		}
	})
}

func TestMigrationReadsSEGY(t *testing.T) {
	t.Setenv("HALOGO_DEVICE", "cpu")
	model, out := filepath.Join(t.TempDir(), "vp.sgy"), filepath.Join(t.TempDir(), "rtm.png")
	info := segy.Info{Traces: 3, Samples: 2, Interval: 1000}
	w := must.Get(segy.Create[float32](model, info, func(int) segy.Header { return segy.Header{} }))
	must.OK(t, w.Write(info.Bounds(), []float32{2000, 2000, 2000, 2000, 3000, 2000}), w.Commit())
	output(t, exec.Command(build(t, "rtm"), "--model", model, "--shots", "1", "--duration", "0.01", "--out", out))
	picture := must.Get(png.Decode(bytes.NewReader(must.Get(os.ReadFile(out)))))
	for n := range 6 {
		if i, k := n/2, n%2; (picture.At(i, k) != picture.At(0, 0)) != (i == 2 && k == 0) {
			t.Errorf("the colour is %v at %d, %d; only the top of the last trace is fast", picture.At(i, k), i, k)
		}
	}
}

func TestInversionFitsTheDataAndNearsTheModel(t *testing.T) {
	program := build(t, "fwi")
	onCPUAndRealGPU(t, func(t *testing.T) {
		one, three := filepath.Join(t.TempDir(), "1.png"), filepath.Join(t.TempDir(), "3.png")
		flags := strings.Fields("--decimate 2 --shots 2 --freq 12 --bands 2 --iterations 5 --out")
		got := output(t, exec.Command(program, append(flags, one)...))
		var low, high, speeds [2]float64
		_, err := fmt.Sscanf(got, `at 6 Hz the misfit falls from %g to %g
at 12 Hz the misfit falls from %g to %g
the speeds' error falls from %g to %g m/s
`, &low[0], &low[1], &high[0], &high[1], &speeds[0], &speeds[1])
		t.Log(got)
		if err != nil || !(low[1] < low[0]/10 && high[1] < high[0]/10 && speeds[1] < 0.8*speeds[0]) {
			t.Errorf("want a tenth of each misfit, and an error that is a fifth smaller: %v", err)
		}
		encoded := must.Get(os.ReadFile(one))
		must.Get(png.Decode(bytes.NewReader(encoded)))

		args := slices.Concat([]string{program}, flags, []string{three})
		if printed := output(t, mpirun.All(t)[0].Command(t, 3*time.Minute, 3, args...)); printed != got {
			t.Errorf("three ranks print\n%s", printed)
		}
		if !bytes.Equal(must.Get(os.ReadFile(three)), encoded) {
			t.Error("three ranks draw another picture than one")
		}
	})
}

func TestMigrationAndInversionRefuseBadFlags(t *testing.T) {
	t.Setenv("HALOGO_DEVICE", "cpu")
	for _, name := range []string{"rtm", "fwi"} {
		for _, flag := range []string{"--decimate=0", "--freq=NaN"} {
			picture := filepath.Join(t.TempDir(), "a.png")
			out, err := exec.Command(build(t, name), flag, "--out", picture).CombinedOutput()
			if err == nil || !strings.Contains(string(out), "must be positive") {
				t.Errorf("%s %s: %v\n%s", name, flag, err, out)
			}
		}
	}
}
