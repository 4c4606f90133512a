package hdf5

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/halogo/halogo/internal/native/dl"
	"github.com/halogo/halogo/internal/native/hdf5/h5"
	"github.com/halogo/halogo/internal/testing/testenv"
)

// save writes a whole file, and returns what Close said apart from what went wrong before.
func save(path string, values []float64) (before, closing error) {
	f, err := Create(path)
	if err != nil {
		return err, err
	}
	shape := []int{len(values)}
	d, err := CreateDataset[float64](f, "fields/u", shape)
	if err == nil {
		err = errors.Join(Write(d, []int{0}, shape, values), d.SetAttr("unit", "m"), f.SetAttr("step", 7))
	}
	return err, f.Close()
}

func saved(t *testing.T, values []float64) string {
	t.Helper()
	needLibrary(t)
	path := filepath.Join(t.TempDir(), "saved.h5")
	ok(t, errors.Join(save(path, values)))
	return path
}

func wantSaved(t *testing.T, path string, want []float64) {
	t.Helper()
	if got, err := readAll[float64](dataset(t, open(t, path), "fields/u")); err != nil || !slices.Equal(got, want) {
		t.Errorf("%s holds other values than were saved (%v)", path, err)
	}
}

func contents(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	ok(t, err)
	return data
}

// quietly runs body in a process of its own, which must print no error and survive libc's exit handlers.
func quietly(t *testing.T, body func()) {
	t.Helper()
	needLibrary(t)
	if testenv.IsChild(t) {
		t.Cleanup(func() {
			if !t.Failed() {
				fmt.Println("finished")
				dl.Exit(0)
			}
		})
		body()
		return
	}
	var stderr bytes.Buffer
	child := testenv.Child(t)
	child.Stderr = &stderr
	if out, err := child.Output(); err != nil || stderr.Len() > 0 || !bytes.Contains(out, []byte("finished")) {
		t.Errorf("%v\nstdout: %s\nstderr: %s", err, out, &stderr)
	}
}

func TestLibrary(t *testing.T) {
	needLibrary(t)
	path, version, _ := Library()
	if _, err := os.Stat(path); err != nil || strings.Count(version, ".") != 2 {
		t.Errorf("path %q (%v), version %q", path, err, version)
	}
}

func TestLibraryThatCannotBeLoaded(t *testing.T) {
	if !testenv.Isolated(t, h5.Env+"="+filepath.Join(t.TempDir(), "absent.so")) {
		return
	}
	_, _, errLibrary := Library()
	_, errCreate := Create(filepath.Join(t.TempDir(), "a.h5"))
	for _, err := range []error{errLibrary, errCreate} {
		wantError(t, err, "absent.so", "apt install", "conda install", h5.Env)
		if !errors.As(err, new(*dl.Error)) {
			t.Errorf("%v is not a *dl.Error", err)
		}
	}
}

