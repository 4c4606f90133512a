package hdf5

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"unsafe"

	"github.com/halogo/halogo/internal/native/hdf5/h5"
)

func TestRoundTrip(t *testing.T) {
	t.Run("float32", roundTrip[float32])
	t.Run("float64", roundTrip[float64])
}

func roundTrip[T float32 | float64](t *testing.T) {
	shapes := map[string][]int{"scalar": {}, "line": {9}, "a/b/cube": {5, 7, 11}, "/a/empty": {3, 0, 2}}
	f := create(t)
	for name, shape := range shapes {
		addRamp[T](t, f, name, shape...)
	}
	f = reopen(t, f)
	for name, shape := range shapes {
		d := dataset(t, f, name)
		got, err := readAll[T](d)
		if err != nil || !slices.Equal(d.Shape(), shape) || !slices.Equal(got, ramp[T](shape...)) {
			t.Errorf("%s: shape %v, values %v, %v", name, d.Shape(), got, err)
		}
		if dataset(t, f, "/"+name) != d {
			t.Errorf("%s is opened anew with a leading slash", name)
		}
	}
	names, err := f.Datasets()
	if want := []string{"a/b/cube", "a/empty", "line", "scalar"}; err != nil || !slices.Equal(names, want) {
		t.Errorf("got %q, %v; want %q", names, err, want)
	}
}

func TestBoxes(t *testing.T) {
	f := create(t)
	d := addRamp[float64](t, f, "u", 3, 4)
	ok(t, Write(d, []int{1, 1}, []int{3, 3}, []float32{-1, -2, -3, -4}))
	ok(t, Write[float64](d, []int{3, 0}, []int{3, 4}, nil))
	d = dataset(t, reopen(t, f), "u")

	all, err := readAll[float64](d)
	if want := []float64{1, 2, 3, 4, 5, -1, -2, 8, 9, -3, -4, 12}; err != nil || !slices.Equal(all, want) {
		t.Errorf("got %v, %v; want %v", all, err, want)
	}
	box := make([]float32, 4)
	err = Read(d, []int{0, 2}, []int{2, 4}, box)
	if want := []float32{3, 4, -2, 8}; err != nil || !slices.Equal(box, want) {
		t.Errorf("got %v, %v; want %v", box, err, want)
	}
}

func TestBadBoxes(t *testing.T) {
	f := create(t)
	d := addRamp[float64](t, f, "u", 3, 4)
	for _, c := range []struct {
		lo, hi []int
		n      int
		want   string
	}{
		{[]int{0}, []int{3}, 3, "axes"},
		{[]int{0, 0}, []int{3}, 3, "axes"},
		{[]int{-1, 0}, []int{1, 1}, 2, "does not lie in"},
		{[]int{0, 0}, []int{1, 5}, 5, "does not lie in"},
		{[]int{2, 2}, []int{1, 1}, 1, "does not lie in"},
		{[]int{0, 0}, []int{2, 2}, 3, "slice of 3"},
		{[]int{0, 0}, []int{2, 2}, 0, "slice of 0"},
		{[]int{0, 0}, []int{0, 2}, 1, "slice of 1"},
	} {
		wantError(t, Read(d, c.lo, c.hi, make([]float64, c.n)), f.path, `"u"`, c.want)
		wantError(t, Write(d, c.lo, c.hi, make([]float64, c.n)), f.path, `"u"`, c.want)
	}
}

