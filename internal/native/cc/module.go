package cc

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdlib.h>

// dlerror's text belongs to the thread, so it is fetched in the same call.
static void *open_object(const char *path, const char **why) {
	void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	if (!handle) *why = dlerror();
	return handle;
}

static void *open_libm(void) { return dlopen("libm.so.6", RTLD_NOW | RTLD_GLOBAL); }
*/
import "C"

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Module is a loaded object.
type Module struct{ handle unsafe.Pointer }

var (
	loadLibm = sync.OnceFunc(func() { C.open_libm() })
	loads    atomic.Uint64
)

// Load compiles a source and loads it. The object is mapped from memory, so no folder need allow execution.
func (c *Compiler) Load(source string) (m *Module, err error) {
	object, err := c.Compile(source)
	if err != nil {
		return nil, err
	}
	fd, err := unix.MemfdCreate("halogo-kernel", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("memfd_create: %w", err)
	}
	file := os.NewFile(uintptr(fd), "kernel")
	defer func() { err = errors.Join(err, file.Close()) }()
	if _, err := file.Write(object); err != nil {
		return nil, err
	}

	path := C.CString(uniquePath(fd))
	defer C.free(unsafe.Pointer(path))
	loadLibm()
	var why *C.char
	handle := C.open_object(path, &why) //nolint:gocritic // it reads the check of pointers that cgo writes
	if handle == nil {
		return nil, fmt.Errorf("loading compiled code: %s", C.GoString(why))
	}
	return &Module{handle}, nil
}

// uniquePath spells a descriptor's path in a way that no earlier load has used, with the bits of a counter
// as "./" and "/". The loader takes an object with a known path to be loaded already, and descriptors recur.
func uniquePath(fd int) string {
	path := "/proc/self/fd/"
	for n := loads.Add(1); n > 0; n /= 2 {
		path += []string{"/", "./"}[n%2]
	}
	return fmt.Sprint(path, fd)
}

// Function returns one that the source defines.
func (m *Module) Function(name string) (Function, error) {
	text := C.CString(name)
	defer C.free(unsafe.Pointer(text))
	f := Function(C.dlsym(m.handle, text))
	if f == nil {
		return nil, fmt.Errorf("the compiled code has no function %s", name)
	}
	return f, nil
}

// Close unloads the object.
func (m *Module) Close() error {
	if C.dlclose(m.handle) != 0 {
		return errors.New("compiled code cannot be unloaded")
	}
	return nil
}

// ownGroup keeps a signal that is sent to the job's process group, which the job may handle, from the compiler.
func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
