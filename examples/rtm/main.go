// Rtm images the reflectors of a velocity model by reverse-time migration, and draws both as a PNG.
// It uses a model of four layers unless it is given one:
//
//	rtm --model marmousi.h5 --dataset vp --spacing 7.5 --decimate 3 --shots 8 --freq 9 --duration 2.8
package main

import (
	"errors"
	"flag"
	"log"
	"math"
	"slices"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/examples/internal/demo"
	"github.com/halogo/halogo/examples/internal/seismic"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/fd"
)

var (
	shots    = flag.Int("shots", 4, "how many, spread evenly along the surface")
	freq     = flag.Float64("freq", 22, "the source's peak frequency, in Hz")
	duration = flag.Float64("duration", 0.8, "of each shot, in s")
	out      = flag.String("out", "rtm.png", "the `file` to draw")
)

const (
	pad = 30 // cells around the model, in which waves are damped

	// The field a is the distance that sound goes in a step. About 1/1000 of a wave comes back from the padding.
	sponge = "damping = 20/(pad*h) * pow(max(max(-x, x - width), max(max(-z, z - depth), 0))/(pad*h), 2)"
	wave   = "next(u) = u + (u - prev(u) + a*a*laplace(u, 8)) / (1 + a*damping)"

	// The image is the change of a that would explain the echoes, and a reflector lies where that has a step.
	// The other factors make up for the waves' spreading, and fade out the shots' own marks.
	filter = "u = a*a*z*dz(image, 4) * pow(tanh(z/wavelength), 4)"
)

func main() {
	flag.Parse()
	bind.Main(func(job *bind.Job) error {
		if !(min(*freq, *duration) > 0) || *shots < 1 {
			return errors.New("--shots, --freq and --duration must be positive")
		}
		layers := func(_, k int) float32 { return []float32{2000, 2500, 2100, 2800}[k/18] }
		m := demo.Must(seismic.Load(job.World, 120, 72, layers))
		image := migrate(job, m)
		if job.World.Rank() != 0 {
			return nil
		}
		return m.DrawImage(*out, image)
	})
}

// migrate returns the image of the model's points on rank 0.
func migrate(job *bind.Job, m *seismic.Model) []float32 {
	dt := 0.5 * m.H / float64(slices.Max(m.Speeds)) // order 8 is stable up to 0.55
	steps := int(math.Ceil(*duration / dt))
	surface, width := float64(m.At(m.NX/2, 0)), float64(m.NX-1)*m.H
	wavelength := surface / *freq

	shape := []int{m.NX + 2*pad, m.NZ + 2*pad}
	grid := demo.Must(stencil.NewGrid(job, shape, stencil.Spacing(m.H), stencil.Origin(-pad*m.H)))
	field := func(edge stencil.Edge) *stencil.Field[float32] {
		return demo.Must(stencil.NewField[float32](grid, stencil.Edges(0, edge, edge), stencil.Edges(1, edge, edge)))
	}
	u, image, exact, smooth := field(stencil.Zero), field(stencil.Clamp), field(stencil.Clamp), field(stencil.Clamp)
	names := fd.Names{
		"u": u, "a": smooth, "image": image, "damping": field(stencil.Zero),
		"h": m.H, "pad": pad, "width": width, "depth": float64(m.NZ-1) * m.H, "wavelength": wavelength,
	}
	demo.Check(demo.Must(fd.Compile(grid, sponge, names)).Run())

	// Migration knows only a blurred model. Blurring the slowness, by half a wavelength, keeps travel times.
	demo.Check(exact.Fill(func(i []int) float32 { return float32(dt) * m.At(i[0]-pad, i[1]-pad) }))
	demo.Check(stencil.Copy(smooth, exact))
	blur := demo.Must(fd.Compile(grid, "next(a) = 1/(1/a + h*h/8*laplace(1/a, 2))", names))
	demo.Check(blur.Repeat(int(wavelength * wavelength / (m.H * m.H))))
	finish := demo.Must(fd.Compile(grid, filter, names))

	var line [][]float64
	for i := range m.NX {
		line = append(line, []float64{float64(i) * m.H, 0})
	}
	source, receivers := demo.Must(fd.NewSources(u, nil, line[0])), demo.Must(fd.NewReceivers(u, line...))
	clock := fd.Clock{Dt: dt}
	shotIn := func(a *stencil.Field[float32]) *fd.Step {
		names["a"] = a
		return demo.Must(fd.Compile(grid, wave, names, fd.WithClock(&clock), fd.Record(receivers, 1),
			fd.Inject(source, func(amplitudes []float32) {
				phase := math.Pi * (*freq*clock.Time() - 1)
				amplitudes[0] = float32((1 - 2*phase*phase) * math.Exp(-phase*phase)) // Ricker's wavelet
			})))
	}
	inExact := shotIn(exact)
	adjoint := demo.Must(fd.NewAdjoint[float32](shotIn(smooth), steps, fd.Wrt{smooth}))

	for shot := range *shots {
		x := (float64(shot) + 0.5) / float64(*shots) * width
		demo.Check(errors.Join(source.Move([]float64{x, 0}), inExact.Repeat(steps)))
		echoes := demo.Must(receivers.Traces())
		clock.Step = 0
		demo.Check(errors.Join(stencil.SetAll(u, 0), stencil.SetAll(u.Prev(), 0), adjoint.Forward()))

		// The blurred model has the direct wave and no echoes, so the difference has only those.
		for n, direct := range demo.Must(receivers.Traces()) { // on rank 0
			// What arrives from far to the side has grazed the layers, and would smear them.
			side := (float64(n%m.NX)*m.H - x) / (0.7 * surface * dt * float64(n/m.NX+1))
			echoes[n] = (echoes[n] - direct) / float32(1+math.Pow(side, 8))
		}
		demo.Check(errors.Join(adjoint.Seed(receivers, echoes), adjoint.Backward()))
		demo.Check(stencil.Axpy(image, 1, demo.Must(adjoint.Field(smooth))))
		if job.World.Rank() == 0 {
			log.Printf("shot %d of %d, at %.0f m: 3 runs of %d steps", shot+1, *shots, x, steps)
		}
	}
	demo.Check(finish.Run())
	return demo.Must(u.Gather(stencil.Box{Lo: []int{pad, pad}, Hi: []int{pad + m.NX, pad + m.NZ}}))
}
