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
	"strings"
	"testing"
	"time"

	"github.com/halogo/halogo/cuda/cudatest"
	"github.com/halogo/halogo/internal/testing/mpirun"
	"github.com/halogo/halogo/internal/testing/must"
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

func TestMigrationRefusesBadFlags(t *testing.T) {
	program := build(t, "rtm")
	t.Setenv("HALOGO_DEVICE", "cpu")
	for _, flag := range []string{"--decimate=0", "--freq=NaN"} {
		out, err := exec.Command(program, flag, "--out", filepath.Join(t.TempDir(), "rtm.png")).CombinedOutput()
		if err == nil || !strings.Contains(string(out), "must be positive") {
			t.Errorf("%s: %v\n%s", flag, err, out)
		}
	}
}
