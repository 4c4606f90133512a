package fd_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/fd"
)

// points has more sources than one launch takes and more records than one block
// holds, on a grid so small that most positions lie on the borders of ranks.
func points[T stencil.Real](t *testing.T, job *bind.Job) {
	g := global{shape: []int{5, 4, 3}, periodic: map[int]bool{1: true}}
	origin, spacing := []float64{-3, 0, 0.1}, []float64{0.5, 2, 0.1}
	random := rand.New(rand.NewPCG(3, 4))
	cells := [][]float64{{0, 0, 0}, {4, 3, 2}, {2, 4, 1}, {1, 3.5, 2}}
	for len(cells) < 150 {
		cells = append(cells, []float64{4 * random.Float64(), 4 * random.Float64(), 2 * random.Float64()})
	}
	var positions [][]float64
	var amplitudes []T
	for i, c := range cells {
		positions = append(positions, []float64{origin[0] + c[0]*spacing[0], origin[1] + c[1]*spacing[1], origin[2] + c[2]*spacing[2]})
		amplitudes = append(amplitudes, T(i%7+1))
	}
	hat := func(cell []float64, p []int) float64 {
		weight := 1.0
		for axis, x := range cell {
			distance := math.Abs(x - float64(p[axis]))
			if g.periodic[axis] {
				distance = min(distance, float64(g.shape[axis])-distance)
			}
			weight *= max(0, 1-distance)
		}
		return weight
	}

	grid := g.grid(t, job, stencil.Origin(origin...), stencil.Spacing(spacing...))
	start, scale := g.like(scrambled(1)), g.like(scrambled(2))
	u := field[T](t, grid, start)
	must.OK(t, must.Get(fd.NewSources(u, field[T](t, grid, scale), positions...)).Add(amplitudes...))
	must.OK(t, must.Get(fd.NewSources(u, nil, positions[4])).Add(-2))
	want := g.like(func(p []int) float64 {
		sum := start.at(p) - 2*hat(cells[4], p)
		for i, c := range cells {
			sum += hat(c, p) * float64(amplitudes[i]) * scale.at(p)
		}
		return sum
	})
	agreeField(t, job, "the field with its sources", u, want, rounding[T]())

	samples := make([]float64, len(cells))
	g.like(func(p []int) float64 {
		for i, c := range cells {
			samples[i] += hat(c, p) * want.at(p)
		}
		return 0
	})
	receivers := must.Get(fd.NewReceivers(u, positions...))
	grow, added := must.Get(fd.Compile(grid, "u = u + 1", fd.Names{"u": u})), 0.0
	for _, records := range []int{1, 0, 530} {
		var traces []float64
		for range records {
			must.OK(t, receivers.Record(), grow.Run())
			for _, s := range samples {
				traces = append(traces, s+added)
			}
			added++
		}
		agree(t, job, "the traces", must.Get(receivers.Traces()), traces, rounding[T]())
	}
}

// mirrors compares a half space with a whole one that has the source's image.
func mirrors(t *testing.T, job *bind.Job) {
	const nx, nz = 17, 12
	shoot := func(g global, top float64, positions [][]float64, amplitudes []float64) []float64 {
		grid := g.grid(t, job, stencil.Origin(0, top))
		u := field[float64](t, grid, g)
		step := must.Get(fd.Compile(grid, "next(u) = 2*u - prev(u) + 0.125*laplace(u, 8)", fd.Names{"u": u}))
		must.OK(t, must.Get(fd.NewSourcesWith(fd.Weighting{Images: true}, u, nil, positions...)).Add(amplitudes...))
		for range 40 {
			must.OK(t, step.Run())
		}
		return must.Get(u.Gather(stencil.Box{Lo: []int{0, g.shape[1] - nz}, Hi: g.shape}))
	}
	// The source is less than a cell deep, so part of its weight falls on the surface.
	for _, c := range []struct {
		edge  stencil.Edge
		image float64
	}{{stencil.AntiMirror, -1}, {stencil.Mirror, 1}} {
		half := shoot(global{shape: []int{nx, nz}, edges: map[int][2]stencil.Edge{1: {c.edge, stencil.Zero}}},
			0, [][]float64{{8.25, 0.75}}, []float64{1})
		whole := shoot(global{shape: []int{nx, 2*nz - 1}}, 1-nz, [][]float64{{8.25, 0.75}, {8.25, -0.75}}, []float64{1, c.image})
		agree(t, job, "the half space", half, whole, 1e-13)
		for i := 0; i < len(half) && c.edge == stencil.AntiMirror; i += nz {
			if half[i] != 0 || half[i+1] == 0 {
				t.Fatalf("column %d starts %v, want zero on the surface alone", i/nz, half[i:i+2])
			}
		}
	}
}

