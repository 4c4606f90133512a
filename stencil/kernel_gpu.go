package stencil

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/bits"
	"slices"
	"strings"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/internal/source"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

const (
	fieldHeader   = "field.h"
	maxParameters = 128 // they are gathered on the stack
)

// gpuKernel launches a hand-written CUDA kernel.
type gpuKernel struct {
	frame  frame
	stream *cuda.Stream
	module *cuda.Module
	kernel *cuda.Kernel
	shape  func(Region) cuda.Shape

	fields  []any // a pointer and a layout for each
	layouts []device.Slot[globalLayout]
}

// deviceRegion is the Region of csrc/kernels/field.h.
type deviceRegion struct{ lo, hi, origin, owned, shape [3]int32 }

func newGPUKernel[T Number](g *mesh.Grid, spec KernelSpec[T]) (*gpuKernel, error) {
	program, err := spec.program(g.Geometry().Axes)
	if err != nil {
		return nil, err
	}
	k := &gpuKernel{
		frame: frameOf(g), stream: g.Stream(), shape: spec.Shape,
		fields: make([]any, 2*len(spec.Fields)), layouts: make([]device.Slot[globalLayout], len(spec.Fields)),
	}
	if k.shape == nil {
		k.shape = k.threadPerPoint
	}
	if k.module, err = k.stream.Device().Compile(program); err != nil {
		return nil, err
	}
	if k.kernel, err = k.module.Kernel(program.Kernels[0]); err != nil {
		return nil, errors.Join(err, k.module.Close())
	}
	return k, nil
}

// program adds the header to the user's, and assertions on what a launch cannot check: const, and which struct is which.
func (s KernelSpec[T]) program(axes int) (nvrtc.Program, error) {
	p := s.CUDA
	if len(p.Kernels) != 1 {
		return p, fmt.Errorf("the program's Kernels must name one kernel, not %q", p.Kernels)
	}
	if _, taken := p.Headers[fieldHeader]; taken {
		return p, fmt.Errorf("the header %s is the library's: give the program's own another name", fieldHeader)
	}
	element := "double"
	switch any(T(0)).(type) {
	case float32:
		element = "float"
	case complex128:
		element = "double2"
	}
	p.Options = slices.Concat(p.Options, []string{fmt.Sprint("-DHALOGO_AXES=", axes), "-DHALOGO_VALUE=" + element})
	p.Headers = map[string]string{fieldHeader: source.Kernel(fieldHeader)}
	maps.Copy(p.Headers, s.CUDA.Headers)

	var checks strings.Builder
	n := 0
	expect := func(parameter, why string) {
		fmt.Fprintf(&checks, "static_assert(halogo::check::takes<decltype(&%s), %d, %s>::value, \"parameter %d must be %s, %s\");\n",
			p.Kernels[0], n, parameter, n+1, parameter, why)
		n++
	}
	expect("halogo::Region", "the points to compute")
	for f, access := range s.Fields {
		if access.writes {
			expect(element+"*", fmt.Sprintf("as field %d is written", f))
		} else {
			expect("const "+element+"*", fmt.Sprintf("as field %d is only read", f))
		}
		expect("halogo::Layout", fmt.Sprintf("that of field %d", f))
	}
	p.Source += "\n#include \"" + fieldHeader + "\"\n" + checks.String()
	return p, nil
}

func (k *gpuKernel) bind(n int, array any, layout geom.Layout) {
	k.fields[2*n], k.fields[2*n+1] = array, k.layouts[n].Holding(k.frame.layout(layout))
}

func (k *gpuKernel) run(box geom.Box, args []any) error {
	// A launch has at most this many blocks along y and z.
	for part := range box.Tiles(geom.Vec{math.MaxUint16, math.MaxUint16, maxExtent}) {
		if err := k.launch(k.frame.region(part), args); err != nil {
			return err
		}
	}
	return nil
}

func (k *gpuKernel) launch(r Region, args []any) error {
	var all [maxParameters]any
	first := 1 + len(k.fields)
	if first+len(args) > len(all) {
		return fmt.Errorf("%d arguments, of which a field is two, exceed the limit of %d", first+len(args), len(all))
	}
	int32s := geom.Vec.Int32
	all[0] = deviceRegion{int32s(r.Lo), int32s(r.Hi), int32s(r.Origin), int32s(r.Owned), int32s(r.Shape)}
	copy(all[1:], k.fields)
	for n, arg := range args {
		all[first+n] = arg // copy and append would make it escape
	}
	return k.kernel.Launch(k.stream, k.shape(r), all[:first+len(args)]...)
}

// threadPerPoint covers a region as Region::point expects. A thin region leaves a block's threads to its other axes.
func (k *gpuKernel) threadPerPoint(r Region) cuda.Shape {
	const threads, warp, mostAlongZ = 256, 32, 64
	size := [3]int{1, 1, 1}
	for a := range k.frame.axes {
		size[len(k.frame.axes)-1-a] = r.Hi[a] - r.Lo[a]
	}
	fit := func(n, most int) int { return min(1<<bits.Len(uint(n-1)), most) }
	y := fit(size[1], threads/fit(size[0], warp))
	x := fit(size[0], threads/y)
	z := fit(size[2], min(threads/(x*y), mostAlongZ))
	return cuda.Shape{
		Grid:  cuda.Dim{X: (size[0] + x - 1) / x, Y: (size[1] + y - 1) / y, Z: (size[2] + z - 1) / z},
		Block: cuda.Dim{X: x, Y: y, Z: z},
	}
}