func TestStoredTypesConvert(t *testing.T) {
	types := []string{"IEEE_F32BE", "IEEE_F64BE", "STD_I8LE", "STD_I16BE", "STD_U32LE", "STD_I64BE"}
	want := ramp[float32](2, 3)
	f := create(t)
	raw(t, func(op *operation) {
		for _, name := range types {
			d := op.own(op.Dcreate2(f.id, name, op.predefined(name), op.space([]int{2, 3}), 0, 0, 0))
			op.check(op.Dwrite(d, op.NativeFloat, 0, 0, 0, unsafe.Pointer(&want[0])))
		}
	})
	f = reopen(t, f)
	for _, name := range types {
		if got, err := readAll[float32](dataset(t, f, name)); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func TestDatasetRefusals(t *testing.T) {
	f := create(t)
	_, err := f.Dataset("u")
	wantError(t, err, "has none")
	addRamp[float32](t, f, "group/u", 2)
	raw(t, func(op *operation) {
		op.own(op.Dcreate2(f.id, "text", op.stringType(h5.H5T_VARIABLE), op.space(nil), 0, 0, 0))
		op.own(op.Dcreate2(f.id, "mask", op.boolType(), op.space(nil), 0, 0, 0))
	})
	f = reopen(t, f)
	const absent = `no such dataset; the file has "group/u", "mask", "text"`
	for name, want := range map[string]string{
		"group": "is a group", "": "is a group", "text": "string values", "mask": "enum values",
		"group/u\x00": "NUL", "v": absent, "no/group": absent, "group/u/below": absent,
	} {
		_, err := f.Dataset(name)
		wantError(t, err, f.path, fmt.Sprintf("%q", name), want)
		if errors.Is(err, ErrNoDataset) != (want == absent) {
			t.Errorf("%v: wrong match with ErrNoDataset", err)
		}
	}
}

// HDF5 will not write such an extent, so one is patched into the oldest format, which has no checksums.
func TestExtentBeyondIntIsRefused(t *testing.T) {
	needLibrary(t)
	path := filepath.Join(t.TempDir(), "huge.h5")
	raw(t, func(op *operation) {
		access := op.own(op.Pcreate(op.FileAccess))
		op.check(op.Pset_libver_bounds(access, 0, h5.H5F_LIBVER_V18))
		file := op.own(op.Fcreate(path, h5.H5F_ACC_TRUNC, 0, access))
		op.own(op.Dcreate2(file, "u", op.I8LE, op.space([]int{0, 0x0807060504030201}), 0, 0, 0))
	})
	patched := bytes.ReplaceAll(contents(t, path), []byte{1, 2, 3, 4, 5, 6, 7, 8}, []byte{1, 2, 3, 4, 5, 6, 7, 0x88})
	ok(t, os.WriteFile(path, patched, 0o600))
	_, err := open(t, path).Dataset("u")
	wantError(t, err, path, "too large")
}

func TestListInErrorIsBounded(t *testing.T) {
	f := create(t)
	for i := range 200 {
		addRamp[float32](t, f, fmt.Sprintf("u%03d", i), 1)
	}
	_, err := reopen(t, f).Dataset("v")
	wantError(t, err, `"u009" and 190 more`)
}

func TestCreateDatasetRefusals(t *testing.T) {
	f := create(t)
	addRamp[float32](t, f, "group/u", 2)
	for _, c := range []struct {
		name  string
		shape []int
		want  string
	}{
		{"/group/u", nil, "exists already"},
		{"group", nil, "exists already"},
		{"group/u/v", nil, `"group/u" is not a group`},
		{"/", nil, "empty"},
		{"v", []int{2, -1}, "negative"},
		{"v", []int{1 << 40, 1 << 40}, "too large"},
		{"v", []int{1 << 61}, "too large"},
		{"v", make([]int, h5.H5S_MAX_RANK+1), "33 axes"},
	} {
		_, err := CreateDataset[float64](f, c.name, c.shape)
		wantError(t, err, f.path, c.want)
	}
}

func TestLinks(t *testing.T) {
	f := create(t)
	addRamp[float64](t, f, "g/h/u", 2)
	raw(t, func(op *operation) {
		op.check(op.Lcreate_hard(f.id, "/", f.id, "g/root", 0, 0))
		op.check(op.Lcreate_hard(f.id, "g", f.id, "g/h/up", 0, 0))
		for name, target := range map[string]string{"alias": "/g/h/u", "a": "/g/h", "dangling": "/nowhere", "self": "/self"} {
			op.check(op.Lcreate_soft(target, f.id, name, 0, 0))
		}
	})
	f = reopen(t, f)
	names, err := f.Datasets()
	if want := []string{"alias", "g/h/u"}; err != nil || !slices.Equal(names, want) {
		t.Errorf("got %q, %v; want %q", names, err, want)
	}
	if got, err := readAll[float64](dataset(t, f, "a/u")); err != nil || !slices.Equal(got, []float64{1, 2}) {
		t.Errorf("through a soft link: %v, %v", got, err)
	}
	for _, name := range []string{"dangling", "self"} {
		if _, err := f.Dataset(name); !errors.Is(err, ErrNoDataset) {
			t.Errorf("%s: got %v, want ErrNoDataset", name, err)
		}
	}
}
