package dl_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/halogo/halogo/internal/native/dl"
	"github.com/halogo/halogo/internal/testing/standin"
	"github.com/halogo/halogo/internal/testing/testenv"
)

const env = "HALOGO_TEST_WIDGET_LIB"

func spec(files ...string) dl.Spec {
	return dl.Spec{Name: "Widget", Env: env, Files: files, Cure: "install it"}
}

// build compiles a library into the lib folder of a new prefix.
func build(t *testing.T, name, source string, flags ...string) (path string) {
	t.Helper()
	return standin.Build(t, filepath.Join(t.TempDir(), "lib", name), source, flags...)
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
	s.First, s.Chosen, s.Dirs = []string{"/no/first"}, []string{"/no/chosen"}, []string{"/no/last"}
	t.Setenv("LD_LIBRARY_PATH", "/no/module:")
	t.Setenv("CONDA_PREFIX", "")
	const want = "Widget not found (tried libabsent.so.2, libabsent.so.1 in /no/first, /no/module, /no/chosen, /no/last " +
		"and the system's folders): install it, or set " + env + " to the library's path"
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

func TestFoldersOutrankFileNames(t *testing.T) {
	// Each place has a file that is worse, by its name, than those of the places that it must beat.
	s := spec("libordered.so.5", "libc.so.6", "libordered.so.4", "libordered.so.3", "libordered_*.so", "libordered.so.1")
	t.Setenv("CONDA_PREFIX", "")
	s.Dirs = []string{filepath.Dir(build(t, "libordered.so.5", "int a;"))}
	if lib, err := dl.Open(s); err != nil || filepath.Base(lib.Path) != "libc.so.6" {
		t.Errorf("got %+v, %v; want the system's library", lib, err)
	}
	conda := build(t, "libordered.so.4", "int a;")
	t.Setenv("CONDA_PREFIX", filepath.Dir(filepath.Dir(conda)))
	wantPath(t, s, conda)

	for _, folder := range []string{"lib", "lib64"} {
		t.Setenv("WIDGET_ROOT", t.TempDir())
		s.Chosen = dl.Under("WIDGET_UNSET", "WIDGET_ROOT")
		wantPath(t, s, standin.Build(t, filepath.Join(os.Getenv("WIDGET_ROOT"), folder, "libordered.so.3"), "int a;"))
	}
	module := build(t, "libordered_123.so", "int a;")
	standin.Build(t, filepath.Join(filepath.Dir(module), "libordered_91.so"), "int a;")
	t.Setenv("LD_LIBRARY_PATH", filepath.Dir(module)+":"+s.Dirs[0])
	wantPath(t, s, module)
	first := build(t, "libordered.so.1", "int a;")
	s.First = []string{filepath.Dir(first)}
	wantPath(t, s, first)

	s.Refuse = func(lib *dl.Library) string { return map[string]string{first: "it is too old"}[lib.Path] }
	wantPath(t, s, module)
}

func TestLoadedLibraryGetsNoSecondCopy(t *testing.T) {
	const name = "liblinked.so.1"
	linked, other := build(t, name, "int a;", "-Wl,-soname,"+name), build(t, name, "int a;", "-Wl,-soname,"+name)
	dl.Preload(linked)
	s := spec(name)
	s.Chosen = []string{filepath.Dir(other)}
	wantPath(t, s, linked)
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
