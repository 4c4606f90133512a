// Landau follows a Langmuir wave in a Maxwellian plasma, with particles and cubic splines. The electrons that travel
// with the wave take its energy, so it decays without collisions. The picture landau.png shows the field's amplitude.
package main

import (
	"context"
	"flag"
	"fmt"
	"math"

	"gonum.org/v1/gonum/stat"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/examples/internal/demo"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/particle"
	"github.com/halogo/halogo/stencil/solve"
	"github.com/halogo/halogo/stencil/spline"
)

const (
	k, length, dt, end = 0.5, 2 * math.Pi / k, 0.1, 25
	cells, each        = 16, 32 // particles of a beam

	// A quiet start: the particles fill phase space evenly, and their weights hold the distribution.
	start = `
		beam := floor(id/each)
		s = (id - beam*each + 0.5)/each
		vel = 12*(beam + 0.5)/beams - 6
		w = (1 + 0.001*cos(2*pi*s))*exp(-vel*vel/2)/sqrt(2*pi) * 12/beams * length/each`

	leapfrog = "vel += kick*dx(phi); s += dt*vel/length"
	poisson  = "dot(grad(u), grad(v))"
)

func main() {
	beams := flag.Int("beams", 128, "the number of velocities")
	flag.Parse()
	bind.Main(func(job *bind.Job) error {
		basis := demo.Must(spline.Uniform(cells, 3, spline.Periodic()))
		names := particle.Names{"length": length, "each": each, "beams": *beams, "dt": dt, "kick": dt / 2}
		box := demo.Must(spline.NewDomain(job, []*spline.Basis{basis}))
		line := demo.Must(box.Map("length*x", spline.Names{"length": length}))
		space := demo.Must(line.NewSpace(spline.H1))
		phi, rho, ions := demo.Must(space.NewFunction()), demo.Must(space.NewFunction()), demo.Must(space.NewFunction())
		names["phi"] = phi
		cg := demo.Must(solve.New[float64](solve.CG, demo.Must(spline.Assemble(space, space, poisson, nil)), solve.NullConstants()))

		electrons := demo.Must(line.NewParticles(particle.Scalars("vel", "w")))
		demo.Check(electrons.Add(each**beams, start, names))
		charge := demo.Must(electrons.Sum("w", nil))
		demo.Check(spline.Load(ions, "density*v", spline.Names{"density": charge / length}))

		var amplitudes []float64 // their logarithms
		drift := 0.0
		for range int(end / dt) {
			demo.Check(electrons.Deposit(rho, "-w*v", nil))
			drift = max(drift, math.Abs(demo.Must(stencil.Norm[float64](rho, 1))/charge-1))
			demo.Check(stencil.Axpy[float64](rho, 1, ions))
			demo.Must(cg.Solve(context.Background(), phi, rho))
			amplitudes = append(amplitudes, math.Log(demo.Must(stencil.Inner[float64](phi, rho)))/2)
			demo.Check(electrons.Push(leapfrog, names))
			names["kick"] = dt
		}
		if job.World.Rank() > 0 {
			return nil
		}
		times, peaks := peaksOf(amplitudes)
		_, rate := stat.LinearRegression(times, peaks, nil, false)
		frequency := math.Pi * float64(len(times)-1) / (times[len(times)-1] - times[0])
		fmt.Printf("the rate is %.4f and the frequency %.4f; the charge is kept to %.0e\n", rate, frequency, drift)
		return demo.Series("landau", dt, amplitudes, "the logarithm of the field's amplitude")
	})
}

// peaksOf fits a parabola to each peak. It leaves out the first ones, which other modes disturb.
func peaksOf(values []float64) (times, peaks []float64) {
	for i := int(4 / dt); i+1 < len(values); i++ {
		if before, here, after := values[i-1], values[i], values[i+1]; here > before && here >= after {
			shift := (after - before) / (2*(here-before) + 2*(here-after))
			times, peaks = append(times, (float64(i)+shift)*dt), append(peaks, here+shift*(after-before)/4)
		}
	}
	return times, peaks
}
