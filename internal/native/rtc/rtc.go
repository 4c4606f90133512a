// Package rtc is the raw NVRTC library: its function table and how it is found.
package rtc

//go:generate go run ../bindgen/gen

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/halogo/halogo/internal/native/dl"
)

// Env names the variable that overrides the search for NVRTC.
const Env = "HALOGO_NVRTC_LIB"

var state = struct {
	sync.Mutex
	majors []int           // releases to look for, best first
	loaded map[string]*Lib // by the value of Env
}{majors: []int{13, 12}, loaded: map[string]*Lib{}}

// LimitTo stops the search from taking a release newer than the driver's, whose cubins the driver would refuse.
func LimitTo(major int) {
	state.Lock()
	defer state.Unlock()
	state.majors = slices.DeleteFunc(state.majors, func(m int) bool { return m > major })
}

// Load returns NVRTC.
func Load() (*Lib, error) {
	state.Lock()
	defer state.Unlock()
	key := os.Getenv(Env)
	if l := state.loaded[key]; l != nil {
		return l, nil
	}
	spec := dl.Spec{
		Name: "NVRTC",
		Env:  Env,
		Dirs: dl.ToolkitDirs(),
		Cure: fmt.Sprintf("load your CUDA module or run `conda install -c conda-forge cuda-nvrtc=%d`", state.majors[0]),
	}
	for _, major := range state.majors {
		spec.Files = append(spec.Files, fmt.Sprint("libnvrtc.so.", major))
	}
	lib, err := dl.Open(spec)
	if err != nil {
		return nil, err
	}
	l, err := bind(lib)
	if err != nil {
		return nil, err
	}
	// NVRTC asks for its builtins by bare name, which fails outside the loader's path.
	dl.Preload(filepath.Join(filepath.Dir(l.Path), "libnvrtc-builtins.so."+l.Release()))
	state.loaded[key] = l
	return l, nil
}

// Release returns the version, such as "13.0".
func (l *Lib) Release() string {
	var major, minor int32
	l.Version(&major, &minor)
	return fmt.Sprintf("%d.%d", major, minor)
}

// Check turns the result of a call into an error.
func (l *Lib) Check(call string, code int32) error {
	if code == 0 {
		return nil
	}
	return fmt.Errorf("%s: %s", call, l.GetErrorString(code))
}
