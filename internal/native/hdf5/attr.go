package hdf5

import (
	"errors"
	"fmt"
	"strings"
	"unsafe"

	"github.com/halogo/halogo/internal/native/dl"
	"github.com/halogo/halogo/internal/native/hdf5/h5"
)

// ErrNoAttr matches the error for an attribute that is absent.
var ErrNoAttr = errors.New("no such attribute")

// Attr returns an attribute of the root group, as Dataset.Attr does.
func (f *File) Attr(name string) (any, error) { return f.attr(f.id, "the root group", name) }

// SetAttr sets an attribute of the root group, as Dataset.SetAttr does.
func (f *File) SetAttr(name string, value any) error {
	return f.setAttr(f.id, "the root group", name, value)
}

// Attr returns a string attribute as a string, and integers, floats or booleans,
// whether scalar or array, as a []float64.
func (d *Dataset) Attr(name string) (any, error) { return d.file.attr(d.id, d.subject(), name) }

// SetAttr sets or replaces an attribute. The value is a string, bool, int, float64, []int or []float64.
func (d *Dataset) SetAttr(name string, value any) error {
	return d.file.setAttr(d.id, d.subject(), name, value)
}

// AttrsAt returns those of the named attributes that any dataset or group has and that Attr could read.
// It keeps nothing open, and returns nil if there is no such object.
func (f *File) AttrsAt(path string, names ...string) (values map[string]any) {
	_ = f.run(path, func(op *operation) error {
		object := op.own(op.Oopen(f.id, "/"+path, h5.H5P_DEFAULT))
		if object < 0 {
			return nil
		}
		values = map[string]any{}
		for _, name := range names {
			op.err = nil
			attr, err := op.openAttr(object, name)
			if err != nil {
				continue
			}
			if value, err := op.readAttr(attr); err == nil && op.err == nil {
				values[name] = value
			}
		}
		return nil
	})
	return values
}

// AttrType names the type of an attribute of numbers as Type does, and is empty for any other or for none.
func (d *Dataset) AttrType(name string) (kind string) {
	_ = d.file.withAttr(d.id, d.subject(), name, func(op *operation, attr int64) error {
		if typ := op.own(op.Aget_type(attr)); isReal(op.Tget_class(typ)) {
			kind = op.realName(typ)
		}
		return nil
	})
	return kind
}

// Strings returns an attribute that holds any number of strings, and nil for any other or for none.
func (d *Dataset) Strings(name string) (list []string) {
	_ = d.file.withAttr(d.id, d.subject(), name, func(op *operation, attr int64) error {
		n := op.Sget_simple_extent_npoints(op.own(op.Aget_space(attr)))
		if typ := op.own(op.Aget_type(attr)); op.Tget_class(typ) == h5.H5T_STRING && n > 0 {
			list = op.readStrings(attr, typ, n)
		}
		return nil
	})
	return list
}

func (f *File) attr(object int64, owner, name string) (value any, err error) {
	err = f.withAttr(object, owner, name, func(op *operation, attr int64) (err error) {
		value, err = op.readAttr(attr)
		return err
	})
	if err != nil {
		return nil, err
	}
	return value, nil
}

func (f *File) withAttr(object int64, owner, name string, do func(op *operation, attr int64) error) error {
	return f.run(fmt.Sprintf("attribute %q of %s", name, owner), func(op *operation) error {
		attr, err := op.openAttr(object, name)
		if err != nil {
			return err
		}
		return do(op, attr)
	})
}

func (op *operation) openAttr(object int64, name string) (int64, error) {
	if err := checkName(name); err != nil {
		return 0, err
	}
	if op.check(op.Aexists(object, name)) == 0 {
		return 0, ErrNoAttr
	}
	attr := op.own(op.Aopen(object, name, h5.H5P_DEFAULT))
	return attr, op.err
}

