package mpi

import (
	"fmt"
	"path"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/halogo/halogo/internal/order"
)

// site is a call as the program made it: the function of halogo that it called, and from where.
// Ranks compare the function, so that stencil.Norm does not pass for stencil.Inner although both gather a number.
type site struct {
	function, line string
	key            uint64 // of the function
}

func (s site) String() string {
	if s.line == "" {
		return s.function
	}
	return fmt.Sprintf("%s (%s)", s.function, s.line)
}

// module is the start of the name of every function of halogo.
var module = strings.TrimSuffix(reflect.TypeFor[Status]().PkgPath(), "mpi")

func hasPrefix(name string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// inLibrary reports whether a function belongs to halogo's packages, as opposed to its commands and tests.
func inLibrary(function, file string) bool {
	name, ok := strings.CutPrefix(function, module)
	return ok && !strings.HasSuffix(file, "_test.go") &&
		!hasPrefix(name, "cmd/", "examples/", "internal/testing/", "mpi/mpitest.")
}

// sites holds those found so far, by the hash of their stacks.
var sites struct {
	sync.RWMutex
	known map[uint64]site
}

// callSite returns the site of the call that the goroutine is in.
func callSite() site {
	var room [64]uintptr
	stack := room[:runtime.Callers(2, room[:])]
	var hash uint64
	for _, pc := range stack {
		hash = order.Mix(hash, uint64(pc))
	}
	sites.RLock()
	s, ok := sites.known[hash]
	sites.RUnlock()
	if ok {
		return s
	}

	s = siteOf(slices.Clone(stack))
	sites.Lock()
	defer sites.Unlock()
	if sites.known == nil || len(sites.known) > 1<<14 { // a recursive program has stacks without number
		sites.known = map[uint64]site{}
	}
	sites.known[hash] = s
	return s
}

var ornaments = strings.NewReplacer("(*", "", ")", "", "[...]", "")

func siteOf(stack []uintptr) site {
	var s site
	frames := runtime.CallersFrames(stack)
	for more := true; more && s.line == ""; {
		var f runtime.Frame
		f, more = frames.Next()
		switch {
		case inLibrary(f.Function, f.File):
			s.function = f.Function
		case !hasPrefix(f.Function, "runtime.", "sync.", "slices.", "maps."):
			s.line = fmt.Sprintf("%s:%d", path.Base(f.File), f.Line)
		}
	}
	s.function, _, _ = strings.Cut(path.Base(ornaments.Replace(s.function)), ".func")
	s.key = order.MixText(0, strings.Replace(s.function, "mpi.Cart.", "mpi.Comm.", 1)) // a Cart's method is its Comm's
	return s
}
