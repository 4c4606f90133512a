package hdf5

import (
	"cmp"
	"fmt"
	"slices"
	"unsafe"

	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/internal/native/dl"
	"github.com/halogo/halogo/internal/native/hdf5/h5"
)

// Read fills dst, which must have exactly the box's size, with the box [lo, hi),
// converting from whatever type is stored. Only a complex T takes complex values.
func Read[T elem.Number](d *Dataset, lo, hi []int, dst []T) error {
	if wide, ok := any(dst).([]complex128); ok && !d.element.complex {
		return readWidened(d, lo, hi, wide)
	}
	return d.file.run("reading "+d.subject(), func(op *operation) error {
		if d.element.complex && !elem.IsComplex[T]() {
			return fmt.Errorf("it holds complex values, which a %T cannot", T(0))
		}
		memory, stored, err := op.selectBox(d, lo, hi, len(dst))
		if err != nil || len(dst) == 0 {
			return err
		}
		if err := d.checkNeeded(); err != nil {
			return err
		}
		typ, _ := typesOf[T](op, d.element)
		if op.check(op.Dread(d.id, typ, memory, stored, h5.H5P_DEFAULT, unsafe.Pointer(&dst[0]))) < 0 {
			// Not asked beforehand: a writer skips an optional filter on chunks that it does not shrink.
			return op.missingFilter(d.id)
		}
		return d.checkDescriptors()
	})
}

// readWidened reads real values into the first half of dst's memory, and spreads them from the end.
func readWidened(d *Dataset, lo, hi []int, dst []complex128) error {
	reals := unsafe.Slice((*float64)(unsafe.Pointer(unsafe.SliceData(dst))), len(dst))
	if err := Read(d, lo, hi, reals); err != nil {
		return err
	}
	for i, v := range slices.Backward(reals) {
		dst[i] = complex(v, 0)
	}
	return nil
}

// Write stores src, which must have exactly the box's size, in the box [lo, hi).
func Write[T elem.Number](d *Dataset, lo, hi []int, src []T) error {
	return d.file.change("writing "+d.subject(), func(op *operation) error {
		if d.element.complex != elem.IsComplex[T]() {
			return fmt.Errorf("it holds %s values, not %T", d.Type(), T(0))
		}
		memory, stored, err := op.selectBox(d, lo, hi, len(src))
		if err != nil || len(src) == 0 {
			return err
		}
		typ, _ := typesOf[T](op, d.element)
		op.check(op.Dwrite(d.id, typ, memory, stored, h5.H5P_DEFAULT, unsafe.Pointer(&src[0])))
		return nil
	})
}

// CheckBox returns the error that Read gives for a box outside the dataset, or a slice of another length than n.
func (d *Dataset) CheckBox(lo, hi []int, n int) error {
	return d.file.run("reading "+d.subject(), func(*operation) error {
		_, err := d.boxShape(lo, hi, n)
		return err
	})
}

// boxShape checks that a box lies in d and has n points.
func (d *Dataset) boxShape(lo, hi []int, n int) ([]int, error) {
	if len(lo) != len(d.shape) || len(hi) != len(d.shape) {
		return nil, fmt.Errorf("the box %v to %v does not have the axes of the shape %v", lo, hi, d.shape)
	}
	count := make([]int, len(lo))
	for i := range count {
		if lo[i] < 0 || lo[i] > hi[i] || hi[i] > d.shape[i] {
			return nil, fmt.Errorf("the box %v to %v does not lie in the shape %v", lo, hi, d.shape)
		}
		count[i] = hi[i] - lo[i]
	}
	if points, ok := product(count); !ok || points != n {
		return nil, fmt.Errorf("a slice of %d values does not match a box of %v", n, count)
	}
	return count, nil
}

// selectBox returns the dataspaces of a box of n points, unless it is empty.
func (op *operation) selectBox(d *Dataset, lo, hi []int, n int) (memory, stored int64, err error) {
	count, err := d.boxShape(lo, hi, n)
	if err != nil || n == 0 {
		return 0, 0, err
	}
	// HDF5 maps chunks point by point unless both spaces have the box's shape.
	memory, stored = op.space(count), op.own(op.Dget_space(d.id))
	if len(count) > 0 {
		op.check(op.Sselect_hyperslab(stored, h5.H5S_SELECT_SET, &toExtents(lo)[0], nil, &toExtents(count)[0], nil))
	}
	return memory, stored, op.err
}

// filterNames has common filters by their registered numbers, since a file need not name them.
var filterNames = map[int32]string{
	1: "deflate", 4: "szip", 307: "bzip2", 32000: "lzf", 32001: "blosc", 32004: "lz4", 32008: "bitshuffle", 32013: "zfp", 32015: "zstd",
}

// missingFilter returns an error if the dataset uses a filter that this HDF5 lacks.
func (op *operation) missingFilter(dataset int64) error {
	creation := op.own(op.Dget_create_plist(dataset))
	for i := range op.Pget_nfilters(creation) {
		var name [64]byte
		filter := op.Pget_filter2(creation, uint32(i), nil, nil, nil, uint64(len(name)), &name[0], nil)
		if filter >= 0 && op.Zfilter_avail(filter) <= 0 {
			return fmt.Errorf("this HDF5 lacks the filter %q (number %d): set HDF5_PLUGIN_PATH to a folder with its plug-in, or save the data with gzip or no compression",
				cmp.Or(dl.Text(name[:]), filterNames[filter], "unnamed"), filter)
		}
	}
	return nil
}
