package hdf5

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/internal/native/dl"
	"github.com/halogo/halogo/internal/testing/testenv"
)

func needLibrary(t *testing.T) {
	t.Helper()
	if _, _, err := Library(); err != nil {
		testenv.Missing(t, testenv.HDF5, err)
	}
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantError requires a one-line error that holds every part.
func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil || strings.Contains(err.Error(), "\n") {
		t.Fatalf("got %v, want one line with %q", err, parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("%q lacks %q", err, part)
		}
	}
}

func create(t *testing.T) *File {
	t.Helper()
	needLibrary(t)
	f, err := Create(filepath.Join(t.TempDir(), "test.h5"))
	ok(t, err)
	t.Cleanup(func() { ok(t, f.Close()) })
	return f
}

func open(t *testing.T, path string) *File {
	t.Helper()
	needLibrary(t)
	f, err := Open(path)
	ok(t, err)
	t.Cleanup(func() { ok(t, f.Close()) })
	return f
}

func reopen(t *testing.T, f *File) *File {
	t.Helper()
	ok(t, f.Close())
	return open(t, f.path)
}

func dataset(t *testing.T, f *File, name string) *Dataset {
	t.Helper()
	d, err := f.Dataset(name)
	ok(t, err)
	return d
}

// ramp returns 1, 2, 3 and so on, enough to fill the shape.
func ramp[T float32 | float64](shape ...int) []T {
	n, _ := product(shape)
	values := make([]T, n)
	for i := range values {
		values[i] = T(i + 1)
	}
	return values
}

func addRamp[T float32 | float64](t *testing.T, f *File, name string, shape ...int) *Dataset {
	t.Helper()
	d, err := CreateDataset[T](f, name, shape)
	ok(t, err)
	ok(t, Write(d, make([]int, len(shape)), shape, ramp[T](shape...)))
	return d
}

func readAll[T elem.Number](d *Dataset) ([]T, error) {
	n, _ := product(d.Shape())
	values := make([]T, n)
	return values, Read(d, make([]int, len(d.Shape())), d.Shape(), values)
}

// raw makes, through the library itself, what other programs write and this package does not.
func raw(t *testing.T, do func(op *operation)) {
	t.Helper()
	ok(t, run(func(op *operation) error { do(op); return nil }))
}

// predefined returns a type such as "STD_I16BE".
func (op *operation) predefined(name string) int64 {
	return *(*int64)(dl.Pointer(op.Symbol("H5T_" + name + "_g")))
}
