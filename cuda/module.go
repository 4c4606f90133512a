package cuda

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/internal/layout"
	"github.com/halogo/halogo/internal/native/cu"
	"github.com/halogo/halogo/internal/native/dl"
	"github.com/halogo/halogo/internal/track"
)

// Module is a program loaded on a device.
type Module struct {
	device *Device
	handle uintptr
	binary nvrtc.Binary // its names alone
	types  layout.Program
	life   *track.Allocation // every launch uses it

	mu      sync.Mutex
	kernels map[string]*Kernel
	closed  bool
}

// Compile compiles p for the device, through the cache, and loads it. The
// error of a program that does not compile is an *[nvrtc.Error].
func (d *Device) Compile(p nvrtc.Program) (*Module, error) {
	if d == nil {
		return nil, wrap("Device.Compile", errNoDevice)
	}
	if len(p.Kernels) == 0 {
		return nil, wrap("Device.Compile", errors.New("the program's Kernels names nothing to launch"))
	}
	binary, err := nvrtc.Compile(p, d.props.Arch)
	if err != nil {
		return nil, wrap("Device.Compile", err)
	}
	return d.LoadBinary(binary)
}

// Load loads PTX, a cubin or a fatbin from another compiler. Its kernels go by
// their linker names, and only the sizes of their parameters are known: each
// argument must have the parameter's exact type, such as int32 or float32.
func (d *Device) Load(image []byte) (*Module, error) {
	return d.LoadBinary(&nvrtc.Binary{Cubin: image})
}

// LoadBinary loads a program that package nvrtc has compiled for the device's architecture.
func (d *Device) LoadBinary(b *nvrtc.Binary) (*Module, error) {
	if d == nil || b == nil {
		return nil, errors.New("cuda: loading a module: the device or the binary is nil")
	}
	types, err := layout.Decode(b.Layouts)
	if err != nil {
		return nil, fmt.Errorf("cuda: loading a module: its Layouts are not those that nvrtc.Compile gave: %w", err)
	}
	handle, err := d.loadImage(b.Cubin)
	if err != nil {
		return nil, fmt.Errorf("cuda: loading a module on %s (%s): %w", d.props.Name, d.props.Arch, err)
	}
	m := &Module{
		device: d, handle: handle, binary: nvrtc.Binary{Symbols: maps.Clone(b.Symbols), Signatures: maps.Clone(b.Signatures)},
		life: track.New(d.t, track.Module, 0, math.MaxInt), kernels: map[string]*Kernel{}, types: types,
	}
	track.Opened(m.life, "a module")
	return m, nil
}

func (d *Device) loadImage(image []byte) (module uintptr, err error) {
	if err := checkImage(image); err != nil {
		return 0, err
	}
	const logSize = 4096
	log := unsafe.Slice((*byte)(dl.Alloc(logSize)), logSize)
	defer dl.Free(unsafe.Pointer(&log[0]))
	log[0] = 0
	options := []int32{cu.CU_JIT_ERROR_LOG_BUFFER, cu.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES}
	values := []uintptr{uintptr(unsafe.Pointer(&log[0])), logSize}
	terminated := append(slices.Clip(image), 0) // as PTX must be
	err = d.t.Check("cuModuleLoadData", d.t.Lib.ModuleLoadDataEx(d.t.Ctx, &module, unsafe.Pointer(&terminated[0]), 2, &options[0], &values[0]))
	if err != nil && log[0] != 0 {
		err = fmt.Errorf("%w:\n%s", err, strings.TrimSpace(dl.Text(log)))
	}
	return module, err
}

var errNoModule = errors.New("the module is nil")

// use calls f while the module cannot be closed.
func (m *Module) use(f func() error) error {
	if m == nil {
		return errNoModule
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return fmt.Errorf("module: %w", ErrClosed)
	}
	return f()
}

