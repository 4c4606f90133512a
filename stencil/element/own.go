package element

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/internal/source"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
)

// KernelSpec describes a computation of the user's own. It needs CUDA to run on a GPU, and Go to run on the CPU.
// Neither is called if the first matrix has no elements.
type KernelSpec[T stencil.Real] struct {
	// Writes are the matrices that the kernel writes, and may read too. They come first, and then those that it only Reads.
	Writes, Reads []*Matrix[T]

	// CUDA is a program whose Kernels names one kernel, and which may include "matrix.h". The kernel takes a pointer and
	// a halogo::Matrix for each matrix, and then Args. The pointers of Reads are to const.
	CUDA nvrtc.Program

	// Args are as for [cuda.Kernel.Launch]. A number that changes is given by [cuda.Live].
	Args []any

	// Shape, if set, is the launch. The default has a thread along x for each element of the first matrix.
	Shape cuda.Shape

	// Go computes the first matrix's elements from lo up to hi. It is called on several goroutines at once,
	// and must not keep the windows.
	Go func(lo, hi int, matrices []Window[T])
}

// Window is a matrix in the host's memory.
type Window[T stencil.Real] struct{ m *Matrix[T] }

// At returns the place of a value. It panics if that is not within the matrix.
func (w Window[T]) At(row, variable, element int) *T {
	m := w.m
	if uint(row) >= uint(m.rows) || uint(variable) >= uint(m.variables) || uint(element) >= uint(m.elements) {
		panic(fmt.Sprintf("element.Window.At: row %d, variable %d and element %d are not within %v",
			row, variable, element, m))
	}
	return &m.storage.Host[m.index(row, element)+variable*Group]
}

// NewKernel returns the user's own, for the back end's device. A CUDA kernel whose parameters do not suit
// the matrices fails to compile, with a message that says which. Its further arguments are checked when it is first
// run or put in a plan.
func (b *Backend[T]) NewKernel(spec KernelSpec[T]) (*Kernel, error) {
	if err := b.checkSpec(spec); err != nil {
		return nil, wrap("Backend.NewKernel", err)
	}
	k, t := b.newKernel(), &task{}
	for i, m := range spec.matrices() {
		use(t, m, i < len(spec.Writes))
	}
	k.add(t)
	var err error
	switch onGPU := b.home.Device.Stream() != nil; {
	case onGPU && spec.CUDA.Source == "":
		err = errors.New("the job runs on a GPU, and the kernel has no CUDA source: add that, or run on the CPU")
	case onGPU:
		t.queue, err = b.ownOnGPU(k.life, spec)
	case spec.Go == nil:
		err = errors.New("the job runs on the CPU, and the kernel has no Go function: add that, or run on a GPU")
	default:
		t.queue = b.ownOnCPU(spec)
	}
	return k.done("Backend.NewKernel", err)
}

func (s KernelSpec[T]) matrices() []*Matrix[T] { return slices.Concat(s.Writes, s.Reads) }

func (b *Backend[T]) checkSpec(spec KernelSpec[T]) error {
	all := spec.matrices()
	if len(all) == 0 {
		return errors.New("the kernel has no matrix")
	}
	for i, m := range all {
		if err := b.owns(m); err != nil {
			return fmt.Errorf("matrix %d: %w", i, err)
		} else if i < len(spec.Writes) && m.writable() != nil {
			return fmt.Errorf("matrix %d: %w", i, m.writable())
		} else if j := slices.IndexFunc(all[:min(i, len(spec.Writes))], m.meet); j >= 0 {
			return fmt.Errorf("aliased operands: matrix %d is written, and shares a point with matrix %d", j, i)
		}
	}
	return nil
}

func (b *Backend[T]) ownOnCPU(spec KernelSpec[T]) func(*cuda.Stream) error {
	var windows []Window[T]
	for _, m := range spec.matrices() {
		windows = append(windows, Window[T]{m})
	}
	elements := windows[0].m.elements
	return func(*cuda.Stream) error {
		b.home.Device.Traits().Share.Each(geom.CeilDiv(elements, Group), func(_, group int) {
			spec.Go(group*Group, min(elements, (group+1)*Group), windows)
		})
		return nil
	}
}

// deviceMatrix is the Matrix of csrc/kernels/matrix.h.
type deviceMatrix struct {
	origin, stride               int64
	rows, variables, elements, _ int32
}

func (b *Backend[T]) ownOnGPU(owner *resource, spec KernelSpec[T]) (func(*cuda.Stream) error, error) {
	program, err := spec.program()
	if err != nil {
		return nil, err
	}
	module, err := b.home.Device.Stream().Device().Compile(program)
	if err != nil {
		return nil, err
	}
	owner.own(module.Close)
	kernel, err := module.Kernel(program.Kernels[0])
	if err != nil {
		return nil, err
	}
	var args []any
	for i, m := range spec.matrices() {
		args = append(args, m.storage.Arg(i < len(spec.Writes)), deviceMatrix{
			origin: int64(m.origin), stride: int64(m.stride),
			rows: int32(m.rows), variables: int32(m.variables), elements: int32(m.elements),
		})
	}
	args = append(args, spec.Args...)
	shape, elements := spec.Shape, spec.matrices()[0].elements
	if shape == (cuda.Shape{}) {
		shape = cuda.Over(elements)
	}
	return func(s *cuda.Stream) error {
		if elements == 0 {
			return nil
		}
		return kernel.Launch(s, shape, args...)
	}, nil
}

// program adds the headers to the user's, and assertions on what a launch cannot check: const,
// and which struct is which.
func (s KernelSpec[T]) program() (nvrtc.Program, error) {
	p := s.CUDA
	if len(p.Kernels) != 1 {
		return p, fmt.Errorf("the program's Kernels must name one kernel, not %q", p.Kernels)
	}
	p.Headers = map[string]string{}
	maps.Copy(p.Headers, s.CUDA.Headers)
	for _, header := range []string{"matrix.h", "field.h"} {
		if _, taken := p.Headers[header]; taken {
			return p, fmt.Errorf("the header %s is the library's: give the program's own another name", header)
		}
		p.Headers[header] = source.Kernel(header)
	}
	value := map[int]string{4: "float", 8: "double"}[elem.Size[T]()]
	p.Options = slices.Concat(p.Options, []string{"-DHALOGO_AXES=3", "-DHALOGO_VALUE=" + value})

	var checks strings.Builder
	for i := range s.matrices() {
		pointer, use := value+"*", "written"
		if i >= len(s.Writes) {
			pointer, use = "const "+pointer, "only read"
		}
		for n, parameter := range []string{pointer, "halogo::Matrix"} {
			fmt.Fprintf(&checks, "static_assert(halogo::check::takes<decltype(&%s), %d, %s>::value, ",
				p.Kernels[0], 2*i+n, parameter)
			fmt.Fprintf(&checks, "\"parameter %d must be %s, for matrix %d, which is %s\");\n",
				2*i+n+1, parameter, i, use)
		}
	}
	p.Source += "\n#include \"matrix.h\"\n" + checks.String()
	return p, nil
}
