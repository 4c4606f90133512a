package hdf5

import (
	"errors"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"
	"unsafe"

	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/internal/native/hdf5/h5"
)

// ErrNoDataset matches the error for a name that is not in the file.
var ErrNoDataset = errors.New("no such dataset")

// Dataset is an array of real or complex numbers in a file. It stays open until the file is closed.
type Dataset struct {
	file    *File
	name    string
	id      int64
	shape   []int
	home    string
	element element
	files   []string
	needed  map[string]int64 // as in storage
}

// Name returns the path in the file, without the leading slash.
func (d *Dataset) Name() string { return d.name }

// Shape returns the extents, slowest axis first. A scalar has none.
func (d *Dataset) Shape() []int { return slices.Clone(d.shape) }

// File returns the path of the file that holds an opened dataset, which an external link may have led to.
func (d *Dataset) File() string { return d.home }

// Type returns "float32", "float64" or "complex128" if just that is stored, in either byte order,
// and otherwise a short description such as "int16".
func (d *Dataset) Type() string { return d.element.name }

// Fill returns the value that a real dataset has where nothing was written, or 0 if it has no such value.
func (d *Dataset) Fill() (value float64, err error) {
	err = d.file.run(d.subject(), func(op *operation) error {
		op.Pget_fill_value(op.own(op.Dget_create_plist(d.id)), op.NativeDouble, unsafe.Pointer(&value))
		return nil
	})
	return value, err
}

// Offset returns the place in the file of a contiguous dataset's bytes, or 0 if it is empty. Anyone
// may write there, even while the file is open, unless Read or Write, which buffer, is used on the dataset too.
func (d *Dataset) Offset() (int64, error) {
	var offset int64
	err := d.file.run(d.subject(), func(op *operation) error {
		if slices.Contains(d.shape, 0) {
			return nil
		}
		if offset = int64(op.Dget_offset(d.id)); offset < 0 {
			return errors.New("its values do not lie in one piece of the file")
		}
		return nil
	})
	return max(offset, 0), err
}

func (d *Dataset) subject() string { return fmt.Sprintf("dataset %q", d.name) }

// newDataset spells the name as Datasets does.
func (f *File) newDataset(name string) *Dataset {
	return &Dataset{file: f, name: path.Clean("/" + name)[1:]}
}

// Dataset opens a dataset of integers, floats or complex numbers. The name may start with a slash.
// It is an error if values that lie in other files are not there.
func (f *File) Dataset(name string) (*Dataset, error) {
	d := f.newDataset(name)
	err := f.run(d.subject(), func(op *operation) (err error) {
		if open := f.datasets[d.name]; open != nil {
			d = open
			return nil
		}
		if err := checkName("/" + d.name); err != nil {
			return err
		}
		s := newStorage(op)
		d.id, err = s.open(f.id, d.name)
		if err != nil {
			return err
		}
		if err := s.survey(d); err != nil {
			op.own(d.id)
			return err
		}
		f.datasets[d.name] = d
		return nil
	})
	if err != nil {
		return nil, err
	}
	return d, nil
}

// inspect returns the shape and element of an object, which must be a dataset of numbers.
func (op *operation) inspect(object int64) (shape []int, e element, err error) {
	switch kind := op.Iget_type(object); {
	case kind == h5.H5I_GROUP:
		return nil, e, errors.New("it is a group, not a dataset")
	case kind != h5.H5I_DATASET:
		return nil, e, errors.New("it is a named type, not a dataset")
	}
	space := op.own(op.Dget_space(object))
	var stored extents
	rank := op.check(op.Sget_simple_extent_dims(space, &stored[0], nil))
	if e, err = op.describe(op.own(op.Dget_type(object))); err != nil {
		return nil, e, err
	}
	if op.Sget_simple_extent_type(space) == h5.H5S_NULL {
		return nil, e, errors.New("it has no shape and no values")
	}
	shape = make([]int, rank)
	for i, n := range stored[:rank] {
		if n > math.MaxInt {
			return nil, e, fmt.Errorf("its shape %v is too large", stored[:rank])
		}
		shape[i] = int(n)
	}
	if _, ok := product(shape); !ok {
		return nil, e, fmt.Errorf("its shape %v is too large", shape)
	}
	return shape, e, op.err
}

// CreateDataset adds a contiguous little-endian dataset, and the groups above it that are missing.
// It writes no values. Complex numbers are the compound {r, i}, as in h5py.
func CreateDataset[T elem.Number](f *File, name string, shape []int) (*Dataset, error) {
	d := f.newDataset(name)
	d.shape, d.element = slices.Clone(shape), elementOf[T]()
	err := f.change(d.subject(), func(op *operation) error {
		if err := checkName(d.name); err != nil {
			return err
		}
		if err := checkShape(shape, elem.Size[T]()); err != nil {
			return err
		}
		if err := op.makeGroups(f.id, d.name); err != nil {
			return err
		}
		if op.check(op.Lexists(f.id, d.name, h5.H5P_DEFAULT)) > 0 {
			return errors.New("the name exists already")
		}
		creation := op.creation(op.DatasetCreate)
		// Otherwise the order of the first writes would decide the file's layout.
		op.check(op.Pset_alloc_time(creation, h5.H5D_ALLOC_TIME_EARLY))
		op.check(op.Pset_fill_time(creation, h5.H5D_FILL_TIME_NEVER))
		_, stored := typesOf[T](op, d.element)
		d.id = op.check64(op.Dcreate2(f.id, d.name, stored, op.space(shape), h5.H5P_DEFAULT, creation, h5.H5P_DEFAULT))
		if d.id >= 0 {
			f.datasets[d.name] = d
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return d, nil
}

func checkShape(shape []int, elementSize int) error {
	if len(shape) > h5.H5S_MAX_RANK {
		return fmt.Errorf("the shape has %d axes, and HDF5 allows %d", len(shape), h5.H5S_MAX_RANK)
	}
	if slices.ContainsFunc(shape, func(n int) bool { return n < 0 }) {
		return fmt.Errorf("the shape %v has a negative extent", shape)
	}
	if n, ok := product(shape); !ok || n > math.MaxInt/elementSize {
		return fmt.Errorf("the shape %v is too large", shape)
	}
	return nil
}

// product multiplies extents, and reports false on overflow.
func product(shape []int) (int, bool) {
	if slices.Contains(shape, 0) {
		return 0, true
	}
	total := 1
	for _, n := range shape {
		if total > math.MaxInt/n {
			return 0, false
		}
		total *= n
	}
	return total, true
}

// makeGroups creates the groups above name. HDF5 could, but would stamp them with the time.
func (op *operation) makeGroups(file int64, name string) error {
	parts := strings.Split(name, "/")
	for i := 1; i < len(parts) && op.err == nil; i++ {
		group := strings.Join(parts[:i], "/")
		if op.check(op.Lexists(file, group, h5.H5P_DEFAULT)) == 0 {
			op.own(op.Gcreate2(file, group, h5.H5P_DEFAULT, op.creation(op.GroupCreate), h5.H5P_DEFAULT))
		} else if kind := op.Iget_type(op.own(op.Oopen(file, group, h5.H5P_DEFAULT))); op.err == nil && kind != h5.H5I_GROUP {
			return fmt.Errorf("%q is not a group", group)
		}
	}
	return op.err
}
