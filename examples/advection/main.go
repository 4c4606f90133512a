// Advection carries a wave across the periodic unit square, by flux reconstruction on quadrilaterals with RK4,
// and prints its error. On one back end that has the same bits on any number of ranks.
package main

import (
	"errors"
	"flag"
	"fmt"
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/examples/internal/lagrange"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/element"
)

var (
	degree   = flag.Int("degree", 3, "of the polynomials")
	across   = flag.Int("elements", 16, "along each axis")
	duration = flag.Float64("time", 1, "at which to stop")
	steps    = flag.Int("steps", 0, "how many to take (default: enough to be stable)")
	vx       = flag.Float64("vx", 1, "the velocity along x")
	vy       = flag.Float64("vy", -0.5, "the velocity along y")
)

func exact(x, y, t float64) float64 {
	return math.Sin(2*math.Pi*(x-*vx*t)) * math.Cos(2*math.Pi*(y-*vy*t))
}

func main() {
	flag.Parse()
	bind.Main(func(job *bind.Job) error {
		stable := math.Ceil(*duration * (math.Abs(*vx) + math.Abs(*vy)) * float64(*across*(*degree+1)*(*degree+1)))
		if flag.NArg() > 0 || *degree < 0 || *across < 1 || *steps < 0 || !(*duration >= 0 && stable < math.MaxInt32) {
			return errors.New("there are only flags: --elements must be positive; --degree, --steps and --time not negative; and all finite")
		} else if *steps == 0 {
			*steps = max(1, int(stable))
		}

		s := newStrip(job)
		u := s.matrix(s.n * s.n)
		if err := u.Set(s.sample(s.points, 0)); err != nil {
			return err
		}
		stages := s.rungeKutta(u, *duration/float64(*steps))
		for range *steps {
			for _, stage := range stages {
				if err := stage.Run(); err != nil {
					return err
				}
			}
		}
		l2, err := s.distance(u, *duration)
		if err == nil && job.World.Rank() == 0 {
			transport, _ := job.World.Transport()
			fmt.Printf("advection: the L2 error is %v after %d steps, with %s MPI\n", l2, *steps, transport)
		}
		return errors.Join(err, s.Close())
	})
}

type matrix = element.Matrix[float64]

// strip is a rank's rows of elements, which are numbered along x first.
type strip struct {
	*element.Backend[float64]
	*square
	first, rows  int
	below, above int // the neighbouring ranks
}

func newStrip(job *bind.Job) *strip {
	rank, busy := job.World.Rank(), min(job.World.Size(), *across)
	s := &strip{Backend: must(element.New[float64](job, stencil.Reproducible())), square: newSquare(*degree), below: rank, above: rank}
	if rank < busy { // any others have no rows
		s.first = rank * *across / busy
		s.rows = (rank+1)**across/busy - s.first
		s.below, s.above = (rank+busy-1)%busy, (rank+1)%busy
	}
	return s
}

func (s *strip) elements() int { return s.rows * *across }

func (s *strip) matrix(rows int) *matrix { return must(s.NewMatrix(rows, 1, s.elements())) }

func (s *strip) mul(c *matrix, alpha float64, a mat.Matrix, x *matrix, beta float64) *element.Product {
	return must(s.Mul(c, a, x, element.Factors(alpha, beta)))
}

// sample returns the exact solution at the tensor product of some reference points, in each element.
func (s *strip) sample(points []float64, t float64) (values []float64) {
	position := func(cell int, point float64) float64 { return (float64(cell) + (1+point)/2) / float64(*across) }
	for _, y := range points {
		for _, x := range points {
			for e := range s.elements() {
				values = append(values, exact(position(e%*across, x), position(s.first + e / *across, y), t))
			}
		}
	}
	return values
}

// faces returns the view of the elements' low or high faces along an axis, in the rows from lo up to hi.
// The high faces along x are taken from each element's left neighbour, so that they pair with the low ones.
func (s *strip) faces(m *matrix, axis, side, lo, hi int) *element.View[float64] {
	var points []element.Point[float64]
	for row := max(lo, 0); row < min(hi, s.rows); row++ {
		for column := range *across {
			if axis == 0 && side == high {
				column = (column + *across - 1) % *across
			}
			for k := range s.n {
				points = append(points, element.Point[float64]{Matrix: m, Row: s.faceRow(axis, side, k), Element: row**across + column})
			}
		}
	}
	return must(s.NewView(1, points))
}

