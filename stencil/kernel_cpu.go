package stencil

import (
	"fmt"
	"reflect"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

const (
	leastPartPoints = 1 << 12 // that are worth handing to a goroutine
	partsEach       = 8       // for a worker, to even out their speeds
)

// cpuKernel runs a Go function on the rank's cores.
type cpuKernel[T Number] struct {
	frame    frame
	workers  int
	function func(Region, []View[T], []float64)
	work     func()                  // takeParts, bound once, so that starting a goroutine allocates nothing
	cuts     map[geom.Box][]geom.Box // the parts of the interior and of each box of the rim

	views    []View[T]
	numbers  []float64
	parts    []geom.Box
	taken    atomic.Int64
	working  sync.WaitGroup
	panicked atomic.Pointer[error] // the first of a run
}

func newCPUKernel[T Number](g *mesh.Grid, spec KernelSpec[T]) *cpuKernel[T] {
	c := &cpuKernel[T]{frame: frameOf(g), workers: g.Share().Workers, function: spec.Go, views: make([]View[T], len(spec.Fields))}
	c.work, c.cuts = c.takeParts, map[geom.Box][]geom.Box{}
	return c
}

func (c *cpuKernel[T]) bind(n int, data []T, layout geom.Layout) {
	l := c.frame.layout(layout)
	c.views[n] = View[T]{Data: data, Stride: l.stride, offset: l.offset, axes: len(c.frame.axes)}
}

func (c *cpuKernel[T]) run(box geom.Box, args []any) error {
	if err := c.takeNumbers(args); err != nil {
		return err
	}
	if c.parts = c.cuts[box]; c.parts == nil {
		c.parts = slices.Collect(box.Chunks(max(leastPartPoints, box.Size().Count()/(partsEach*c.workers))))
		c.cuts[box] = c.parts
	}
	workers := min(c.workers, len(c.parts))
	c.taken.Store(0)
	c.working.Add(workers)
	for range workers - 1 {
		go c.work()
	}
	c.work()
	c.working.Wait()
	return nil
}

func (c *cpuKernel[T]) takeParts() {
	defer c.working.Done()
	defer c.notePanic()
	for c.panicked.Load() == nil {
		n := int(c.taken.Add(1)) - 1
		if n >= len(c.parts) {
			return
		}
		c.function(c.frame.region(c.parts[n]), c.views, c.numbers)
	}
}

// notePanic keeps a panic for the caller of Run: on a worker it would end the process, but not the job.
func (c *cpuKernel[T]) notePanic() {
	value := recover()
	if value == nil {
		return
	}
	cause, ok := value.(error)
	if !ok {
		cause = fmt.Errorf("%v", value)
	}
	err := fmt.Errorf("stencil.Kernel.Run: the Go function panicked: %w\n\n%s", cause, debug.Stack())
	c.panicked.CompareAndSwap(nil, &err)
}

func (c *cpuKernel[T]) repanic() {
	if err := c.panicked.Swap(nil); err != nil {
		panic(*err)
	}
}

// takeNumbers copies the numbers out of args, which so do not escape.
func (c *cpuKernel[T]) takeNumbers(args []any) error {
	const exact = 1 << 53
	c.numbers = c.numbers[:0]
	for n, arg := range args {
		if _, forGPU := arg.(cuda.Arg); forGPU {
			continue
		}
		var x float64
		switch v := reflect.ValueOf(arg); {
		case v.CanFloat():
			x = v.Float()
		case v.CanInt() && -exact <= v.Int() && v.Int() <= exact:
			x = float64(v.Int())
		case v.CanUint() && v.Uint() <= exact:
			x = float64(v.Uint())
		default:
			return fmt.Errorf("further argument %d, of type %v, is no number that a float64 holds: let the Go function capture it",
				n, reflect.TypeOf(arg))
		}
		c.numbers = append(c.numbers, x)
	}
	return nil
}
