package checkpoint

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/halogo/halogo/internal/foreign"
	"github.com/halogo/halogo/internal/native/hdf5"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// Reader is a file that every rank has open for reading.
type Reader struct {
	comm *mpi.Comm
	file *hdf5.File
	path string
}

// Open opens the file at path, which every rank must be able to see.
func Open(c *mpi.Comm, path string) (*Reader, error) {
	if err := samePath(c, path); err != nil {
		return nil, wrap("Open", err)
	}
	file, err := hdf5.Open(path)
	if err := mpi.Agree(c, err); err != nil {
		if file != nil {
			_ = file.Close() // another rank's failure is the one that matters
		}
		return nil, err
	}
	return &Reader{c, file, path}, nil
}

// Close closes the file. It is local.
func (r *Reader) Close() error {
	if r == nil {
		return wrap("Reader.Close", errNoReader)
	}
	return wrap("Reader.Close", r.file.Close())
}

var errNoReader, errNoDataset = errors.New("the reader is nil"), errors.New("the dataset is nil")

// Dataset is an array of integers, floats or complex numbers, of any width and byte order, in an open file.
type Dataset struct {
	reader   *Reader
	variable *foreign.Variable
}

// Dataset finds a dataset by its path in the file. The empty name stands for the file's only
// dataset. What NetCDF and MATLAB store for their own use, or for text, is refused and does not count.
// It is an error if values that lie in other files are not there.
func (r *Reader) Dataset(name string) (*Dataset, error) {
	if r == nil {
		return nil, wrap("Reader.Dataset", errNoReader)
	}
	if err := mesh.SameEverywhere(r.comm, "datasets", name); err != nil {
		return nil, wrap("Reader.Dataset", err)
	}
	v, err := foreign.Find(r.file, name)
	if err := mpi.Agree(r.comm, err); err != nil {
		return nil, err
	}
	return &Dataset{r, v}, nil
}

// Name returns the dataset's path in its file, without the leading slash.
func (d *Dataset) Name() string {
	if d == nil {
		return ""
	}
	return d.variable.Name
}

// File returns the path of the file that holds the dataset, which an external link makes another than the one opened.
func (d *Dataset) File() string {
	if d == nil {
		return ""
	}
	return d.variable.Data.File()
}

// Files returns the absolute paths of all files that the dataset needs: its own, those with the links
// that lead to it, the sources of a virtual dataset, and external storage.
func (d *Dataset) Files() []string {
	if d == nil {
		return nil
	}
	return d.variable.Data.Files()
}

// Dimension is what a file says of an axis, in NetCDF's dimensions, HDF5's scales and labels, or an attribute "axes".
type Dimension struct {
	Name        string   // empty if it has none
	Coordinates *Dataset // nil if it has none
}

// Dimensions describes each axis. It is local.
func (d *Dataset) Dimensions() ([]Dimension, error) {
	if d == nil {
		return nil, wrap("Dataset.Dimensions", errNoDataset)
	}
	names, coordinates, err := d.variable.Dimensions()
	all := make([]Dimension, len(names))
	for axis, name := range names {
		all[axis].Name = name
		if v := coordinates[axis]; v != nil {
			all[axis].Coordinates = &Dataset{d.reader, v}
		}
	}
	return all, err
}

// Shape returns the extent of each axis.
func (d *Dataset) Shape() []int {
	if d == nil {
		return nil
	}
	return d.variable.Data.Shape()
}

// Attr returns an attribute of the dataset: a string, numbers as a []float64, or nil if there is none. It is local.
func (d *Dataset) Attr(name string) (any, error) {
	if d == nil {
		return nil, wrap("Dataset.Attr", errNoDataset)
	}
	return optional(d.variable.Data.Attr(name))
}

// Attr returns an attribute of the file, as [Dataset.Attr] does.
func (r *Reader) Attr(name string) (any, error) {
	if r == nil {
		return nil, wrap("Reader.Attr", errNoReader)
	}
	return optional(r.file.Attr(name))
}

func optional(value any, err error) (any, error) {
	if errors.Is(err, hdf5.ErrNoAttr) {
		return nil, nil
	}
	return value, err
}

// ReadArray fills dst with a box of the dataset, converted to T. NetCDF's packing is undone, and
// its missing and invalid values become NaN. A finite value beyond T's range is an error, and so is a complex
// dataset for a real T. It is local.
func ReadArray[T stencil.Number](d *Dataset, box stencil.Box, dst []T) error {
	if d == nil {
		return wrap("ReadArray", errNoDataset)
	}
	if narrow, ok := any(dst).([]float32); ok {
		return readNarrow(d, narrow, box)
	}
	if err := hdf5.Read(d.variable.Data, box.Lo, box.Hi, dst); err != nil || d.variable.Packing == nil {
		return err
	}
	switch dst := any(dst).(type) {
	case []float64:
		for i, v := range dst {
			dst[i] = d.variable.Packing.Unpack(v)
		}
	case []complex128:
		for i, v := range dst {
			dst[i] = complex(d.variable.Packing.Unpack(real(v)), 0)
		}
	}
	return nil
}

// readNarrow goes by way of float64 to unpack, and to tell an infinity in the file from an overflow, which HDF5 does not report.
func readNarrow(d *Dataset, dst []float32, box stencil.Box) error {
	if d.variable.Packing == nil {
		if err := hdf5.Read(d.variable.Data, box.Lo, box.Hi, dst); err != nil || !slices.ContainsFunc(dst, infinite) {
			return err
		}
	} else if err := d.variable.Data.CheckBox(box.Lo, box.Hi, len(dst)); err != nil {
		return err
	}
	var wide []float64
	for chunk := range box.Chunks(mesh.ChunkPoints) {
		wide = slices.Grow(wide[:0], chunk.Len())[:chunk.Len()] // a box of over three axes is one chunk
		if err := ReadArray(d, chunk, wide); err != nil {
			return err
		}
		for n, index := range chunk.Points() {
			if dst[n] = float32(wide[n]); infinite(dst[n]) && !infinite(wide[n]) {
				return fmt.Errorf("%s: the dataset %s holds %v at %v, which is beyond the range of float32",
					d.reader.path, d.Name(), wide[n], index)
			}
		}
		dst = dst[len(wide):]
	}
	return nil
}

func infinite[T stencil.Real](v T) bool { return math.IsInf(float64(v), 0) }

// Read sets a field from a dataset of its grid's shape. Each rank reads its own part.
func Read[T stencil.Number](d *Dataset, dst *stencil.Field[T]) error {
	if d == nil {
		return wrap("Read", errNoDataset)
	}
	inner := (*mesh.Field[T])(dst)
	if err := mpi.Agree(d.reader.comm, inner.Usable()); err != nil {
		return wrap("Read", err)
	}
	grid := dst.Grid()
	if !slices.Equal(d.Shape(), grid.Shape()) {
		return fmt.Errorf("%s: the dataset %s has the shape %v, and the grid %v",
			d.reader.path, d.Name(), d.Shape(), grid.Shape())
	}
	err := inner.Visit(inner.Grid().Owned(), mesh.Write, func(chunk geom.Box, values []T) error {
		axes := len(grid.Shape())
		return ReadArray(d, stencil.Box{Lo: geom.Narrow(chunk.Lo, axes), Hi: geom.Narrow(chunk.Hi, axes)}, values)
	})
	return mpi.Agree(inner.Grid().Comm(), err)
}
