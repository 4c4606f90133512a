package wave

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/halogo/halogo/cmd/halogo/internal/cli"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/segy"
)

func isSEGY(path string) bool {
	return slices.Contains([]string{".sgy", ".segy"}, strings.ToLower(filepath.Ext(path)))
}

// fromSEGY opens a model with a trace for each column. Rank 0 alone reads all the headers.
func fromSEGY(world *mpi.Comm, s settings) (m *model, err error) {
	file, err := segy.Open(s.model)
	defer func() {
		if err = cli.Bad(err); err != nil {
			_ = file.Close() // it was only read
		}
	}()
	if err := mpi.Agree(world, err); err != nil {
		return nil, err
	}
	g := make([]geometry, 1)
	if world.Rank() == 0 {
		g[0], err = geometryOf(file)
	}
	if err != nil && s.shape != nil {
		g[0].Places, err = lattice{}, nil // sound numbers of lines still tell the sorting
	}
	if err := mpi.Agree(world, err); err != nil {
		return nil, fmt.Errorf("%s: %w: if it does hold an even grid, give --shape and --spacing", s.model, err)
	}
	if err := mpi.Bcast(world, g, 0); err != nil {
		return nil, err
	}
	m = &model{name: s.model, files: []string{s.model}, unit: s.units, close: file.Close}
	if err := m.describeTraces(file, g[0], s); err != nil {
		return nil, fmt.Errorf("%s: %w", m.name, err)
	}
	return m, nil
}

// describeTraces takes from the headers what the flags do not state.
func (m *model) describeTraces(file *segy.Reader, g geometry, s settings) (err error) {
	info := file.Info()
	if err := m.arrange(info, g, s); err != nil {
		return err
	}
	if info.Feet && m.unit == "" {
		return errors.New("its lengths are in feet, and its speeds may be too: give --units ft/s, or --units m/s")
	}
	stored := m.layout.inFile(stencil.Box{Lo: make([]int, len(m.shape)), Hi: m.shape}, m.shape).Hi
	part := func(box stencil.Box, dst []float64) error { return readColumns(file, stored, box, dst) }
	scale := metresASecond(cmp.Or(m.unit, "m/s"))
	m.read = func(dst []float64, box stencil.Box) error {
		err := m.layout.read(part, m.shape, box, dst)
		floats.Scale(scale, dst)
		return cli.Bad(err)
	}
	if s.spacing == nil {
		m.spacing, err = spacingOfTraces(info, g.Places, m.layout)
	}
	return err
}

// arrange sets the shape, and the order of the axes.
func (m *model) arrange(info segy.Info, g geometry, s settings) (err error) {
	found := cmp.Or(g.Places, g.Lines, lattice{Rows: 1, Columns: info.Traces})
	stored := []int{found.Rows, found.Columns, info.Samples}
	if found.Rows == 1 {
		stored = stored[1:]
	}
	if s.shape != nil && !usableShape(s.shape) {
		return fmt.Errorf("--shape is %s, but must be 2 or 3 positive numbers", cli.List(s.shape))
	}
	axes := cmp.Or(len(s.shape), len(stored))
	m.layout = layout{stored: []int{0, 1, 2}[:axes]}
	lead := g.Places.leads()
	switch {
	case s.axes != "":
		m.layout, err = flaggedLayout(axesOf[axes], s.axes)
		m.reading = "its axes are those of --axes"
	case axes == 2:
		m.reading = "x runs along its traces"
	case lead >= 0:
		m.reading = "x and y run along the axes of its coordinates"
	case g.Lines.leads() >= 0:
		lead = g.Lines.leads()
		m.reading = "x counts its inlines, and y its crosslines"
	default:
		m.reading = "y is the faster axis of its traces"
	}
	if s.axes == "" && axes == 3 && lead == 1 {
		m.layout.stored = []int{1, 0, 2}
	}
	switch {
	case err != nil:
		return err
	case m.layout.stored[axes-1] != axes-1:
		return fmt.Errorf("--axes is %s, but must end with z or -z, which a trace's samples follow", s.axes)
	case s.shape == nil:
		m.shape = inModelOrder(m.layout, stored)
		return nil
	}
	m.shape = s.shape
	traces := stencil.Box{Lo: make([]int, axes-1), Hi: s.shape[:axes-1]}.Len()
	if traces != info.Traces || s.shape[axes-1] != info.Samples {
		return fmt.Errorf("--shape is %s, but it has %d traces of %d samples",
			cli.List(s.shape), info.Traces, info.Samples)
	}
	if len(stored) == 3 && (axes != 3 || !slices.Equal(inModelOrder(m.layout, stored), s.shape)) {
		return fmt.Errorf("--shape is %s, but its headers show %d lines of %d traces: "+
			"leave --shape out, or check --axes",
			cli.List(s.shape), found.Rows, found.Columns)
	}
	return nil
}

// spacingOfTraces returns it in metres, and in the model's order. The interval of the samples has no unit for
// depth, and is often a program's default, so it counts only where it repeats a spacing of the traces.
func spacingOfTraces(info segy.Info, places lattice, l layout) ([]float64, error) {
	var spacing []float64
	switch {
	case places.Rows == 0 || (places.Rows > 1) != (len(l.stored) == 3):
		return nil, errors.New("its headers have no coordinates that tell the spacing: give --spacing")
	case places.Rows > 1:
		spacing = append(spacing, places.spacing(0))
	}
	spacing = append(spacing, places.spacing(1))
	repeats := func(h float64) bool {
		return slices.ContainsFunc(spacing, func(across float64) bool { return math.Abs(across-h) <= 1e-3*h })
	}
	const coarsest = 200 // beyond which the coordinates, too, are thousandths that lack their scalar
	down := info.Interval
	if down > coarsest {
		down /= 1000
	}
	sure := repeats(down)
	spacing = inModelOrder(l, append(spacing, down))
	if info.Feet {
		floats.Scale(foot, spacing)
	}
	across := cli.List(spacing[:len(spacing)-1])
	switch {
	case down == 0:
		return nil, fmt.Errorf("it states no one interval of its samples: give --spacing %s,DZ in m", across)
	case !sure:
		return nil, fmt.Errorf("its traces are %s m apart, but the interval of its samples, %v, has no unit of depth: "+
			"give --spacing, such as %s", across, info.Interval, cli.List(spacing))
	}
	return spacing, nil
}

// readColumns fills dst with a box of the array that the traces make, which has that shape.
func readColumns(file *segy.Reader, shape []int, box stencil.Box, dst []float64) error {
	if len(shape) == 2 {
		return segy.Read(file, box, dst)
	}
	for row := box.Lo[0]; row < box.Hi[0]; row++ {
		first := row * shape[1]
		line := stencil.Box{Lo: []int{first + box.Lo[1], box.Lo[2]}, Hi: []int{first + box.Hi[1], box.Hi[2]}}
		if err := segy.Read(file, line, dst[:line.Len()]); err != nil {
			return err
		}
		dst = dst[line.Len():]
	}
	return nil
}
