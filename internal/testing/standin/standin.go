// Package standin builds C libraries that take the place, in tests, of those that a machine lacks.
package standin

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Build compiles C source into the library at path, whose folder it makes, and returns the path.
func Build(t testing.TB, path, source string, flags ...string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		t.Fatal(err)
	}
	cc := exec.Command("cc", slices.Concat([]string{"-shared", "-fPIC", "-o", path}, flags, []string{"-x", "c", "-"})...)
	cc.Stdin = strings.NewReader(source)
	if out, err := cc.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return path
}
