package wave

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/halogo/halogo/stencil/segy"
)

// pair is two numbers from a trace's header: coordinates, or numbers of lines.
type pair [2]float64

func (p pair) minus(q pair) pair { return pair{p[0] - q[0], p[1] - q[1]} }
func (p pair) length() float64   { return math.Hypot(p[0], p[1]) }

// lattice is the even grid on which traces lie, in the file's order. A single line has one row.
type lattice struct {
	Rows, Columns int
	Steps         [2]pair // from row to row, and within one
	Scatter       float64 // how far a trace lies from its place, at most
}

// fit lays rows of the given length over the points. Each must lie within a quarter of a step of its place.
func fit(points []pair, columns int) (l lattice, err error) {
	if len(points)%columns != 0 {
		return l, fmt.Errorf("make a first line of %d traces, and the file's %d are no whole lines",
			columns, len(points))
	}
	l = lattice{Rows: len(points) / columns, Columns: columns}
	shortest := math.Inf(1)
	for axis, end := range []int{len(points) - columns, columns - 1} {
		if gaps := float64([]int{l.Rows, l.Columns}[axis] - 1); gaps > 0 {
			span := points[end].minus(points[0])
			l.Steps[axis] = pair{span[0] / gaps, span[1] / gaps}
			shortest = min(shortest, l.Steps[axis].length())
		}
	}
	if shortest == 0 {
		return lattice{}, errors.New("repeat, as those of a gather do")
	}
	for n, p := range points {
		off := p.minus(points[0])
		for axis, index := range []float64{float64(n / columns), float64(n % columns)} {
			off = off.minus(pair{index * l.Steps[axis][0], index * l.Steps[axis][1]})
		}
		l.Scatter = max(l.Scatter, off.length())
		if !(off.length() < shortest/4) {
			return lattice{}, fmt.Errorf("lie on no even grid, as trace %d of %d shows, with (%v, %v)",
				n+1, len(points), p[0], p[1])
		}
	}
	return l, nil
}

// discover fits rows that end where the points first turn aside or back.
func discover(points []pair) (lattice, error) {
	first, columns := points[1].minus(points[0]), 2
	for columns < len(points) {
		step := points[columns].minus(points[columns-1])
		if step[0]*first[0]+step[1]*first[1] <= 0 {
			break
		}
		columns++
	}
	return fit(points, columns)
}

// spacing returns a step's length, with the fewest digits that the scatter of rounded coordinates allows.
func (l lattice) spacing(axis int) float64 {
	h := l.Steps[axis].length()
	doubt := 2*l.Scatter/float64([]int{l.Rows, l.Columns}[axis]-1) + 1e-9*h
	for digits := 0; ; digits++ {
		short, _ := strconv.ParseFloat(strconv.FormatFloat(h, 'e', digits, 64), 64) // it was just formatted
		if math.Abs(short-h) <= doubt {
			return short
		}
	}
}

// square reports whether the steps are at right angles, within a degree or the scatter.
func (l lattice) square() bool {
	a, b := l.Steps[0], l.Steps[1]
	side := min(a.length()*float64(l.Rows-1), b.length()*float64(l.Columns-1))
	return l.Rows == 1 || math.Abs(a[0]*b[0]+a[1]*b[1]) <= (math.Pi/180+2*l.Scatter/side)*a.length()*b.length()
}

// leads returns which of a pair alone changes from row to row, or -1.
func (l lattice) leads() int {
	for i := range 2 {
		if step := l.Steps[0]; math.Abs(step[1-i]) < 1e-3*math.Abs(step[i]) {
			return i
		}
	}
	return -1
}

// geometry is what the headers of a model's traces say. A lattice without rows is one that they do not give.
type geometry struct {
	Lines, Places lattice // by the inline and crossline numbers, and by the coordinates
}

// geometryOf reads every trace's header. It fails if they show that the traces are not those of an even grid.
func geometryOf(r *segy.Reader) (g geometry, err error) {
	var lines, others []pair
	var places [3][]pair
	var first segy.Header
	for trace := range r.Info().Traces {
		h, err := r.Header(trace)
		if err != nil {
			return g, err
		}
		if trace == 0 {
			first = h
		}
		if h.Delay != first.Delay {
			return g, fmt.Errorf("its traces begin at different depths, %v and %v", first.Delay, h.Delay)
		}
		lines = append(lines, pair{float64(h.Inline), float64(h.Crossline)})
		others = append(others, pair{float64(h.CDP), float64(h.Channel)})
		for i, p := range []pair{h.Midpoint, pair(h.Receiver[:2]), pair(h.Source[:2])} {
			places[i] = append(places[i], p)
		}
	}
	if varies(lines) {
		if g.Lines, err = discover(lines); err != nil {
			return g, fmt.Errorf("its inline and crossline numbers (bytes 189 and 193) %w", err)
		}
	}
	stated := slices.IndexFunc(places[:], varies)
	switch {
	case stated < 0 || first.Angular:
		return g, g.checkUnplaced(others)
	case g.Lines.Rows > 1:
		g.Places, err = fit(places[stated], g.Lines.Columns)
	default:
		g.Places, err = discover(places[stated])
	}
	if err == nil && !g.Places.square() {
		err = errors.New("lie on a grid whose axes are not at right angles")
	}
	if err != nil {
		return g, fmt.Errorf("its coordinates (from byte %d) %w", []int{181, 81, 73}[stated], err)
	}
	return g, nil
}

func varies(points []pair) bool {
	return slices.ContainsFunc(points, func(p pair) bool { return p != points[0] })
}

// checkUnplaced refuses to take traces for one line if numbers in their headers start again, as in a cube or gathers.
func (g geometry) checkUnplaced(numbers []pair) error {
	for i, name := range []string{"CDP numbers (byte 21)", "trace numbers (byte 13)"} {
		rising := slices.IsSortedFunc(numbers, func(p, q pair) int { return cmp.Compare(p[i], q[i]) })
		falling := slices.IsSortedFunc(numbers, func(p, q pair) int { return cmp.Compare(q[i], p[i]) })
		if g.Lines.Rows <= 1 && !rising && !falling {
			return fmt.Errorf("its %s start again, but no inline numbers or coordinates tell how its traces lie", name)
		}
	}
	return nil
}
