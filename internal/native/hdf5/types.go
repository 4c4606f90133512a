package hdf5

import (
	"errors"
	"fmt"
	"slices"

	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/internal/native/hdf5/h5"
)

// An element describes the numbers that a dataset stores.
type element struct {
	name    string // as Dataset.Type returns it
	complex bool
	parts   [2]string // the members of a complex compound, real first; empty for HDF5's own complex class
}

// The names of the real and imaginary members, as h5py and as MATLAB and Octave spell them.
var (
	h5pyParts   = [2]string{"r", "i"}
	matlabParts = [2]string{"real", "imag"}
)

// elementOf describes T as CreateDataset stores it.
func elementOf[T elem.Number]() element {
	return element{name: fmt.Sprintf("%T", *new(T)), complex: elem.IsComplex[T](), parts: h5pyParts}
}

// typesOf returns the types of T in memory and in a file. HDF5 matches members by name, so a complex T takes e's.
func typesOf[T elem.Number](op *operation, e element) (memory, stored int64) {
	switch any(*new(T)).(type) {
	case float32:
		return op.NativeFloat, op.F32LE
	case float64:
		return op.NativeDouble, op.F64LE
	}
	if e.parts[0] == "" {
		return op.ComplexF64LE, op.ComplexF64LE // every supported host is little-endian
	}
	return op.pair(e.parts, op.NativeDouble), op.pair(e.parts, op.F64LE)
}

// pair returns a compound of two parts.
func (op *operation) pair(names [2]string, part int64) int64 {
	size := op.Tget_size(part)
	typ := op.own(op.Tcreate(h5.H5T_COMPOUND, 2*size))
	op.check(op.Tinsert(typ, names[0], 0, part))
	op.check(op.Tinsert(typ, names[1], size, part))
	return typ
}

// describe refuses a type that is not a real or complex number.
func (op *operation) describe(typ int64) (element, error) {
	class := op.check(op.Tget_class(typ))
	switch {
	case op.err != nil:
		return element{}, op.err
	case isReal(class):
		return element{name: op.realName(typ)}, nil
	case class == complexClass:
		part := op.realName(op.own(op.Tget_super(typ)))
		return element{name: complexName(part, part), complex: true}, nil
	case class == h5.H5T_COMPOUND:
		return op.describeCompound(typ)
	}
	return element{}, notNumbers(class)
}

func (op *operation) describeCompound(typ int64) (element, error) {
	// partName is empty unless the member exists and is real.
	partName := func(name string) string {
		if i := op.Tget_member_index(typ, name); i >= 0 {
			if member := op.own(op.Tget_member_type(typ, uint32(i))); isReal(op.Tget_class(member)) {
				return op.realName(member)
			}
		}
		return ""
	}
	for _, parts := range [][2]string{h5pyParts, matlabParts} {
		if re, im := partName(parts[0]), partName(parts[1]); re != "" && im != "" && op.Tget_nmembers(typ) == 2 {
			return element{complexName(re, im), true, parts}, nil
		}
	}
	return element{}, errors.New("it holds compound values that are not complex numbers, whose members are r and i, or real and imag")
}

func complexName(re, im string) string {
	switch {
	case re != im:
		return fmt.Sprintf("complex of %s and %s", re, im)
	case re == "float64":
		return "complex128"
	case re == "float32":
		return "complex64"
	}
	return "complex of " + re
}

// realName names an integer or float type, whatever its byte order.
func (op *operation) realName(typ int64) string {
	bits := 8 * op.Tget_size(typ)
	switch {
	case op.Tget_class(typ) == h5.H5T_INTEGER && op.Tget_sign(typ) == h5.H5T_SGN_NONE:
		return fmt.Sprint("uint", bits)
	case op.Tget_class(typ) == h5.H5T_INTEGER:
		return fmt.Sprint("int", bits)
	case bits != 32 && bits != 64,
		slices.ContainsFunc([]int64{op.F32LE, op.F32BE, op.F64LE, op.F64BE}, func(t int64) bool { return op.Tequal(typ, t) > 0 }):
		return fmt.Sprint("float", bits)
	}
	return fmt.Sprintf("non-IEEE float%d", bits)
}

// complexClass is H5T_COMPLEX, which headers before 2.0 lack.
const complexClass = 11

var classNames = map[int32]string{
	h5.H5T_STRING: "string", h5.H5T_BITFIELD: "bit field", h5.H5T_OPAQUE: "opaque", h5.H5T_COMPOUND: "compound",
	h5.H5T_REFERENCE: "reference", h5.H5T_ENUM: "enum", h5.H5T_VLEN: "variable-length", h5.H5T_ARRAY: "array",
	complexClass: "complex",
}

func isReal(class int32) bool { return class == h5.H5T_INTEGER || class == h5.H5T_FLOAT }

func notNumbers(class int32) error {
	name, known := classNames[class]
	if !known {
		name = fmt.Sprint("class ", class)
	}
	return fmt.Errorf("it holds %s values, not integers or floats", name)
}
