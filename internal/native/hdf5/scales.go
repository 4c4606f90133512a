package hdf5

import (
	"fmt"
	"strings"
	"unsafe"

	"github.com/halogo/halogo/internal/native/dl"
	"github.com/halogo/halogo/internal/native/hdf5/h5"
)

// Scales returns the first dimension scale of each axis, or nil for an axis that has none of numbers.
func (d *Dataset) Scales() ([]*Dataset, error) {
	scales := make([]*Dataset, len(d.shape))
	err := d.file.run("the dimensions of "+d.subject(), func(op *operation) error {
		const name = "DIMENSION_LIST"
		if len(scales) == 0 || op.check(op.Aexists(d.id, name)) <= 0 {
			return nil
		}
		attr := op.own(op.Aopen(d.id, name, h5.H5P_DEFAULT))
		n := op.Sget_simple_extent_npoints(op.own(op.Aget_space(attr)))
		if op.Tget_class(op.own(op.Aget_type(attr))) != h5.H5T_VLEN || n != int64(len(scales)) {
			return nil // somebody else's attribute
		}
		type sequence struct{ length, address uintptr } // hvl_t
		for axis, list := range readValues[sequence](op, attr, op.own(op.Tvlen_create(op.ObjectReference)), n) {
			if list.length > 0 {
				scales[axis] = op.scale(d, dl.Pointer(list.address))
				op.Free_memory(dl.Pointer(list.address))
			}
		}
		return nil
	})
	return scales, err
}

// scale returns nil for a reference that leads to no numbers, as in a dataset that was copied without its scales.
func (op *operation) scale(of *Dataset, reference unsafe.Pointer) *Dataset {
	key := fmt.Sprint(of.home, "\x00", *(*uint64)(reference)) // which no name can be
	if open := of.file.datasets[key]; open != nil || op.err != nil {
		return open
	}
	d := &Dataset{file: of.file, id: op.Rdereference2(of.id, h5.H5P_DEFAULT, h5.H5R_OBJECT, reference)}
	if d.id < 0 {
		return nil
	}
	path := op.text(func(text *byte, size uint64) int64 { return op.Iget_name(d.id, text, size) })
	d.name = strings.TrimPrefix(path, "/")
	if newStorage(op).survey(d) != nil {
		op.own(d.id)
		op.err = nil
		return nil
	}
	of.file.datasets[key] = d
	return d
}
