// Package sim builds the simulated driver and compiler of csrc/sim: one shared
// library that is loaded in place of both libcuda and libnvrtc.
package sim

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"

	"github.com/halogo/halogo/csrc"
	"github.com/halogo/halogo/internal/cache"
	"github.com/halogo/halogo/internal/native/cu"
	"github.com/halogo/halogo/internal/native/rtc"
)

// Variables that the simulator reads.
const (
	HostAccessEnv = "HALOGO_SIM_HOST_ACCESS" // 1 lets the host, and so any MPI, touch device memory
	DevicesEnv    = "HALOGO_SIM_DEVICES"     // how many devices there are
	MemoryEnv     = "HALOGO_SIM_MEMORY_MIB"  // how large each is
)

const libraryName = "libhalogo-sim.so"

// Env builds the simulator if need be, and returns the settings, as NAME=value,
// that make a process use it.
func Env() ([]string, error) {
	path, err := library()
	return []string{cu.Env + "=" + path, rtc.Env + "=" + path}, err
}

var library = sync.OnceValues(func() (string, error) {
	files, err := fs.Sub(csrc.Files, "sim")
	if err != nil {
		return "", err
	}
	names, err := fs.Glob(files, "*")
	if err != nil {
		return "", err
	}
	inputs := []string{runtime.GOARCH}
	for _, name := range names {
		text, err := fs.ReadFile(files, name)
		if err != nil {
			return "", err
		}
		inputs = append(inputs, name, string(text))
	}
	key := cache.Key(inputs...)
	// A process that a test starts may have a cache of its own, and need not build the same library there.
	if inherited := os.Getenv(cu.Env); strings.HasSuffix(inherited, "/"+key+"/"+libraryName) {
		if _, err := os.Stat(inherited); err == nil {
			return inherited, nil
		}
	}

	parent := filepath.Join(cache.SharedDir(), "sim")
	if cache.SharedDir() == "" || os.MkdirAll(parent, 0o755) != nil {
		if parent, err = os.MkdirTemp("", "halogo-sim"); err != nil {
			return "", err
		}
	}
	dir, err := filepath.Abs(filepath.Join(parent, key))
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, libraryName), buildOnce(dir, files)
})

// buildOnce makes dir appear whole, by a rename, however many processes try at once.
func buildOnce(dir string, files fs.FS) error {
	built := func() bool { _, err := os.Stat(filepath.Join(dir, libraryName)); return err == nil }
	if built() {
		return nil
	}
	if lock, err := os.Open(filepath.Dir(dir)); err == nil { // only saves work, so it may fail
		defer func() { _ = lock.Close() }()
		if syscall.Flock(int(lock.Fd()), syscall.LOCK_EX) == nil && built() {
			return nil
		}
	}
	work, err := os.MkdirTemp(filepath.Dir(dir), "partial-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(work) }()
	if err := os.CopyFS(work, files); err != nil {
		return err
	}
	sources, _ := fs.Glob(files, "*.cc")
	// As one unit, the files share the work on the standard headers. Fortified, longjmp refuses to change stacks.
	cxx := exec.Command("c++", "-std=c++17", "-O1", "-U_FORTIFY_SOURCE", "-shared", "-fPIC", "-fno-semantic-interposition",
		"-Wl,-Bsymbolic", "-o", libraryName, "-I.", "-xc++", "-", "-ldl")
	cxx.Dir, cxx.Stdin = work, strings.NewReader("#include \""+strings.Join(sources, "\"\n#include \"")+"\"\n")
	if out, err := cxx.CombinedOutput(); err != nil {
		return fmt.Errorf("building the GPU simulator needs a C++17 compiler named c++ (apt-get install g++): %w\n%s", err, out)
	}
	if err := os.Rename(work, dir); err != nil && !built() {
		return err
	}
	return nil
}
