package main

import (
	"flag"
	"fmt"
	"math"
	"runtime"
	"slices"
	"testing"

	"github.com/halogo/halogo/cuda/cudatest"
	"github.com/halogo/halogo/internal/testing/mpirun"
)

var slow = flag.Bool("slow", false, "also run the large cases on more ranks than there are cores")

// The cases and norms are Devito's (devitocodes/devito at 436199c1, MIT): iso_acoustic in
// tests/test_gpu_openacc.py, and test_isoacoustic in examples/seismic/acoustic.
func TestAcousticNormsMatchDevito(t *testing.T) {
	layers := func(shape []int, tops []int) array {
		return newArray(shape, func(n int) float64 {
			layer, _ := slices.BinarySearch(tops, n%shape[len(shape)-1]+1)
			return 1500 + 1000*float64(layer)
		})
	}
	for _, c := range []struct {
		name, flags     string
		model           array
		norm, tolerance float64
	}{
		{
			"2d_two_layers", "--spacing 10 --order 2 --dt 0.0016 --steps 625 --source 500,20 --receiver-depth 20 --damping 0",
			layers([]int{101, 101}, []int{51}), 490.56, 0.01,
		},
		{ // Devito records the old field for 386 steps, of which the first is zero.
			"3d_damped", "--spacing 20 --order 4 --dt 0.002588 --steps 385 --source 490,490,20 --receiver-depth 40 --damping 40 --precision 64",
			layers([]int{50, 50, 50}, []int{16, 32}), 459.1678, 0.001 * 459.1678,
		},
	} {
		for _, s := range []setup{onCPU, onGPU(t)} {
			for _, ranks := range []int{1, 4} {
				if ranks > runtime.NumCPU() && len(c.model.shape) == 3 && !*slow {
					continue // it would take a minute
				}
				if testing.Short() && s.name == "gpu" && ranks > 1 {
					continue
				}
				t.Run(fmt.Sprintf("%s/%s/%d_ranks", c.name, s.name, ranks), func(t *testing.T) {
					s := s
					if ranks > 1 {
						s = s.on(mpirun.All(t)[0], ranks)
					}
					if s.name == "gpu" && len(c.model.shape) == 3 {
						cudatest.RealDevice(t) // the simulator would take minutes
					}
					o := s.succeed(t, "wave --freq 10 --model "+writeModel(t, c.model, nil, "vp")+" "+c.flags)
					sum := 0.0
					for _, v := range readArray(t, o.shot(), "receivers").values {
						sum += v * v
					}
					if t.Logf("the norm is %.4f", math.Sqrt(sum)); !(math.Abs(math.Sqrt(sum)-c.norm) <= c.tolerance) {
						t.Errorf("want %v within %v", c.norm, c.tolerance)
					}
				})
			}
		}
	}
}

// A free surface gives what a model mirrored about it gives for the source, less what it gives for the source's image.
func TestFreeSurfaceMatchesImageSource(t *testing.T) {
	const nx, nz, h, steps = 30, 21, 10.0, 200
	speed := func(i, k int) float64 { return 1500 + 40*float64(k) + 7*float64(i) }
	half := writeModel(t, newArray([]int{nx, nz}, func(n int) float64 { return speed(n/nz, n%nz) }), h, "vp")
	whole := writeModel(t, newArray([]int{nx, 2*nz - 1}, func(n int) float64 {
		k := n%(2*nz-1) - (nz - 1)
		return speed(n/(2*nz-1), max(k, -k))
	}), h, "vp")
	for _, s := range []setup{onCPU, onGPU(t)} {
		t.Run(s.name, func(t *testing.T) {
			shoot := func(flags string, source, receivers float64) []float64 {
				line := fmt.Sprintf("wave --steps %d --freq 25 --damping 6 --precision 64 --source 143,%v --receiver-depth %v %s", steps, source, receivers, flags)
				return readArray(t, s.succeed(t, line).shot(), "receivers").values
			}
			const surface, source, receivers = (nz - 1) * h, 7, 33 // the source has weight on the surface
			want := shoot("--model "+whole, surface+source, surface+receivers)
			for i, v := range shoot("--model "+whole, surface-source, surface+receivers) {
				want[i] -= v
			}
			within(t, "the record", shoot("--free-surface --model "+half, source, receivers), want, 1e-12)
		})
	}
}

// The scheme is written out here as stated, in its own terms, for a model that differs along every axis.
func TestShotFollowsTheStatedScheme(t *testing.T) {
	const nx, nz, pad, steps, dt, freq = 9, 7, 4, 60, 0.001, 30.0
	h := [2]float64{10, 8}
	vp := newArray([]int{nx, nz}, func(n int) float64 { return 1500 + 31*float64(n%17) })
	type point [2]int
	m := func(p point) float64 {
		v := vp.values[min(max(p[0], 0), nx-1)*nz+min(max(p[1], 0), nz-1)]
		return 1 / (v * v)
	}
	u, prev := map[point]float64{}, map[point]float64{}
	var record []float64
	for n := 1; n <= steps; n++ {
		next := map[point]float64{}
		for i := -pad; i < nx+pad; i++ {
			for k := -pad; k < nz+pad; k++ {
				p, damp := point{i, k}, 0.0
				for axis, j := range []int{max(-i, i-nx+1), max(-k, k-nz+1)} {
					if q := float64(j+1) / pad; j > 0 {
						damp += 1e-3 * 1.5 * math.Log(1000) / (pad * h[axis]) * (q - math.Sin(2*math.Pi*q)/(2*math.Pi))
					}
				}
				l := (u[point{i - 1, k}]-2*u[p]+u[point{i + 1, k}])/(h[0]*h[0]) + (u[point{i, k - 1}]-2*u[p]+u[point{i, k + 1}])/(h[1]*h[1])
				next[p] = (l + m(p)*(2*u[p]-prev[p])/(dt*dt) + damp*u[p]/dt) / (m(p)/(dt*dt) + damp/dt)
			}
		}
		a := math.Pow(math.Pi*freq*(float64(n)*dt-1/freq), 2)
		for p, w := range map[point]float64{{2, 1}: 0.7 * 0.5, {3, 1}: 0.3 * 0.5, {2, 2}: 0.7 * 0.5, {3, 2}: 0.3 * 0.5} {
			next[p] += w * (1 - 2*a) * math.Exp(-a) * dt * dt / m(p)
		}
		for i := range nx {
			record = append(record, 0.75*next[point{i, 3}]+0.25*next[point{i, 4}])
		}
		u, prev = next, u
	}

	o := onCPU.succeed(t, "wave --order 2 --spacing 10,8 --dt 0.001 --steps 60 --freq 30 --damping 4 --source 23,12 --receiver-depth 26 --precision 64 --model "+
		writeModel(t, vp, nil, "vp"))
	within(t, "the record", readArray(t, o.shot(), "receivers").values, record, 1e-13)
	within(t, "the field", readArray(t, o.shot(), "u").values, newArray(vp.shape, func(n int) float64 { return u[point{n / nz, n % nz}] }).values, 1e-13)
}