func TestOpenRefusals(t *testing.T) {
	whole := contents(t, saved(t, ramp[float64](1000)))
	dir := t.TempDir()
	for name, data := range map[string][]byte{
		"empty": nil, "text": []byte("1 2 3\n"), "half": whole[:len(whole)/2], "stub": whole[:20],
		"a.nc": []byte("CDF\x01"), "a.mat": []byte("MATLAB 5.0 MAT-file"),
	} {
		ok(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	ok(t, syscall.Mkfifo(filepath.Join(dir, "fifo"), 0o600))
	cases := map[string]string{
		"absent": "no such file", ".": "a folder", "fifo": "a pipe", "empty": "not an HDF5 file", "text": "not an HDF5 file",
		"half": fmt.Sprintf("truncated: it has %d of %d bytes", len(whole)/2, len(whole)), "stub": "truncated",
		"a.nc": "classic NetCDF", "a.mat": "-v7.3",
	}
	if os.Getuid() != 0 { // root may read anything
		ok(t, os.WriteFile(filepath.Join(dir, "locked"), whole, 0))
		cases["locked"] = "permission denied"
	}
	for name, want := range cases {
		path := filepath.Join(dir, name)
		_, err := Open(path)
		wantError(t, err, path, want)
		if errors.Is(err, fs.ErrNotExist) != (name == "absent") {
			t.Errorf("%v: wrong match with fs.ErrNotExist", err)
		}
	}
}

func TestCreateRefusals(t *testing.T) {
	needLibrary(t)
	dir := t.TempDir()
	for path, want := range map[string]error{dir: syscall.EISDIR, filepath.Join(dir, "no", "a.h5"): fs.ErrNotExist} {
		_, err := Create(path)
		wantError(t, err, path)
		if !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestReadOnlyFileRefusesChanges(t *testing.T) {
	f := open(t, saved(t, []float64{1}))
	d := dataset(t, f, "fields/u")
	_, errCreate := CreateDataset[float32](f, "v", nil)
	for _, err := range []error{errCreate, f.SetAttr("a", 1), d.SetAttr("a", 1), Write(d, []int{0}, []int{1}, []float64{2})} {
		wantError(t, err, f.path, "reading only")
	}
}

func TestUseAfterClose(t *testing.T) {
	f := create(t)
	d := addRamp[float64](t, f, "u", 1)
	ok(t, f.Close())
	ok(t, f.Close())
	second := func(_ any, err error) error { return err }
	for i, err := range []error{
		second(f.Datasets()), second(f.Dataset("u")), second(f.Attr("a")), f.SetAttr("a", 1),
		second(CreateDataset[float32](f, "v", nil)), second(d.Attr("a")), d.SetAttr("a", 1),
		second(readAll[float64](d)), Write(d, []int{0}, []int{1}, []float64{2}),
	} {
		if !errors.Is(err, fs.ErrClosed) {
			t.Errorf("call %d: got %v, want fs.ErrClosed", i, err)
		}
	}
}

func TestSameContentGivesSameBytes(t *testing.T) {
	first := saved(t, ramp[float64](100))
	time.Sleep(1100 * time.Millisecond) // HDF5 counts time in seconds
	second := saved(t, ramp[float64](5000))
	ok(t, errors.Join(save(second, ramp[float64](100))))
	if !bytes.Equal(contents(t, first), contents(t, second)) {
		t.Error("the files differ")
	}
}

func TestSixteenGoroutinesWriteSixteenFiles(t *testing.T) {
	needLibrary(t)
	dir := t.TempDir()
	path := func(i int) string { return filepath.Join(dir, fmt.Sprint(i)) }
	var group sync.WaitGroup
	for i := range 16 {
		group.Add(1)
		go func() {
			defer group.Done()
			for range 10 {
				if err := errors.Join(save(path(i), ramp[float64](1000+i))); err != nil {
					t.Error(err)
				}
			}
		}()
	}
	group.Wait()
	for i := range 16 {
		wantSaved(t, path(i), ramp[float64](1000+i))
	}
}

// A lock held here makes any flock by HDF5 fail, as on a file system without locks.
func TestSeveralProcessesUseAFileWhoseLockIsRefused(t *testing.T) {
	const pathEnv = "HALOGO_TEST_FILE"
	if testenv.IsChild(t) {
		wantSaved(t, os.Getenv(pathEnv), ramp[float64](50))
		return
	}
	path := saved(t, nil)
	holder, err := os.Open(path)
	ok(t, err)
	defer func() { ok(t, holder.Close()) }()
	ok(t, syscall.Flock(int(holder.Fd()), syscall.LOCK_EX))

	ok(t, errors.Join(save(path, ramp[float64](50))))
	wantSaved(t, path, ramp[float64](50))
	results := make(chan error)
	for range 3 {
		go func() {
			out, err := testenv.Child(t, pathEnv+"="+path).CombinedOutput()
			if err != nil {
				err = fmt.Errorf("%w\n%s", err, out)
			}
			results <- err
		}()
	}
	ok(t, errors.Join(<-results, <-results, <-results))
}

func TestFailuresPrintNothingOnAnyThread(t *testing.T) {
	quietly(t, func() {
		f := open(t, saved(t, nil))
		var ready, done sync.WaitGroup
		ready.Add(8)
		done.Add(8)
		for range 8 {
			go func() {
				defer done.Done()
				runtime.LockOSThread()
				defer runtime.UnlockOSThread()
				ready.Done()
				ready.Wait() // so that each has a thread of its own
				_, errOpen := Open(os.Args[0])
				if _, err := f.Dataset("absent"); err == nil || errOpen == nil {
					t.Error("a call that should fail did not")
				}
			}()
		}
		done.Wait()
	})
}

// A limit on file size stands in for a full disk, and makes each stage of writing fail in turn.
func TestFullDiskIsReportedAndSurvived(t *testing.T) {
	quietly(t, func() {
		var unlimited syscall.Rlimit
		ok(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &unlimited))
		path := filepath.Join(t.TempDir(), "full.h5")
		for _, n := range []int{10, 1000, 100000} {
			values := ramp[float64](n)
			size := uint64(len(contents(t, saved(t, values))))
			for _, limit := range []uint64{0, 100, size / 2, size - 1} {
				ok(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: limit, Max: unlimited.Max}))
				_, closing := save(path, values)
				ok(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &unlimited))
				if !errors.Is(closing, syscall.EFBIG) {
					t.Errorf("%d values in %d bytes: got %v, want EFBIG", n, limit, closing)
				}
			}
		}
		ok(t, errors.Join(save(path, ramp[float64](5))))
		wantSaved(t, path, ramp[float64](5))
	})
}
