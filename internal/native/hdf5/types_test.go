package hdf5

import (
	"bytes"
	"encoding/binary"
	"os"
	"slices"
	"syscall"
	"testing"
	"unsafe"
)

func TestComplex(t *testing.T) {
	want := []complex128{1 + 2i, 3 - 4i, -5i}
	f := create(t)
	d, err := CreateDataset[complex128](f, "z", []int{3})
	ok(t, err)
	ok(t, Write(d, []int{0}, []int{3}, want))
	wantError(t, Write(d, []int{0}, []int{1}, []float64{1}), "complex128", "float64")
	wantError(t, Write(addRamp[float32](t, f, "x", 3), []int{0}, []int{3}, want), "complex128", "float32")
	f = reopen(t, f)
	for name, want := range map[string][]complex128{"z": want, "x": {1, 2, 3}} {
		if got, err := readAll[complex128](dataset(t, f, name)); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %v, %v; want %v", name, got, err, want)
		}
	}
	_, err = readAll[float64](dataset(t, f, "z"))
	wantError(t, err, f.path, `"z"`, "complex")
}

func TestTypeNames(t *testing.T) {
	f := create(t)
	var types map[string]int64
	raw(t, func(op *operation) {
		types = map[string]int64{
			"float32": op.F32BE, "float64": op.F64LE, "int16": op.predefined("STD_I16BE"), "uint8": op.predefined("STD_U8LE"),
			"complex128": op.pair(matlabParts, op.F64BE), "complex64": op.pair(h5pyParts, op.F32LE),
			"complex of int8": op.pair(matlabParts, op.I8LE), "non-IEEE float32": op.predefined("VAX_F32"),
		}
		for name, typ := range types {
			op.own(op.Dcreate2(f.id, name, typ, op.space(nil), 0, 0, 0))
		}
	})
	for want := range types {
		if got := dataset(t, f, want).Type(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// The dataset of 5 GiB stays a hole, but for its end.
func TestOthersWriteAtTheOffset(t *testing.T) {
	const n = 5 << 30 / 16
	want := []complex128{1 + 2i, 3 + 4i}
	f := create(t)
	other, err := os.OpenFile(f.path, os.O_WRONLY, 0)
	ok(t, err)
	sizes := map[string]int{"small": 2, "g/large": n, "last": 2}
	for _, name := range []string{"small", "g/large", "last"} {
		d, err := CreateDataset[complex128](f, name, []int{sizes[name]})
		ok(t, err)
		offset, err := d.Offset()
		ok(t, err)
		var data bytes.Buffer
		ok(t, binary.Write(&data, binary.LittleEndian, want))
		_, err = other.WriteAt(data.Bytes(), offset+int64(sizes[name]-2)*int64(unsafe.Sizeof(want[0])))
		ok(t, err)
		ok(t, d.SetAttr("afterwards", ramp[float64](100)))
	}
	ok(t, other.Close())
	if offset, err := addRamp[float32](t, f, "empty", 3, 0).Offset(); offset != 0 || err != nil {
		t.Errorf("an empty dataset lies at %d, %v", offset, err)
	}
	f = reopen(t, f)
	for name, size := range sizes {
		got := make([]complex128, 2)
		if err := Read(dataset(t, f, name), []int{size - 2}, []int{size}, got); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
	var stat syscall.Stat_t
	if err := syscall.Stat(f.path, &stat); err != nil || stat.Blocks*512 > 1<<30 {
		t.Errorf("fill values were written: the file takes %d blocks (%v)", stat.Blocks, err)
	}
}