// Kernel returns one of the program's Kernels or, from [Device.Load], the kernel with that linker name.
func (m *Module) Kernel(name string) (k *Kernel, err error) {
	err = m.use(func() (err error) {
		if k = m.kernels[name]; k == nil {
			if k, err = m.findKernel(name); err == nil {
				m.kernels[name] = k
			}
		}
		return err
	})
	return k, wrap("Module.Kernel", err)
}

func (m *Module) findKernel(name string) (*Kernel, error) {
	d := m.device.t
	symbol := name
	signature, typed := m.binary.Signatures[name]
	if typed {
		symbol = m.binary.Symbols[name]
	} else if len(m.binary.Signatures) > 0 {
		return nil, fmt.Errorf("%q is not among the program's Kernels, %q", name, slices.Sorted(maps.Keys(m.binary.Signatures)))
	}
	var function uintptr
	if err := d.Check("cuModuleGetFunction", d.Lib.ModuleGetFunction(d.Ctx, &function, m.handle, symbol)); err != nil {
		return nil, fmt.Errorf("kernel %s: %w", name, err)
	}
	if typed {
		return newKernel(m, name, function, paramsOf(signature, m.types.Parameters[name])), nil
	}
	if !d.Lib.HasFuncGetParamInfo() {
		return nil, errors.New("checking the arguments of a loaded kernel needs a driver for CUDA 12.4 or later")
	}
	var params []param
	for {
		var offset, size uint64
		code := d.Lib.FuncGetParamInfo(d.Ctx, function, uint64(len(params)), &offset, &size)
		if code == cu.CUDA_ERROR_INVALID_VALUE { // past the last
			return newKernel(m, name, function, params), nil
		} else if code != 0 {
			return nil, d.Check("cuFuncGetParamInfo", code)
		}
		params = append(params, param{size: int(size), untyped: true})
	}
}

// Constant returns a __constant__ variable of the module as a buffer, which
// lasts as long as the module. Its uses are ordered against the module's launches.
func Constant[T any](m *Module, name string) (*Buffer[T], error) {
	b, err := variable[T](m, name)
	return b, wrap("Constant", err)
}

// Global is like [Constant] for a __device__ variable. Kernels may write that, so
// from now on the module's launches follow each other, on different streams too.
func Global[T any](m *Module, name string) (*Buffer[T], error) {
	b, err := variable[T](m, name)
	if err == nil {
		m.life.Stateful.Store(true)
	}
	return b, wrap("Global", err)
}

func variable[T any](m *Module, name string) (*Buffer[T], error) {
	t := reflect.TypeFor[T]()
	if err := elem.Check(t); err != nil {
		return nil, err
	}
	if m == nil {
		return nil, errNoModule
	}
	symbol, listed := m.binary.Symbols[name]
	if !listed {
		symbol = name
	}
	var address uintptr
	var bytes uint64
	d := m.device.t
	err := m.use(func() error {
		return d.Check("cuModuleGetGlobal", d.Lib.ModuleGetGlobal(d.Ctx, &address, &bytes, m.handle, symbol))
	})
	if err != nil {
		return nil, fmt.Errorf("variable %s: %w", name, err)
	}
	if bytes%uint64(t.Size()) != 0 {
		return nil, fmt.Errorf("the %d bytes of %s are no whole number of %v", bytes, name, t)
	}
	if c, known := m.types.Variables[symbol]; known {
		if err := c.Check(t); err != nil {
			return nil, fmt.Errorf("%s is not made of %v: %w", name, t, err)
		}
	}
	span := track.Span{Allocation: m.life, Offset: int(address), Length: int(bytes)}
	return &Buffer[T]{handle: track.Hide(track.View{Span: span, Elem: t}), owner: ownedByParent}, nil
}

// Close waits for the launches of the module's kernels and unloads it. If a
// graph uses it, that happens when the graph is closed.
func (m *Module) Close() error {
	return wrap("Module.Close", m.use(func() error {
		err := m.life.Close(m.unload)
		m.closed = !errors.Is(err, ErrBusy)
		return err
	}))
}

func (m *Module) unload() error {
	d := m.device.t
	return d.Check("cuModuleUnload", d.Lib.ModuleUnload(d.Ctx, m.handle))
}
