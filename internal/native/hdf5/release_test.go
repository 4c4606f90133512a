package hdf5

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/halogo/halogo/internal/native/hdf5/h5"
	"github.com/halogo/halogo/internal/testing/testenv"
)

func TestAllUnderRelease2(t *testing.T) { testenv.UnderHDF5v2(t, "-test.skip=Release2") }

func TestComplexClassOfRelease2(t *testing.T) {
	const pathEnv = "HALOGO_TEST_FILE"
	needLibrary(t)
	path, want := os.Getenv(pathEnv), []complex128{1 + 2i, 3 - 4i}
	_, release, _ := Library()
	if testenv.IsChild(t) {
		raw(t, func(op *operation) {
			file := op.own(op.Fcreate(path, h5.H5F_ACC_TRUNC, 0, 0))
			d := op.own(op.Dcreate2(file, "z", op.predefined("COMPLEX_IEEE_F32BE"), op.space([]int{2}), 0, 0, 0))
			op.check(op.Dwrite(d, op.ComplexF64LE, 0, 0, 0, unsafe.Pointer(&want[0])))
		})
	} else {
		path = filepath.Join(t.TempDir(), "new.h5")
		testenv.Isolated(t, testenv.HDF5v2Env(t), pathEnv+"="+path)
	}
	d, err := open(t, path).Dataset("z")
	if strings.HasPrefix(release, "1.") {
		wantError(t, err, path, "newer format", release, h5.Env)
		return
	}
	ok(t, err)
	if got, err := readAll[complex128](d); err != nil || !slices.Equal(got, want) || d.Type() != "complex64" {
		t.Errorf("got %v of %s, %v", got, d.Type(), err)
	}
}