func TestTimeLoopTransfersOnlyTheReceivers(t *testing.T) {
	job := testjob.GPU(t)
	g := global{shape: []int{20, 20}, edges: map[int][2]stencil.Edge{1: {stencil.AntiMirror, stencil.Zero}}}
	created := job.Device.Counters()
	grid := g.grid(t, job)
	u := field[float32](t, grid, g)
	if now := job.Device.Counters(); now.Uploads != created.Uploads {
		t.Errorf("a new field took %d uploads", now.Uploads-created.Uploads)
	}
	step := must.Get(fd.Compile(grid, "next(u) = 2*u - prev(u) + 0.125*laplace(u, 8)", fd.Names{"u": u}))
	source := must.Get(fd.NewSources(u, nil, []float64{5, 5}))
	receivers := must.Get(fd.NewReceivers(u, []float64{1, 1}, []float64{2.5, 9}, []float64{9, 9}))
	before := job.Device.Counters()
	const steps = 512
	for range steps {
		must.OK(t, step.Run(), source.Add(1), receivers.Record())
	}
	after := job.Device.Counters()
	if after.Uploads != before.Uploads || after.DownloadBytes-before.DownloadBytes != steps*3*4 || after.HostWaits-before.HostWaits > 1 {
		t.Errorf("the loop took the counters from %+v to %+v", before, after)
	}
}

// staggeredPoints has positions on quarters of cells and whole values, so that all results are exact.
func staggeredPoints(t *testing.T, job *bind.Job) {
	sign := map[stencil.Edge]float64{stencil.Mirror: 1, stencil.AntiMirror: -1}
	for _, edges := range [][2]stencil.Edge{{stencil.Zero, stencil.Mirror}, {stencil.Mirror, stencil.AntiMirror}, {stencil.AntiMirror, stencil.Zero}} {
		const n, m = 5, 4 // the second axis is periodic
		g := global{shape: []int{n, m}, periodic: map[int]bool{1: true}}.like(func(p []int) float64 { return float64(1 + p[0]*p[0] + 7*p[1]) })
		u := must.Get(stencil.NewField[float32](g.grid(t, job), stencil.Staggered(0, 1), stencil.Edges(0, edges[0], edges[1])))
		fill(t, u, g)
		hat := func(x, y float64, p []int) float64 {
			across := math.Abs(y - float64(p[1]) - 0.5)
			return max(0, 1-math.Abs(x-float64(p[0])-0.5)) * max(0, 1-min(across, m-across))
		}
		var positions [][]float64
		var amplitudes []float32
		var samples []float64
		for i := range 4*(n-1) + 1 {
			for _, y := range []float64{0, 0.25, 1.5, 2, 3.75, m} {
				x, sample := float64(i)/4, 0.0
				g.like(func(p []int) float64 {
					if p[0] < n-1 || edges[1] == stencil.Zero { // or else it is an image
						sample += (hat(x, y, p) + sign[edges[0]]*hat(-x, y, p) + sign[edges[1]]*hat(2*(n-1)-x, y, p)) * g.at(p)
					}
					return 0
				})
				positions, amplitudes, samples = append(positions, []float64{x, y}), append(amplitudes, float32(len(samples)%11)), append(samples, sample)
			}
		}
		receivers := must.Get(fd.NewReceivers(u, positions...))
		sources := must.Get(fd.NewSourcesWith(fd.Weighting{Images: true}, u, nil, positions...))
		must.OK(t, receivers.Record(), sources.Add(amplitudes...))
		agree(t, job, "the samples", must.Get(receivers.Traces()), samples, 0)
		agreeField(t, job, "the field with its sources and their images", u, g.like(func(p []int) float64 {
			sum := g.at(p)
			for i, at := range positions {
				x, y := at[0], at[1]
				sum += float64(amplitudes[i]) * (hat(x, y, p) + sign[edges[0]]*hat(-x, y, p) + sign[edges[1]]*hat(2*(n-1)-x, y, p))
			}
			return sum
		}), 0)
	}
}

// Map coordinates round by far more than 1e-9 of a cell.
func TestPositionsFarFromZeroMeetTheirPoints(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		g := global{shape: []int{8}}.like(func(p []int) float64 { return float64(1 + p[0]) })
		for _, c := range []struct{ origin, spacing, last float64 }{
			{6712345.6, 0.1, 6712346.3}, {-6712346.3, 0.1, -6712345.6}, {1700000000.1, 0.001, 1700000000.107},
		} {
			u := field[float64](t, g.grid(t, job, stencil.Origin(c.origin), stencil.Spacing(c.spacing)), g)
			positions := [][]float64{{math.Nextafter(c.origin, -1e300)}, {c.origin + 3*c.spacing}, {c.last}}
			receivers := must.Get(fd.NewReceivers(u, positions...))
			must.OK(t, must.Get(fd.NewSources(u, nil, positions...)).Add(10, 20, 30), receivers.Record())
			agree(t, job, "the samples", must.Get(receivers.Traces()), []float64{11, 24, 38}, 0)
			must.Say(t, must.Err(fd.NewReceivers(u, []float64{c.last + c.spacing/100})), "outside the grid")
		}
	})
}
