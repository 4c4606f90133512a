package dl_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/halogo/halogo/internal/native/dl"
	"github.com/halogo/halogo/internal/testing/testenv"
)

const env = "HALOGO_TEST_WIDGET_LIB"

func spec(files ...string) dl.Spec {
	return dl.Spec{Name: "Widget", Env: env, Files: files, Cure: "install it"}
}

// build compiles a library into the lib folder of a new prefix.
func build(t *testing.T, name, source string, flags ...string) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "lib", name)
	if err := os.Mkdir(filepath.Dir(path), 0o777); err != nil {
		t.Fatal(err)
	}
	cc := exec.Command("cc", slices.Concat([]string{"-shared", "-fPIC", "-o", path}, flags, []string{"-x", "c", "-"})...)
	cc.Stdin = strings.NewReader(source)
	if out, err := cc.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return path
}

func wantPath(t *testing.T, s dl.Spec, want string) {
	t.Helper()
	if lib, err := dl.Open(s); err != nil || lib.Path != want {
		t.Errorf("got %+v, %v; want %s", lib, err, want)
	}
}

func wantUnusable(t *testing.T, err error, cause string) {
	t.Helper()
	var e *dl.Error
	if !errors.As(err, &e) || errors.Is(err, dl.ErrMissing) || !strings.Contains(e.Cause, cause) || !strings.Contains(err.Error(), cause) {
		t.Errorf("got %v, want an unusable library with %q", err, cause)
	}
}

func TestMissingLibraryNamesTheSearchAndTheCure(t *testing.T) {
	s := spec("libabsent.so.2", "libabsent.so.1")
	s.First, s.Dirs = []string{t.TempDir()}, []string{"/nonexistent"}
	const want = "Widget not found (tried libabsent.so.2, libabsent.so.1): install it, or set " + env + " to the library's path"
	if _, err := dl.Open(s); !errors.Is(err, dl.ErrMissing) || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestBrokenLibraryIsNotAMissingOne(t *testing.T) {
	needed := build(t, "libneeded.so", "int needed;", "-Wl,-soname,libneeded.so")
	needy := build(t, "libneedy.so", "int needy;", "-Wl,--no-as-needed", needed)
	s := spec("libneedy.so")
	s.Dirs = []string{filepath.Dir(needy)}
	_, err := dl.Open(s)
	wantUnusable(t, err, "libneeded.so")

	s.Dirs = []string{t.TempDir()}
	if err := os.WriteFile(filepath.Join(s.Dirs[0], "libneedy.so"), []byte("text"), 0o666); err != nil {
		t.Fatal(err)
	}
	_, err = dl.Open(s)
	wantUnusable(t, err, s.Dirs[0])
}

func TestPreloadSuppliesADependency(t *testing.T) {
	helper := build(t, "libhelper.so", "int helper;", "-Wl,-soname,libhelper.so")
	user := build(t, "libuser.so", "int user;", "-Wl,--no-as-needed", helper)
	dl.Preload(helper)
	wantPath(t, spec(user), user)
}

func TestVariableAllowsNoFallback(t *testing.T) {
	named := build(t, "libnamed.so", "int named;")
	t.Setenv(env, named)
	wantPath(t, spec("libc.so.6"), named)
	t.Setenv(env, "/nonexistent/libnamed.so")
	_, err := dl.Open(spec("libc.so.6"))
	wantUnusable(t, err, env+": /nonexistent/libnamed.so")
}

func TestFoldersAreSearchedInOrder(t *testing.T) {
	const name = "libordered.so"
	first, conda, last := build(t, name, "int a;"), build(t, name, "int b;"), build(t, name, "int c;")
	t.Setenv("CONDA_PREFIX", "")
	t.Setenv("WIDGET_ROOT", filepath.Dir(filepath.Dir(last)))
	s := spec("libabsent.so", name)
	s.Dirs = dl.Under("lib", "WIDGET_UNSET", "WIDGET_ROOT")
	wantPath(t, s, last)
	t.Setenv("CONDA_PREFIX", filepath.Dir(filepath.Dir(conda)))
	wantPath(t, s, conda)
	s.First = []string{filepath.Dir(first)}
	wantPath(t, s, first)
}

func TestModulesPrecedeConda(t *testing.T) {
	const name = "libmodule.so"
	if testenv.IsChild(t) {
		wantPath(t, spec(name), filepath.Join(os.Getenv("LD_LIBRARY_PATH"), name))
		return
	}
	module, conda := build(t, name, "int a;"), build(t, name, "int b;")
	testenv.Isolated(t, "LD_LIBRARY_PATH="+filepath.Dir(module), "CONDA_PREFIX="+filepath.Dir(filepath.Dir(conda)))
}

func TestOnlyOptionalSymbolsMayBeAbsent(t *testing.T) {
	lib, err := dl.Open(spec(build(t, "libsymbols.so", `char present[] = "here";`)))
	if err != nil {
		t.Fatal(err)
	}
	addrs := make([]uintptr, 2)
	if err := lib.Resolve(addrs, "present?", "absent?"); err != nil || dl.GoString(addrs[0]) != "here" || addrs[1] != 0 {
		t.Errorf("got %#x, %v", addrs, err)
	}
	wantUnusable(t, lib.Resolve(addrs, "present", "absent"), "it has no absent")
}
