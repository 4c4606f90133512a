package testenv

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// HDF5v2Prefix returns where `make test` installs conda-forge's HDF5 2.x.
func HDF5v2Prefix(t testing.TB) string {
	t.Helper()
	tools := os.Getenv("HALOGO_TEST_TOOLS")
	prefix := filepath.Join(tools, "hdf5-2")
	if _, err := os.Stat(prefix); tools == "" || err != nil {
		Missing(t, HDF5v2, "no hdf5-2 in $HALOGO_TEST_TOOLS; `make test` installs it where micromamba is present")
	}
	return prefix
}

// HDF5v2Env returns the setting that makes a process load HDF5 2.x.
func HDF5v2Env(t testing.TB) string {
	t.Helper()
	return "HALOGO_HDF5_LIB=" + filepath.Join(HDF5v2Prefix(t), "lib", "libhdf5.so")
}

// UnderHDF5v2 runs the test binary again under HDF5 2.x, with flags that choose among its tests.
func UnderHDF5v2(t *testing.T, flags ...string) {
	t.Helper()
	if IsChild(t) {
		return
	}
	cmd := Child(t, HDF5v2Env(t))
	cmd.Args = append(append(cmd.Args, "-test.run="), flags...) // the last of a flag counts
	out, err := cmd.CombinedOutput()
	if others := bytes.Count(out, []byte("--- PASS: ")) - bytes.Count(out, []byte("--- PASS: "+t.Name())); err != nil || others == 0 {
		t.Fatalf("under HDF5 2.x, %d tests passed: %v\n%s", others, err, out)
	}
}

// python has h5py, or is empty. A distribution's h5py serves its own Python, which may not be first on the PATH.
var python = sync.OnceValue(func() string {
	candidates := []string{"python3", "/usr/bin/python3"}
	if tools := os.Getenv("HALOGO_TEST_TOOLS"); tools != "" {
		candidates = append(candidates, filepath.Join(tools, "h5py", "bin", "python3"))
	}
	for _, program := range candidates {
		if exec.Command(program, "-c", "import h5py").Run() == nil {
			return program
		}
	}
	return ""
})

// RunH5py runs a script in a Python that has h5py, and returns what it prints.
func RunH5py(t testing.TB, script string, args ...string) []byte {
	t.Helper()
	if python() == "" {
		Missing(t, H5py, "no python3 imports h5py; `make test` installs it")
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), python(), append([]string{"-c", script}, args...)...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", python(), err, &stderr)
	}
	return out
}
