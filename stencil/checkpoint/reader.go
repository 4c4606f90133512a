package checkpoint

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/halogo/halogo/internal/native/hdf5"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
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
func (r *Reader) Close() error { return r.file.Close() }

// Dataset is an array of integers, floats or complex numbers, of any width and byte order, in an open file.
type Dataset struct {
	comm    *mpi.Comm
	data    *hdf5.Dataset
	packing *packing // nil if the stored numbers are the values
	name    string
	path    string
}

// Dataset finds a dataset by its path in the file. The empty name stands for the file's only
// dataset. What NetCDF and MATLAB store for their own use, or for text, is refused and does not count.
func (r *Reader) Dataset(name string) (*Dataset, error) {
	d, err := r.find(name)
	if err := mpi.Agree(r.comm, err); err != nil {
		return nil, err
	}
	return d, nil
}

func (r *Reader) find(name string) (_ *Dataset, err error) {
	if name == "" {
		if name, err = r.onlyDataset(); err != nil {
			return nil, err
		}
	}
	d := &Dataset{comm: r.comm, name: strings.TrimPrefix(name, "/"), path: r.path}
	if d.data, err = r.file.Dataset(d.name); err != nil {
		return nil, err
	}
	if err = checkMeaning(d.name, d.data); err == nil {
		d.packing, err = packingOf(d.data)
	}
	if err == nil && d.packing != nil && strings.HasPrefix(d.data.Type(), "complex") {
		err = errors.New("it is complex, and has NetCDF's attributes for packed or missing real values")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: dataset %q: %w", d.path, d.name, err)
	}
	return d, nil
}

func (r *Reader) onlyDataset() (string, error) {
	all, err := r.file.Datasets()
	if err != nil {
		return "", err
	}
	names := slices.DeleteFunc(slices.Clone(all), func(name string) bool {
		if matlabInternal(name) {
			return true
		}
		data, err := r.file.Dataset(name)
		return err == nil && checkMeaning(name, data) != nil
	})
	const shown = 20
	switch {
	case len(all) == 0:
		return "", fmt.Errorf("%s holds no dataset", r.path)
	case len(names) == 0:
		return all[len(all)-1], nil // whose refusal gives the reason; MATLAB's internals sort first
	case len(names) > 1:
		return "", fmt.Errorf("%s holds %d datasets, so name one, such as: %s", r.path, len(names), strings.Join(names[:min(shown, len(names))], ", "))
	}
	return names[0], nil
}

// Name returns the dataset's path in its file, without the leading slash.
func (d *Dataset) Name() string { return d.name }

// File returns the path of the file that holds the dataset, which an external link makes another than the one opened.
func (d *Dataset) File() string { return d.data.File() }

// Shape returns the extent of each axis.
func (d *Dataset) Shape() []int { return d.data.Shape() }

// Attr returns an attribute of the dataset: a string, numbers as a []float64, or nil if there is none. It is local.
func (d *Dataset) Attr(name string) (any, error) { return optional(d.data.Attr(name)) }

// Attr returns an attribute of the file, as [Dataset.Attr] does.
func (r *Reader) Attr(name string) (any, error) { return optional(r.file.Attr(name)) }

func optional(value any, err error) (any, error) {
	if errors.Is(err, hdf5.ErrNoAttr) {
		return nil, nil
	}
	return value, err
}

// ReadArray fills dst with a box of the dataset, converted to T. NetCDF's packing is undone, and
// its missing values become NaN. A finite value beyond T's range is an error, and so is a complex
// dataset for a real T. It is local.
func ReadArray[T stencil.Number](d *Dataset, box stencil.Box, dst []T) error {
	if narrow, ok := any(dst).([]float32); ok {
		return readNarrow(d, narrow, box)
	}
	if err := hdf5.Read(d.data, box.Lo, box.Hi, dst); err != nil || d.packing == nil {
		return err
	}
	switch dst := any(dst).(type) {
	case []float64:
		for i, v := range dst {
			dst[i] = d.packing.unpack(v)
		}
	case []complex128:
		for i, v := range dst {
			dst[i] = complex(d.packing.unpack(real(v)), 0)
		}
	}
	return nil
}

// readNarrow goes by way of float64 to unpack, and to tell an infinity in the file from an overflow, which HDF5 does not report.
func readNarrow(d *Dataset, dst []float32, box stencil.Box) error {
	if d.packing == nil {
		if err := hdf5.Read(d.data, box.Lo, box.Hi, dst); err != nil || !slices.ContainsFunc(dst, infinite) {
			return err
		}
	} else if err := d.data.CheckBox(box.Lo, box.Hi, len(dst)); err != nil {
		return err
	}
	buffer := make([]float64, min(len(dst), mesh.ChunkPoints))
	for chunk := range box.Chunks(mesh.ChunkPoints) {
		wide := buffer[:chunk.Len()]
		if err := ReadArray(d, chunk, wide); err != nil {
			return err
		}
		for n, index := range chunk.Points() {
			if dst[n] = float32(wide[n]); infinite(dst[n]) && !infinite(wide[n]) {
				return fmt.Errorf("%s: the dataset %s holds %v at %v, which is beyond the range of float32", d.path, d.name, wide[n], index)
			}
		}
		dst = dst[len(wide):]
	}
	return nil
}

func infinite[T stencil.Real](v T) bool { return math.IsInf(float64(v), 0) }

// Read sets a field from a dataset of its grid's shape. Each rank reads its own part.
func Read[T stencil.Number](d *Dataset, dst *stencil.Field[T]) error {
	inner := (*mesh.Field[T])(dst)
	if err := mpi.Agree(d.comm, inner.Usable()); err != nil {
		return fmt.Errorf("checkpoint.Read: %w", err)
	}
	grid := dst.Grid()
	if !slices.Equal(d.Shape(), grid.Shape()) {
		return fmt.Errorf("%s: the dataset %s has the shape %v, and the grid %v", d.path, d.name, d.Shape(), grid.Shape())
	}
	values := make([]T, min(grid.Owned().Len(), mesh.ChunkPoints))
	var err error
	for chunk := range grid.Owned().Chunks(mesh.ChunkPoints) {
		if err = ReadArray(d, chunk, values[:chunk.Len()]); err == nil {
			err = dst.Set(chunk, values[:chunk.Len()])
		}
		if err != nil {
			break
		}
	}
	return mpi.Agree(inner.Grid().Comm(), err)
}
