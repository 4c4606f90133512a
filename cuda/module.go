package cuda

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"unsafe"

	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/internal/dl"
	"github.com/halogo/halogo/internal/source"
	"github.com/halogo/halogo/internal/track"
)

// Module is a program loaded on a device.
type Module struct {
	device  *Device
	life    *track.Allocation // every launch reads it
	kernels map[string]*Kernel
}

// signatureName is a kernel whose linker name spells the parameter types of the given one.
func signatureName(kernel string) string {
	return "halogo_signature::probe<halogo_signature::of<decltype(&" + kernel + ")>::type>"
}

// Compile compiles p for the device, through the cache, and loads it. The
// error of a program that does not compile is an *[nvrtc.Error].
func (d *Device) Compile(p nvrtc.Program) (*Module, error) {
	kernels := p.Kernels
	if len(kernels) == 0 {
		return nil, wrap("Device.Compile", errors.New("the program's Kernels names nothing to launch"))
	}
	p.Source += "\n" + source.Kernel("signature.h")
	p.Kernels = slices.Clone(kernels)
	for _, name := range kernels {
		p.Kernels = append(p.Kernels, signatureName(name))
	}
	binary, err := nvrtc.Compile(p, d.props.Arch)
	if err != nil {
		return nil, wrap("Device.Compile", err)
	}
	m, err := d.load(binary, kernels)
	return m, wrap("Device.Compile", err)
}

func (d *Device) load(binary *nvrtc.Binary, kernels []string) (*Module, error) {
	if len(binary.Cubin) == 0 {
		return nil, errors.New("the program's options made the compiler emit no machine code")
	}
	lib, ctx := d.t.Lib, d.t.Ctx
	var module uintptr
	if err := lib.Check("cuModuleLoadData", lib.ModuleLoadData(ctx, &module, unsafe.Pointer(&binary.Cubin[0]))); err != nil {
		return nil, fmt.Errorf("%w; NVRTC must not be of a newer major release than the driver", err)
	}
	m := &Module{device: d, life: track.New(d.t, track.Module, module, 0), kernels: map[string]*Kernel{}}
	for _, name := range kernels {
		if m.kernels[name] != nil {
			continue
		}
		var function uintptr
		if err := lib.Check("cuModuleGetFunction", lib.ModuleGetFunction(ctx, &function, module, binary.Symbols[name])); err != nil {
			return nil, errors.Join(fmt.Errorf("kernel %s: %w", name, err), m.Close())
		}
		m.kernels[name] = newKernel(m, name, function, parseSignature(binary.Symbols[signatureName(name)]))
	}
	return m, nil
}

// Kernel returns one of the program's Kernels.
func (m *Module) Kernel(name string) (*Kernel, error) {
	k := m.kernels[name]
	if k == nil {
		return nil, fmt.Errorf("cuda.Module.Kernel: %q is not among the program's Kernels, %q", name, slices.Sorted(maps.Keys(m.kernels)))
	}
	return k, nil
}

// Close waits for the launches of the module's kernels and unloads it.
func (m *Module) Close() error {
	return wrap("Module.Close", m.life.Close(func() error {
		for _, k := range m.kernels {
			dl.Free(unsafe.Pointer(&k.values[0]))
		}
		d := m.device.t
		return d.Lib.Check("cuModuleUnload", d.Lib.ModuleUnload(d.Ctx, m.life.Address))
	}))
}