// commonFlux returns the parts that set the upwind flux on both sides of each face, from the values there.
func (s *strip) commonFlux(common, values *matrix) element.Part {
	const upwind = "flux := v*where(v > 0, behind, ahead)\n"

	// Within the strip, the high faces of some rows meet the low faces of the same rows, or of the next.
	within := func(axis int, v float64) element.Part {
		return must(s.Compile(upwind+"onHigh = flux; onLow = flux", element.Names{
			"v":      v,
			"behind": s.faces(values, axis, high, 0, s.rows-axis), "ahead": s.faces(values, axis, low, axis, s.rows),
			"onHigh": s.faces(common, axis, high, 0, s.rows-axis), "onLow": s.faces(common, axis, low, axis, s.rows),
		}))
	}

	// Between strips, both ranks work out the flux. A message's tag is the side that it leaves by.
	between := func(side, row, neighbour int, own, other string) element.Part {
		mine := s.faces(values, 1, side, row, row+1)
		theirs := must(s.NewMatrix(mine.Shape()))
		return element.Unordered(
			must(s.Send(mine, neighbour, side)),
			must(s.Recv(theirs, neighbour, 1-side)),
			must(s.Compile(upwind+"common = flux", element.Names{"v": *vy, own: mine, other: theirs, "common": s.faces(common, 1, side, row, row+1)})))
	}
	return element.Unordered(within(0, *vx), within(1, *vy),
		between(low, 0, s.below, "ahead", "behind"), between(high, s.rows-1, s.above, "behind", "ahead"))
}

// derivative returns the parts that set rate to -div(v u). A plan overlaps the messages with all that needs none.
func (s *strip) derivative(rate, u *matrix) element.Part {
	points, scale := s.n*s.n, -2*float64(*across)
	flux, values, common := s.matrix(2*points), s.matrix(4*s.n), s.matrix(4*s.n)
	return element.Unordered(
		s.mul(values, 1, &s.toFaces, u, 0),
		must(s.Compile("fx = vx*u; fy = vy*u", element.Names{
			"u": u, "vx": *vx, "vy": *vy, "fx": must(flux.Rows(0, points)), "fy": must(flux.Rows(points, 2*points)),
		})),
		s.mul(rate, scale, &s.divergence, flux, 0),
		s.commonFlux(common, values),
		s.mul(rate, scale, &s.correction, common, 1))
}

// rungeKutta returns the four stages that advance u by dt.
func (s *strip) rungeKutta(u *matrix, dt float64) []*element.Plan {
	trial, rate, next := s.matrix(s.n*s.n), s.matrix(s.n*s.n), s.matrix(s.n*s.n)
	advance := func(dst, from *matrix, by float64) element.Part {
		return must(s.Combine(dst, []float64{1, by}, from, rate))
	}
	derivative := s.derivative(rate, trial)
	return []*element.Plan{
		must(s.NewPlan(must(s.Copy(trial, u)), derivative, advance(trial, u, dt/2), advance(next, u, dt/6))),
		must(s.NewPlan(derivative, advance(trial, u, dt/2), advance(next, next, dt/3))),
		must(s.NewPlan(derivative, advance(trial, u, dt), advance(next, next, dt/3))),
		must(s.NewPlan(derivative, advance(u, next, dt/6))),
	}
}

// distance returns the L2 norm of u less the exact solution. Its rule is finer than u's points, to see the error between them.
func (s *strip) distance(u *matrix, t float64) (float64, error) {
	points, weights := gauss(s.n + 2)
	line, rows := lagrange.Interpolation(s.points, points), len(points)*len(points)
	w := mat.NewVecDense(len(weights), weights)
	fine, total := s.matrix(rows), must(s.NewScalar())
	plan := must(s.NewPlan(
		s.mul(fine, 1, kronecker(line, line), u, 0),
		must(s.Compile("total = sum(w*(u - exact)*(u - exact))", element.Names{
			"total": total, "u": fine,
			"w":     must(s.NewConstant(rows, 1, 1, kronecker(w, w).RawMatrix().Data)),
			"exact": must(s.NewConstant(rows, 1, s.elements(), s.sample(points, t))),
		}))))
	if err := plan.Run(); err != nil {
		return 0, err
	}
	sum, err := total.Value()
	return math.Sqrt(sum) / float64(2**across), err
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
