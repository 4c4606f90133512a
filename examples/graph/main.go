// Graph captures one time step of a forced oscillator, x” = -x + sin(2t), and
// replays it. The time is passed with Live, so each replay sees its present value.
package main

import (
	"errors"
	"fmt"
	"log"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/nvrtc"
)

const source = `
__global__ void drift(double* x, const double* v, double dt) { *x += dt * *v; }
__global__ void kick(double* v, const double* x, double t, double dt) { *v += dt * (sin(2 * t) - *x); }`

func main() {
	const steps, dt = 1000, 1e-3
	device := must(cuda.Open(0))
	stream := must(device.NewStream())
	module := must(device.Compile(nvrtc.Program{Source: source, Kernels: []string{"drift", "kick"}}))
	drift, kick := must(module.Kernel("drift")), must(module.Kernel("kick"))
	x, v := must(cuda.Alloc[float64](stream, 1)), must(cuda.Alloc[float64](stream, 1))

	var t float64
	one := cuda.Shape{Grid: cuda.Dim{X: 1}, Block: cuda.Dim{X: 1}}
	step := must(device.Capture(func(s *cuda.Stream) error {
		return errors.Join(
			drift.Launch(s, one, cuda.Out(x), cuda.In(v), dt/2),
			kick.Launch(s, one, cuda.Out(v), cuda.In(x), cuda.Live(&t), dt),
			drift.Launch(s, one, cuda.Out(x), cuda.In(v), dt/2))
	}))
	for n := range steps {
		t = (float64(n) + 0.5) * dt
		check(step.Launch(stream))
	}

	end := []float64{0}
	check(x.Download(stream, end))
	check(errors.Join(step.Close(), x.Close(), v.Close(), module.Close(), stream.Close()))
	fmt.Printf("graph: x(1) = %.5f\n", end[0])
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}
