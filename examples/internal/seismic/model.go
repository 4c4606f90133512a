// Package seismic holds what the examples rtm and fwi share: the velocity model and its flags, and their pictures.
package seismic

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/checkpoint"
	"github.com/halogo/halogo/stencil/segy"
)

var (
	file     = flag.String("model", "", "an HDF5 or SEG-Y `file` of speeds in m/s, along x and z (default: built in)")
	dataset  = flag.String("dataset", "", "the `name` of the speeds, if the file has several datasets")
	spacing  = flag.Float64("spacing", 10, "between the model's points, in m")
	decimate = flag.Int("decimate", 1, "use every `n`-th point of the model")
)

// Model is NX by NZ speeds, H apart. In two dimensions it is small, so each rank has all of it.
type Model struct {
	NX, NZ int
	H      float64
	Speeds []float32
}

func newModel(nx, nz int, h float64, speed func(i, k int) float32) *Model {
	m := &Model{nx, nz, h, make([]float32, nx*nz)}
	for n := range m.Speeds {
		m.Speeds[n] = speed(n/nz, n%nz)
	}
	return m
}

// At returns the speed at a point. It continues the model beyond its edges.
func (m *Model) At(i, k int) float32 {
	return m.Speeds[min(max(i, 0), m.NX-1)*m.NZ+min(max(k, 0), m.NZ-1)]
}

// Load returns the model that the flags name. If they name none, it has nx by nz points with the given speeds.
func Load(world *mpi.Comm, nx, nz int, speed func(i, k int) float32) (*Model, error) {
	if !(*spacing > 0) || *decimate < 1 {
		return nil, errors.New("--spacing and --decimate must be positive")
	}
	var m *Model
	var err error
	switch extension := strings.ToLower(filepath.Ext(*file)); {
	case *file == "":
		m = newModel(nx, nz, *spacing, speed)
	case extension == ".sgy" || extension == ".segy":
		m, err = readSEGY()
	default:
		m, err = readHDF5(world)
	}
	if err != nil {
		return nil, err
	}
	if slowest := slices.Min(m.Speeds); !(slowest >= 100) {
		return nil, fmt.Errorf("%s has the speed %g: give speeds of at least 100, in m/s", *file, slowest)
	}
	d := *decimate
	return newModel((m.NX-1)/d+1, (m.NZ-1)/d+1, m.H*float64(d), func(i, k int) float32 { return m.At(i*d, k*d) }), nil
}

func readSEGY() (m *Model, err error) {
	r, err := segy.Open(*file)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, r.Close()) }()
	return read(r.Info().Bounds().Shape(), func(box stencil.Box, dst []float32) error { return segy.Read(r, box, dst) })
}

func readHDF5(world *mpi.Comm) (m *Model, err error) {
	r, err := checkpoint.Open(world, *file)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, r.Close()) }()
	d, err := r.Dataset(*dataset)
	if err != nil {
		return nil, err
	}
	return read(d.Shape(), func(box stencil.Box, dst []float32) error { return checkpoint.ReadArray(d, box, dst) })
}

func read(shape []int, values func(stencil.Box, []float32) error) (*Model, error) {
	if len(shape) != 2 || slices.Min(shape) == 0 {
		return nil, fmt.Errorf("%s has the shape %v, but a model has points along x and z", *file, shape)
	}
	m := &Model{shape[0], shape[1], *spacing, make([]float32, shape[0]*shape[1])}
	return m, values(stencil.Box{Lo: []int{0, 0}, Hi: shape}, m.Speeds)
}

// Distance returns the root mean square of the differences between the model's speeds and others at its points.
func (m *Model) Distance(speeds []float32) float64 {
	squares := 0.0
	for n, speed := range speeds {
		squares += math.Pow(float64(speed-m.Speeds[n]), 2)
	}
	return math.Sqrt(squares / float64(len(speeds)))
}
