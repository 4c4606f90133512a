package wave

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/halogo/halogo/cmd/halogo/internal/cli"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/checkpoint"
)

// chunkPoints bounds how much of a model a rank holds at once.
const chunkPoints = 1 << 22

// model is speeds in m/s, read a box at a time.
type model struct {
	name     string
	files    []string // all that it needs
	layout   layout
	reading  string // how a SEG-Y file's traces were arranged, in words
	unit     string // the file's, or "" if none is stated
	labelled bool   // the unit is from an attribute
	shape    []int
	spacing  []float64
	read     func(dst []float64, box stencil.Box) error
	close    func() error
}

func openModel(world *mpi.Comm, s settings) (m *model, err error) {
	switch {
	case s.model == "":
		m, err = builtIn(s.shape)
	case isSEGY(s.model):
		m, err = fromSEGY(world, s)
	case s.shape != nil:
		err = cli.Badf("--shape is for the built-in model and for SEG-Y; an HDF5 file's model has its own")
	default:
		m, err = fromFile(world, s)
	}
	if err != nil {
		return nil, err
	}
	origin := "the spacing attribute of " + m.name
	if isSEGY(s.model) {
		origin = "the spacing of " + m.name
	}
	if s.spacing != nil {
		m.spacing, origin = s.spacing, "--spacing"
	}
	given := m.spacing
	if len(given) == 1 {
		m.spacing = slices.Repeat(given, len(m.shape))
	}
	if len(m.spacing) != len(m.shape) || slices.ContainsFunc(given, func(h float64) bool { return !(h >= 1e-12 && h <= 1e12) }) { // 1/h^2 must suit a float32
		_ = m.close() // it was only read
		return nil, cli.Badf("%s is %s, but must be one positive number or %d, from 1e-12 to 1e12", origin, cli.List(given), len(m.shape))
	}
	if m.reading != "" {
		say(world, "%s has %s points, %s m apart; %s", m.name, cli.List(m.shape), cli.List(m.spacing), m.reading)
	}
	return m, nil
}

func positive(x float64) bool { return x > 0 && x <= math.MaxFloat64 }

func usableShape(shape []int) bool {
	return (len(shape) == 2 || len(shape) == 3) && slices.Min(shape) > 0
}

// splitModel parts FILE:DATASET, either of which may hold a colon, after the longest FILE that exists.
func splitModel(flag string) (path, dataset string) {
	for end := len(flag); end > 0; end = strings.LastIndexByte(flag[:end], ':') {
		if _, err := os.Stat(flag[:end]); err == nil {
			return flag[:end], strings.TrimPrefix(flag[end:], ":")
		}
	}
	if i := strings.LastIndexByte(flag, ':'); i > 0 {
		return flag[:i], flag[i+1:]
	}
	return flag, ""
}

func fromFile(world *mpi.Comm, s settings) (m *model, err error) {
	path, name := splitModel(s.model)
	file, err := checkpoint.Open(world, path)
	if err != nil {
		return nil, cli.Bad(err)
	}
	defer func() {
		if err = cli.Bad(err); err != nil {
			_ = file.Close() // it was only read
		}
	}()
	data, err := file.Dataset(name)
	if err != nil {
		return nil, err
	}
	m = &model{name: path + ":" + data.Name(), files: append(data.Files(), path), close: file.Close}
	if err := mpi.Agree(world, m.describe(file, data, s)); err != nil {
		return nil, fmt.Errorf("%s: %w", m.name, err)
	}
	return m, nil
}

