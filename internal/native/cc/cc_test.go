package cc

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestArgumentsCannotLoosenArithmetic(t *testing.T) {
	found, err := Find()
	if err != nil {
		t.Fatal(err)
	}
	// The optimiser leaves these calls only where it honours NaN and the order of a sum.
	const source = `void kept(void), rounded(void);
		void f(double a) { if (a != a) kept(); if (__builtin_fabs((a + 1e20) - 1e20) > __builtin_fabs(a)) rounded(); }`
	for _, loose := range []string{"-ffast-math", "-Ofast", "-ffinite-math-only", "-funsafe-math-optimizations"} {
		c, err := try([]string{found.Path, loose})
		if err != nil {
			t.Fatal(err)
		}
		code, err := c.run(source, "-S", "-o", "-")
		if err != nil || !strings.Contains(code, "kept") || !strings.Contains(code, "rounded") {
			t.Errorf("with %s the compiler drops a test: %v\n%s", loose, err, code)
		}
	}
}

func TestMissingTemporaryFolderIsNamed(t *testing.T) {
	found, err := Find()
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "absent"))
	if _, err := found.build("int x;"); err == nil || !strings.Contains(err.Error(), "TMPDIR") {
		t.Errorf("with no folder %s, the error is %v", os.TempDir(), err)
	}
}
