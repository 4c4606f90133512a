package h5

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/halogo/halogo/internal/native/bindgen"
	"github.com/halogo/halogo/internal/native/dl"
	"github.com/halogo/halogo/internal/testing/testenv"
)

func table(t *testing.T) *bindgen.Table {
	t.Helper()
	if testenv.Root() == "" {
		testenv.Missing(t, testenv.Headers, "the table is in the checkout")
	}
	table, err := bindgen.Load(filepath.Join(testenv.Root(), "internal", "native", "hdf5", "h5", "hdf5.table"))
	if err != nil {
		t.Fatal(err)
	}
	return table
}

func checkHeaders(t *testing.T, table *bindgen.Table, dir string) {
	t.Helper()
	// Outside the library's own build, which these guards announce, H5F_ACC_* hide function calls.
	if err := table.Check("hdf5.h", "-I"+dir, "-DH5private_H", "-D_H5private_H"); err != nil {
		t.Errorf("%s: %v", dir, err)
	}
}

func TestTableAgreesWithRelease2(t *testing.T) {
	checkHeaders(t, table(t), filepath.Join(testenv.HDF5v2Prefix(t), "include"))
}

func TestTableAgreesWithEveryInstalledHeader(t *testing.T) {
	table := table(t)
	dirs := append(dl.Under("include", "HDF5_ROOT", "HDF5_DIR", "HDF5_HOME", "CONDA_PREFIX"),
		"/usr/include/hdf5/serial", "/usr/include", "/usr/local/include")
	if flags, err := exec.Command("pkg-config", "--cflags-only-I", "hdf5").Output(); err == nil {
		for _, flag := range strings.Fields(string(flags)) {
			dirs = append(dirs, strings.TrimPrefix(flag, "-I"))
		}
	}
	checked := map[string]bool{}
	for _, dir := range dirs {
		if _, err := os.Stat(filepath.Join(dir, "hdf5.h")); err != nil || checked[dir] {
			continue
		}
		checked[dir] = true
		checkHeaders(t, table, dir)
	}
	if len(checked) == 0 {
		testenv.Missing(t, testenv.Headers, "no hdf5.h in "+strings.Join(dirs, ", "))
	}
	t.Log(checked)
}

func TestOldReleaseIsRefused(t *testing.T) {
	if _, err := exec.LookPath("cc"); err != nil {
		testenv.Missing(t, testenv.Headers, err)
	}
	installed, err := Load()
	if err != nil {
		testenv.Missing(t, testenv.HDF5, err)
	}
	// The stand-in answers for the version and leaves every other symbol to the real library.
	old := filepath.Join(t.TempDir(), "libold.so")
	cc := exec.Command("cc", "-shared", "-fPIC", "-o", old, "-Wl,--no-as-needed", installed.Path, "-x", "c", "-")
	cc.Stdin = strings.NewReader("int H5get_libversion(unsigned *a, unsigned *b, unsigned *c) { *a = 1; *b = 8; *c = 21; return 0; }")
	if out, err := cc.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	t.Setenv(Env, old)
	var unusable *dl.Error
	if _, err := Load(); !errors.As(err, &unusable) || !strings.Contains(unusable.Cause, "1.8.21 is older than 1.10") {
		t.Errorf("got %v, want the release refused", err)
	}
}
