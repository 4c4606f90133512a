package cuda

import (
	"errors"
	"fmt"
	"math"
	"unsafe"

	"github.com/halogo/halogo/internal/dl"
	"github.com/halogo/halogo/internal/track"
)

// Dim is the extent of a grid or a block. A Y or Z of zero counts as one.
type Dim struct{ X, Y, Z int }

// Shape says how many threads a launch has. A grid whose X is zero launches nothing.
type Shape struct{ Grid, Block Dim }

// Over returns a shape with at least n threads along x. The kernel must ignore those from n on.
func Over(n int) Shape {
	const block = 256
	if n <= 0 {
		return Shape{Grid: Dim{X: n}, Block: Dim{X: block}}
	}
	return Shape{Grid: Dim{X: (n-1)/block + 1}, Block: Dim{X: block}}
}

func (s Shape) check() error {
	g, b := s.Grid, s.Block
	switch {
	case min(g.X, g.Y, g.Z, b.X-1, b.Y, b.Z) < 0:
		return fmt.Errorf("shape %v has a negative extent or an empty block", s)
	case g.X > math.MaxInt32 || max(g.Y, g.Z) > math.MaxUint16:
		return fmt.Errorf("grid %v exceeds 2^31-1 by 65535 by 65535 blocks", g)
	case max(b.X, b.Y) > 1024 || b.Z > 64 || b.X*max(b.Y, 1)*max(b.Z, 1) > 1024:
		return fmt.Errorf("block %v exceeds 1024 threads, or 64 along z", b)
	}
	return nil
}

// Kernel is a __global__ function of a [Module].
type Kernel struct {
	module   *Module
	name     string
	function uintptr
	params   []param

	// The driver reads arguments through pointers, so they are laid out in C
	// memory. The module's lock guards it, as every launch holds that.
	values   []byte
	pointers []uintptr
}

func newKernel(m *Module, name string, function uintptr, params []param) *Kernel {
	k := &Kernel{module: m, name: name, function: function, params: params}
	size := 0
	for i := range params {
		params[i].offset = size
		size += (params[i].width() + 15) &^ 15
	}
	k.values = unsafe.Slice((*byte)(dl.Alloc(size+1)), size+1)
	for _, p := range params {
		k.pointers = append(k.pointers, uintptr(unsafe.Pointer(&k.values[p.offset])))
	}
	k.pointers = append(k.pointers, 0)
	return k
}

// Launch queues the kernel. Each argument is checked against the kernel's own
// parameter. A pointer takes [In] or [Out] of memory with its element type. A
// number takes any Go number that it can hold, though a float never becomes an
// integer. A struct takes a Go struct or array of the same size and layout.
func (k *Kernel) Launch(s *Stream, shape Shape, args ...any) error {
	if err := k.launch(s, shape, args); err != nil {
		return fmt.Errorf("cuda: launching %s: %w", k.name, err)
	}
	return nil
}

func (k *Kernel) launch(s *Stream, shape Shape, args []any) error {
	switch {
	case s == nil:
		return errNoStream
	case s.device != k.module.device:
		return errors.New("the stream is on another device than the module")
	case len(args) != len(k.params):
		return fmt.Errorf("it takes %d arguments, not %d", len(k.params), len(args))
	}
	if err := shape.check(); err != nil {
		return err
	}
	var room [12]track.Use
	uses := append(room[:0], track.Use{Span: k.module.life.Whole()})
	for _, arg := range args {
		if a, ok := arg.(Arg); ok && a.view.Allocation != nil {
			uses = append(uses, track.Use{Span: a.view.Span, Writes: a.writes})
		}
	}
	d := s.device.t
	return s.t.Enqueue(uses, func() error {
		for i, p := range k.params {
			if err := p.store(k.values[p.offset:][:p.width()], args[i], d); err != nil {
				return fmt.Errorf("argument %d: %w", i+1, err)
			}
		}
		if shape.Grid.X == 0 {
			return nil
		}
		if d.Lib.Simulated() {
			declare(s.t, uses[1:])
		}
		d.Launches.Add(1)
		g, b := shape.Grid, shape.Block
		return d.Lib.Check("cuLaunchKernel", d.Lib.LaunchKernel(d.Ctx, k.function,
			uint32(g.X), uint32(max(g.Y, 1)), uint32(max(g.Z, 1)), uint32(b.X), uint32(max(b.Y, 1)), uint32(max(b.Z, 1)),
			0, s.t.Handle, &k.pointers[0], nil))
	})
}

// declare tells the simulator the intents of the next launch, so that it can hold the kernel to them.
func declare(s *track.Stream, uses []track.Use) {
	for _, u := range uses {
		var writes int32
		if u.Writes {
			writes = 1
		}
		s.Device.Lib.SimDeclare(s.Handle, u.Address(), uint64(u.Length), writes)
	}
}
