package main

import (
	"fmt"
	"testing"

	"github.com/halogo/halogo/cuda/cudatest"
	"github.com/halogo/halogo/internal/testing/mpirun"
	"github.com/halogo/halogo/internal/testing/sim"
	"github.com/halogo/halogo/internal/testing/testenv"
)

// With 3 or 4 ranks, the sources lie between ranks, and in the deep model the receivers do too.
var smallShots = map[string]string{
	"2d_deep": "wave --shape 5,88 --order 16 --damping 4 --steps 90 --freq 30 --source 13,275 --receiver-depth 277.7",
	"2d_four": "wave --shape 5,88 --order 6 --damping 4 --steps 90 --freq 30 --source 13,435 --receiver-depth 433.3 --precision 64",
	"3d":      "wave --shape 18,17,10 --damping 3 --free-surface --steps 40 --freq 30 --source 47,84,7 --receiver-depth 13 --precision 64",
}

func TestSameBitsOnAnyRankCount(t *testing.T) {
	needHDF5(t)
	for name, line := range smallShots {
		for _, s := range []setup{onCPU, onGPU(t)} {
			if testing.Short() && (s.name == "gpu") != (name == "2d_four") {
				continue
			}
			t.Run(name+"/"+s.name, func(t *testing.T) {
				alone, launchers := s.succeed(t, line), mpirun.All(t)
				sameBits(t, s.on(launchers[0], 4).succeed(t, line), alone)
				sameBits(t, s.on(launchers[len(launchers)-1], 3).succeed(t, line), alone)
			})
		}
	}
}

func TestSimulatorMatchesCPUStagedAndDirect(t *testing.T) {
	needHDF5(t)
	line := smallShots["3d"] + " --json"
	cpu := onCPU.succeed(t, line)
	for _, transport := range []string{"standard", "cuda-aware"} {
		s := onSimulator("HALOGO_MPI_TRANSPORT="+transport, sim.DevicesEnv+"=2")
		if transport == "cuda-aware" {
			s.env = append(s.env, sim.HostAccessEnv+"=1")
		}
		for _, ranks := range []int{1, 3} {
			t.Run(fmt.Sprint(transport, "/", ranks), func(t *testing.T) {
				o := s.on(mpirun.All(t)[0], ranks).succeed(t, line)
				shotsAgree(t, o, cpu, 1e-11)
				var report struct {
					Device, Transport string
					Ranks             int
					Uploaded          int `json:"loop_upload_bytes"`
				}
				o.decode(t, &report)
				staged := ranks > 1 && transport == "standard"
				if report.Device != "halogo simulator" || report.Transport != transport || report.Ranks != ranks || (report.Uploaded > 0) != staged {
					t.Errorf("the run reports %+v", report)
				}
			})
		}
	}
}

func TestMarmousiOnRealGPU(t *testing.T) {
	cudatest.RealDevice(t)
	line := "wave --model " + testenv.Reference(t, "marmousi_vp.h5") + ":vp --spacing 7.5 --order 8 --dt 0.0006 --steps 5000" +
		" --freq 10 --source 6000,15 --receiver-depth 15 --damping 40 --out shot.h5 --png shot.png"
	gpu := onGPU(t)
	alone := gpu.succeed(t, line)
	for _, ranks := range []int{2, 4} {
		sameBits(t, gpu.on(mpirun.All(t)[0], ranks).succeed(t, line), alone)
	}
	shotsAgree(t, gpu.succeed(t, line+" --precision 64"), onCPU.succeed(t, line+" --precision 64"), 1e-11)
}
