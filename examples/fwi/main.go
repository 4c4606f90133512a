// Fwi recovers a velocity model from a blurred one by full-waveform inversion, and draws the models and the misfit.
// It makes its data in the true model, which is a slow lens among layers unless it is given one:
//
//	fwi --model marmousi.h5 --spacing 7.5 --decimate 8 --shots 8 --freq 4 --duration 4.5 --iterations 20
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"math"
	"slices"

	"gonum.org/v1/gonum/optimize"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/examples/internal/demo"
	"github.com/halogo/halogo/examples/internal/seismic"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/fd"
	"github.com/halogo/halogo/stencil/invert"
)

var (
	shots      = flag.Int("shots", 4, "how many, spread evenly along the surface")
	freq       = flag.Float64("freq", 24, "the source's peak frequency in the last band, in Hz")
	bands      = flag.Int("bands", 3, "how many, with evenly spaced peak frequencies")
	iterations = flag.Int("iterations", 10, "of L-BFGS in each band")
	duration   = flag.Float64("duration", 0.7, "of each shot, in s")
	out        = flag.String("out", "fwi.png", "the `file` to draw")
)

const (
	pad = 16 // cells around the model, in which waves are damped

	sponge = "damping = 20/(pad*h) * pow(max(max(-x, x - width), max(max(-z, z - depth), 0))/(pad*h), 2)"
	wave   = "next(u) = u + (u - prev(u) + pow(v*dt, 2)*laplace(u, 8)) / (1 + v*dt*damping)"

	// The speed at the surface is known. Blurring the slowness below it keeps travel times.
	blur = "next(v) = where(z > h/2, 1/(1/v + h*h/8*laplace(1/v, 2)), v)"
)

func main() {
	flag.Parse()
	bind.Main(run)
}

// lens is the built-in model.
func lens(i, k int) float32 {
	if math.Hypot(float64(i-50)/14, float64(k-17)/4) < 1 {
		return 1900
	}
	return []float32{2000, 2400, 2200, 2700, 3000}[(k+i/12)/10]
}

func run(job *bind.Job) error {
	if !(min(*freq, *duration) > 0) || min(*shots, *bands, *iterations) < 1 {
		return errors.New("--shots, --freq, --bands, --iterations and --duration must be positive")
	}
	m := demo.Must(seismic.Load(job.World, 100, 40, lens))
	slowest, fastest := 0.8*float64(slices.Min(m.Speeds)), 1.1*float64(slices.Max(m.Speeds))
	dt, width := 0.55*m.H/fastest, float64(m.NX-1)*m.H // order 8 is stable up to 0.554
	steps := int(math.Ceil(*duration / dt))

	shape := []int{m.NX + 2*pad, m.NZ + 2*pad}
	grid := demo.Must(stencil.NewGrid(job, shape, stencil.Spacing(m.H), stencil.Origin(-pad*m.H)))
	field := func(options ...stencil.FieldOption) *stencil.Field[float32] {
		return demo.Must(stencil.NewField[float32](grid, options...))
	}
	u, exact, first, guess, gradient, scale := field(), field(), field(), field(), field(), field()
	v := field(stencil.Edges(0, stencil.Clamp, stencil.Clamp), stencil.Edges(1, stencil.Clamp, stencil.Clamp))
	names := fd.Names{
		"u": u, "v": v, "damping": field(),
		"dt": dt, "h": m.H, "pad": pad, "width": width, "depth": float64(m.NZ-1) * m.H,
	}
	demo.Check(demo.Must(fd.Compile(grid, sponge, names)).Run())
	demo.Check(exact.Fill(func(i []int) float32 { return m.At(i[0]-pad, i[1]-pad) }))
	demo.Check(stencil.Copy(v, exact))
	demo.Check(demo.Must(fd.Compile(grid, blur, names)).Repeat(100)) // over 5 cells
	demo.Check(errors.Join(stencil.Copy(first, v), stencil.Copy(guess, v)))

	// Waves weaken with depth, and so does the gradient. The scale makes up for that, and fixes the surface.
	demo.Check(scale.Fill(func(i []int) float32 { return 300 * float32(math.Sqrt(float64(max(i[1]-pad, 0)))) }))

	var line [][]float64
	for i := range m.NX {
		line = append(line, []float64{float64(i) * m.H, 0})
	}
	source, receivers := demo.Must(fd.NewSources(u, nil, line[0])), demo.Must(fd.NewReceivers(u, line...))
	clock, peak := fd.Clock{Dt: dt}, 0.0
	step := demo.Must(fd.Compile(grid, wave, names, fd.WithClock(&clock), fd.Record(receivers, 1),
		fd.Inject(source, func(amplitudes []float32) {
			phase := math.Pi * (peak*clock.Time() - 1)
			amplitudes[0] = float32((1 - 2*phase*phase) * math.Exp(-phase*phase)) // Ricker's wavelet
		})))
	adjoint := demo.Must(fd.NewAdjoint[float32](step, steps, fd.Wrt{v}))
	ofShot := demo.Must(adjoint.Field(v))
	aim := func(shot int) error {
		return source.Move([]float64{(float64(shot) + 0.5) / float64(*shots) * width, 0})
	}

	observed := make([][]float32, *shots)
	misfit := func(model *stencil.Field[float32]) (total float64, err error) {
		err = errors.Join(stencil.Copy(v, model), stencil.SetAll(gradient, 0))
		for shot := 0; shot < *shots && err == nil; shot++ {
			moved := aim(shot)
			part, ran := adjoint.Misfit(receivers, observed[shot])
			total += part
			err = errors.Join(moved, ran, stencil.Axpy(gradient, 1, ofShot))
		}
		return total, err
	}

	// Low frequencies come first, as their misfit has fewer false minima.
	history := make([][]float64, *bands)
	for band := range history {
		peak = *freq * float64(band+1) / float64(*bands)
		demo.Check(stencil.Copy(v, exact))
		for shot := range observed {
			demo.Check(errors.Join(aim(shot), step.Repeat(steps), stencil.SetAll(u, 0), stencil.SetAll(u.Prev(), 0)))
			observed[shot] = demo.Must(receivers.Traces())
			clock.Step = 0
		}
		before := demo.Must(misfit(first))
		problem := demo.Must(invert.New(func() (float64, error) {
			value, err := misfit(guess)
			history[band] = append(history[band], value/before)
			if job.World.Rank() == 0 {
				log.Printf("band %d of %d, evaluation %d: %.3g", band+1, *bands, len(history[band]), value/before)
			}
			return value, err
		}, invert.Unknown[float32]{Field: guess, Gradient: gradient, Scale: scale, Min: slowest, Max: fastest}))
		settings := &optimize.Settings{MajorIterations: *iterations + 1} // gonum counts the start as one
		result := demo.Must(problem.Minimize(settings, &optimize.LBFGS{}))
		if job.World.Rank() == 0 {
			fmt.Printf("at %.3g Hz the misfit falls from %.4g to %.4g\n", peak, before, result.F)
		}
	}

	inside := stencil.Box{Lo: []int{pad, pad}, Hi: []int{pad + m.NX, pad + m.NZ}}
	start, final := demo.Must(first.Gather(inside)), demo.Must(guess.Gather(inside))
	if job.World.Rank() != 0 {
		return nil
	}
	fmt.Printf("the speeds' error falls from %.1f to %.1f m/s\n", m.Distance(start), m.Distance(final))
	return m.DrawInversion(*out, start, final, history)
}
