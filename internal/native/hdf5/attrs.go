package hdf5

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/halogo/halogo/internal/native/hdf5/h5"
)

// Attrs returns all attributes of the root group, as Dataset.Attrs does.
func (f *File) Attrs() (map[string]any, error) { return f.attrs(f.id, "the root group") }

// Attrs returns all attributes, each in the type that SetAttr takes to store it. One that has no such type is an error.
func (d *Dataset) Attrs() (map[string]any, error) { return d.file.attrs(d.id, d.subject()) }

func (f *File) attrs(object int64, owner string) (map[string]any, error) {
	values := map[string]any{}
	err := f.run("attributes of "+owner, func(op *operation) (err error) {
		if object == f.id { // some releases count no attributes of a file, only of its root
			object = op.own(op.Oopen(f.id, "/", h5.H5P_DEFAULT))
		}
		for i := range uint64(max(op.check(op.Aget_num_attrs(object)), 0)) {
			attr := op.own(op.Aopen_by_idx(object, ".", h5.H5_INDEX_NAME, h5.H5_ITER_NATIVE, i, h5.H5P_DEFAULT, h5.H5P_DEFAULT))
			name := op.text(func(text *byte, size uint64) int64 { return op.Aget_name(attr, size, text) })
			if op.err != nil {
				return op.err
			}
			if values[name], err = op.readExact(attr); err != nil {
				return fmt.Errorf("%q: %w", name, err)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return values, nil
}

// readExact is the inverse of setAttr.
func (op *operation) readExact(attr int64) (any, error) {
	typ, space := op.own(op.Aget_type(attr)), op.own(op.Aget_space(attr))
	class, size := op.check(op.Tget_class(typ)), op.Tget_size(typ)
	rank := op.check(op.Sget_simple_extent_dims(space, nil, nil))
	n := op.check64(op.Sget_simple_extent_npoints(space))
	switch {
	case op.err != nil:
		return nil, op.err
	case rank > 1:
		return nil, fmt.Errorf("it has %d axes", rank)
	case rank == 0 && n == 0:
		return nil, errors.New("it has no shape and no values")
	case rank == 1 && (class == h5.H5T_STRING || op.isBool(typ, class)):
		return nil, errors.New("it is a list of strings or booleans")
	case class == h5.H5T_STRING:
		return op.readStrings(attr, typ, 1)[0], nil
	case op.isBool(typ, class):
		return readValues[float64](op, attr, op.NativeDouble, n)[0] != 0, nil
	case !isReal(class):
		return nil, notNumbers(class)
	case size > 8:
		return nil, fmt.Errorf("it holds %s values, which would be rounded", op.realName(typ))
	case class == h5.H5T_FLOAT:
		return shaped(readValues[float64](op, attr, op.NativeDouble, n), rank), nil
	case op.Tget_sign(typ) == h5.H5T_SGN_NONE:
		// HDF5 would clip what does not fit.
		values := readValues[int](op, attr, op.NativeUint64, n)
		if slices.ContainsFunc(values, func(v int) bool { return v < 0 }) {
			return nil, errors.New("it holds a value beyond the range of int")
		}
		return shaped(values, rank), nil
	}
	return shaped(readValues[int](op, attr, op.NativeInt64, n), rank), nil
}

func readValues[T any](op *operation, attr, memory, n int64) []T {
	values := make([]T, n)
	if n > 0 {
		op.check(op.Aread(attr, memory, unsafe.Pointer(&values[0])))
	}
	return values
}

func shaped[T any](values []T, rank int32) any {
	if rank == 0 {
		return values[0]
	}
	return values
}