func (op *operation) readAttr(attr int64) (any, error) {
	typ := op.own(op.Aget_type(attr))
	class := op.check(op.Tget_class(typ))
	n := op.check64(op.Sget_simple_extent_npoints(op.own(op.Aget_space(attr))))
	switch {
	case op.err != nil:
		return nil, op.err
	case class == h5.H5T_STRING && n > 1:
		return nil, fmt.Errorf("it holds %d strings, not one", n)
	case class == h5.H5T_STRING && n == 0:
		return "", nil
	case class == h5.H5T_STRING:
		return op.readStrings(attr, typ, 1)[0], nil
	}
	if !isReal(class) && !op.isBool(typ, class) {
		return nil, notNumbers(class)
	}
	return readValues[float64](op, attr, op.NativeDouble, n), nil
}

func (op *operation) readStrings(attr, typ, n int64) []string {
	list := make([]string, n)
	if op.Tis_variable_str(typ) > 0 {
		for i, address := range readValues[uintptr](op, attr, typ, n) {
			if address != 0 {
				list[i] = dl.GoString(address)
				op.Free_memory(dl.Pointer(address))
			}
		}
		return list
	}
	size := int(op.Tget_size(typ))
	text := make([]byte, len(list)*size+1)
	op.check(op.Aread(attr, typ, unsafe.Pointer(&text[0])))
	for i := range list {
		list[i], _, _ = strings.Cut(string(text[i*size:][:size]), "\x00")
		if op.Tget_strpad(typ) == h5.H5T_STR_SPACEPAD { // as Fortran writes
			list[i] = strings.TrimRight(list[i], " ")
		}
	}
	return list
}

// HDF5 has no booleans. h5py's convention is an enum of these names, on one byte.
var boolNames = [2]string{"FALSE", "TRUE"}

func (op *operation) isBool(typ int64, class int32) bool {
	return class == h5.H5T_ENUM && op.Tget_nmembers(typ) == 2 &&
		op.Tget_member_index(typ, boolNames[0]) >= 0 && op.Tget_member_index(typ, boolNames[1]) >= 0
}

func (op *operation) boolType() int64 {
	typ := op.own(op.Tenum_create(op.I8LE))
	for i, name := range boolNames {
		value := int8(i)
		op.check(op.Tenum_insert(typ, name, unsafe.Pointer(&value)))
	}
	return typ
}

// stringType has room for size bytes, the NUL included. Strings of variable length would lie in a heap without checksums.
func (op *operation) stringType(size uint64) int64 {
	typ := op.own(op.Tcopy(op.CString))
	op.check(op.Tset_size(typ, size))
	op.check(op.Tset_cset(typ, h5.H5T_CSET_UTF8))
	return typ
}

func (f *File) setAttr(object int64, owner, name string, value any) error {
	return f.change(fmt.Sprintf("setting attribute %q of %s", name, owner), func(op *operation) error {
		if err := checkName(name); err != nil {
			return err
		}
		switch v := value.(type) {
		case string:
			if strings.ContainsRune(v, 0) {
				return errors.New("the string holds a NUL")
			}
			typ := op.stringType(uint64(len(v)) + 1)
			writeAttr(op, object, name, typ, typ, append([]byte(v), 0))
		case bool:
			typ := op.boolType()
			writeAttr(op, object, name, typ, typ, []bool{v})
		case int:
			writeAttr(op, object, name, op.NativeInt64, op.I64LE, []int{v})
		case []int:
			writeAttr(op, object, name, op.NativeInt64, op.I64LE, v, len(v))
		case float64:
			writeAttr(op, object, name, op.NativeDouble, op.F64LE, []float64{v})
		case []float64:
			writeAttr(op, object, name, op.NativeDouble, op.F64LE, v, len(v))
		default:
			return fmt.Errorf("a %T cannot be stored: use a string, bool, int, float64, []int or []float64", value)
		}
		return nil
	})
}

// writeAttr stores values, as a scalar if no shape is given.
func writeAttr[T any](op *operation, object int64, name string, memory, stored int64, values []T, shape ...int) {
	space := op.space(shape)
	if op.check(op.Aexists(object, name)) > 0 && op.err == nil {
		op.check(op.Adelete(object, name))
	}
	attr := op.own(op.Acreate2(object, name, stored, space, h5.H5P_DEFAULT, h5.H5P_DEFAULT))
	if len(values) > 0 {
		op.check(op.Awrite(attr, memory, unsafe.Pointer(&values[0])))
	}
}