// describe takes from the file what the flags do not state.
func (m *model) describe(file *checkpoint.Reader, data *checkpoint.Dataset, s settings) (err error) {
	if !usableShape(data.Shape()) {
		return fmt.Errorf("it has the shape (%s), but a model has 2 or 3 axes with points on each", cli.List(data.Shape()))
	}
	m.layout, err = layoutOf(data, s.axes)
	if err != nil {
		return err
	}
	if err := checkEven(data); err != nil {
		return err
	}
	m.shape = inModelOrder(m.layout, data.Shape())
	m.unit = s.units
	if m.unit == "" {
		m.unit, m.labelled = unitOf(file, data), true
	}
	scale := metresASecond(cmp.Or(m.unit, "m/s"))
	if scale == 0 {
		return fmt.Errorf("it is in %.40q, which is no known unit of speed: give --units, such as m/s", m.unit)
	}
	part := func(box stencil.Box, dst []float64) error { return checkpoint.ReadArray(data, box, dst) }
	m.read = func(dst []float64, box stencil.Box) error {
		err := m.layout.read(part, m.shape, box, dst)
		floats.Scale(scale, dst)
		return cli.Bad(err)
	}
	if s.spacing == nil {
		m.spacing, err = spacingOf(data, m.layout, scale)
	}
	return err
}

// unitOf returns the dataset's unit, or else the file's if that is one of speed, or "".
func unitOf(file *checkpoint.Reader, data *checkpoint.Dataset) string {
	names := []string{"units", "unit", "Units", "Unit", "UNITS"}
	for _, name := range names {
		value, err := data.Attr(name)
		if err != nil {
			return "an unreadable attribute"
		}
		if text := strings.TrimSpace(fmt.Sprint(value)); value != nil && text != "" {
			return text
		}
	}
	for _, name := range names {
		if value, _ := file.Attr(name); metresASecond(fmt.Sprint(value)) != 0 {
			return fmt.Sprint(value)
		}
	}
	return ""
}

// spacingOf returns the attribute in metres, and in the model's order.
func spacingOf(data *checkpoint.Dataset, l layout, speedScale float64) ([]float64, error) {
	attribute, _ := data.Attr("spacing")
	spacing, _ := attribute.([]float64)
	stated := cmp.Or(textAttr(data, "spacing_units"), textAttr(data, "spacing_unit"))
	unit := cmp.Or(stated, "m")
	switch {
	case len(spacing) == 0:
		return nil, errors.New("it has no spacing attribute of numbers: give --spacing")
	case unitIn(lengths, unit) == 0:
		return nil, fmt.Errorf("its spacing is in %.40q, which is no known unit of length: give --spacing", unit)
	case stated == "" && speedScale == 1000 && slices.Max(spacing) < 1:
		return nil, fmt.Errorf("its spacing, %s, may be in km, as its speeds are: give --spacing in m", cli.List(spacing))
	case len(spacing) == len(l.stored):
		spacing = inModelOrder(l, spacing)
	}
	floats.Scale(unitIn(lengths, unit), spacing)
	return spacing, nil
}

// builtIn is water over sediments, which a salt dome has lifted. It stretches to any shape.
func builtIn(shape []int) (*model, error) {
	if shape == nil {
		shape = []int{401, 201}
	}
	if !usableShape(shape) {
		return nil, cli.Badf("--shape is %s, but must be 2 or 3 positive numbers", cli.List(shape))
	}
	last := len(shape) - 1
	read := func(dst []float64, box stencil.Box) error {
		depths := box.Hi[last] - box.Lo[last]
		for n, column := range (stencil.Box{Lo: box.Lo[:last], Hi: box.Hi[:last]}).Points() {
			squared := 0.0
			for axis, i := range column {
				d := ((float64(i)+0.5)/float64(shape[axis]) - [...]float64{0.6, 0.5}[axis]) / 0.16
				squared += d * d
			}
			lift := math.Exp(-squared)
			for k := range depths {
				dst[n*depths+k] = layered((float64(box.Lo[last]+k)+0.5)/float64(shape[last]), lift)
			}
		}
		return nil
	}
	m := &model{name: "built-in", shape: shape, spacing: []float64{10}, read: read, close: func() error { return nil }}
	m.layout.stored = []int{0, 1, 2}[:len(shape)]
	return m, nil
}

// layered returns the speed at a depth from 0 to 1, where the dome has reached the share lift of its height.
func layered(depth, lift float64) float64 {
	switch {
	case depth < 0.15:
		return 1500
	case depth < 0.33-0.06*lift:
		return 1900
	case depth < 0.52-0.14*lift:
		return 2400
	case depth < 0.72-0.25*lift:
		return 2900
	case depth < 0.92-0.38*lift:
		return 3400
	}
	return 4400
}
