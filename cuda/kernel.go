package cuda

import (
	"errors"
	"fmt"
	"sync"
	"unsafe"

	"github.com/halogo/halogo/internal/cu"
	"github.com/halogo/halogo/internal/dl"
	"github.com/halogo/halogo/internal/track"
)

// Kernel is a __global__ function of a [Module].
type Kernel struct {
	module   *Module
	name     string
	function uintptr
	params   []param

	mu            sync.Mutex
	block         argBlock
	sharedAllowed int
}

// argBlock is a launch's arguments in C memory, where the driver reads them through an array of pointers.
type argBlock struct {
	values   []byte
	pointers *uintptr
}

func newArgBlock(params []param) argBlock {
	size := 0
	if n := len(params); n > 0 {
		size = params[n-1].end()
	}
	memory := dl.Alloc(size + 8*(len(params)+1))
	pointers := unsafe.Slice((*uintptr)(unsafe.Add(memory, size)), len(params)+1)
	for i, p := range params {
		pointers[i] = uintptr(memory) + uintptr(p.offset)
	}
	return argBlock{unsafe.Slice((*byte)(memory), size+1)[:size], &pointers[0]}
}

func (b argBlock) of(p *param) []byte { return b.values[p.offset:][:p.width()] }

func (b argBlock) free() { dl.Free(unsafe.Pointer(unsafe.SliceData(b.values))) }

// end is where the next parameter starts.
func (p *param) end() int { return p.offset + (p.width()+15)&^15 }

func newKernel(m *Module, name string, function uintptr, params []param) *Kernel {
	for i := 1; i < len(params); i++ {
		params[i].offset = params[i-1].end()
	}
	return &Kernel{module: m, name: name, function: function, params: params, block: newArgBlock(params)}
}

// Launch queues the kernel. Each argument is checked against the kernel's own
// parameter. A pointer takes [In] or [Out] of memory with its element type. A
// number takes any Go number that it can hold, though a float never becomes an
// integer. A struct takes a Go struct or array of the same size and layout.
func (k *Kernel) Launch(s *Stream, shape Shape, args ...any) error {
	if k == nil {
		return errors.New("cuda.Kernel.Launch: the kernel is nil")
	}
	err := k.launch(s, shape, args)
	if err == nil {
		err = s.t.Settle()
	}
	if err != nil {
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
		if a, ok := arg.(Arg); ok && a.isMemory() {
			uses = append(uses, track.Use{Span: a.view.Span, Writes: a.writes})
		}
	}

	k.mu.Lock()
	defer k.mu.Unlock()
	d := s.device.t
	return s.t.Enqueue(uses, func() error {
		for i := range k.params {
			p := &k.params[i]
			if err := p.store(k.block.of(p), args[i], d); err != nil {
				return fmt.Errorf("argument %d: %w", i+1, err)
			}
		}
		if uint(shape.SharedBytes) > uint(k.sharedAllowed) {
			if err := k.allowShared(shape.SharedBytes); err != nil {
				return err
			}
		}
		if shape.Grid.X == 0 {
			return nil
		}
		if d.Lib.Simulated() {
			declare(s.t, uses[1:])
		}
		n := k.node(shape)
		code := d.Lib.LaunchKernel(d.Ctx, n.Func, n.GridDimX, n.GridDimY, n.GridDimZ, n.BlockDimX, n.BlockDimY, n.BlockDimZ,
			n.SharedMemBytes, s.t.Handle, k.block.pointers, nil)
		if code != 0 {
			return d.Check("cuLaunchKernel", code)
		}
		if s.t.NoteLaunch(k.name); s.graph != nil {
			return s.graph.noteLive(s, k, n, args)
		}
		return nil
	})
}

// node describes a launch, but for its arguments, as the driver does.
func (k *Kernel) node(s Shape) cu.KernelNode {
	g, b := s.Grid, s.Block
	return cu.KernelNode{
		Func: k.function, SharedMemBytes: uint32(s.SharedBytes),
		GridDimX: uint32(g.X), GridDimY: uint32(max(g.Y, 1)), GridDimZ: uint32(max(g.Z, 1)),
		BlockDimX: uint32(b.X), BlockDimY: uint32(max(b.Y, 1)), BlockDimZ: uint32(max(b.Z, 1)),
	}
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
