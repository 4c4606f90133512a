package picture

import (
	"fmt"
	"math"
)

// Panel is a row-major array: Values[i*Rows+j] is column i (horizontal axis),
// row j (vertical axis, drawn downwards).
type Panel struct {
	Values         []float64
	Columns, Rows  int
	X0, DX, Y0, DY float64 // coordinates of point (0,0) and the spacings
}

// An axis is n equally spaced points, each at the centre of its cell.
type axis struct {
	n           int
	first, step float64
}

func newAxis(n int, first, step float64) axis {
	if n == 1 && step == 0 { // a lone point need have no spacing
		step = 1
	}
	return axis{n, first, step}
}

func (p Panel) x() axis { return newAxis(p.Columns, p.X0, p.DX) }
func (p Panel) y() axis { return newAxis(p.Rows, p.Y0, p.DY) }

func (a axis) lo() float64          { return a.first - a.step/2 }
func (a axis) hi() float64          { return a.lo() + float64(a.n)*a.step }
func (a axis) length() float64      { return a.hi() - a.lo() }
func (a axis) holds(v float64) bool { return a.lo() <= v && v <= a.hi() }

// cut returns the axis that covers the same range with n cells.
func (a axis) cut(n int) axis {
	step := a.length() / float64(n)
	return axis{n, a.lo() + step/2, step}
}

func finite(v float64) bool { return math.Abs(v) <= math.MaxFloat64 }

func (p Panel) check() error {
	if p.Columns < 1 || p.Rows < 1 || len(p.Values)%p.Rows != 0 || len(p.Values)/p.Rows != p.Columns {
		return fmt.Errorf("%d values do not make a panel of %d columns and %d rows", len(p.Values), p.Columns, p.Rows)
	}
	for _, a := range []axis{p.x(), p.y()} {
		if !finite(a.length()) || a.length() <= 0 {
			return fmt.Errorf("an axis starts at %g with spacing %g: both must be finite, and the spacing positive", a.first, a.step)
		}
	}
	return nil
}

// A tap is the weights of consecutive points in one pixel.
type tap struct {
	start   int
	weights []float64
}

// taps returns a tent filter for each point of to. The tent is as wide as the
// coarser spacing, so it averages when shrinking and interpolates when enlarging.
func (a axis) taps(to axis) []tap {
	last := float64(a.n - 1)
	radius := min(max(1, to.step/a.step), last+1)
	taps := make([]tap, to.n)
	for k := range taps {
		centre := min(max((to.first+float64(k)*to.step-a.first)/a.step, 0), last)
		t := tap{start: max(int(math.Floor(centre-radius))+1, 0)}
		var sum float64
		for i := t.start; i < a.n && float64(i) < centre+radius; i++ {
			weight := radius - math.Abs(float64(i)-centre)
			t.weights = append(t.weights, weight)
			sum += weight
		}
		for i := range t.weights {
			t.weights[i] /= sum
		}
		taps[k] = t
	}
	return taps
}

// resample returns the values on other axes, in the same order. What is not finite spoils the pixels that it touches.
func (p Panel) resample(x, y axis) []float64 {
	out := make([]float64, 0, x.n*y.n)
	column := make([]float64, p.Rows)
	down := p.y().taps(y)
	for _, across := range p.x().taps(x) {
		clear(column)
		for i, weight := range across.weights {
			for j, v := range p.Values[(across.start+i)*p.Rows:][:p.Rows] {
				column[j] += weight * v
			}
		}
		for _, t := range down {
			var sum float64
			for j, weight := range t.weights {
				sum += weight * column[t.start+j]
			}
			out = append(out, sum)
		}
	}
	return out
}
