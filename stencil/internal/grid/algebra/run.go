package algebra

import (
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// Vector is one field, or the parts of a block vector.
type Vector[T mesh.Number] = []*mesh.Field[T]

// Cell is a scalar argument: a place in an array on the back end, or a number from the host.
type Cell struct {
	memory *device.Array[complex128]
	at     int
	value  complex128
}

// At returns a place. As the argument for an array, it is the first element.
func At(memory *device.Array[complex128], index int) Cell { return Cell{memory: memory, at: index} }

// Number returns a scalar that travels among the kernel's arguments. A capture keeps its value.
func Number(value complex128) Cell { return Cell{value: value} }

// Arg returns the array of a cell from At as a kernel's argument that is only read, and the place in it.
func (c Cell) Arg() (array any, index int) { return c.memory.Arg(false), c.at }

// Workspace is the memory through which passes sum. It serves one stream at a time.
type Workspace struct {
	grid *mesh.Grid

	mu      sync.Mutex
	kernels map[variant]*cuda.Kernel
	words   device.Array[uint64] // the ticket, then the rank's totals, then the blocks' or all ranks'
}

// NewWorkspace returns a workspace for vectors of the grid's job, which sums over the grid's communicator. It is local.
func NewWorkspace(g *mesh.Grid) *Workspace {
	return &Workspace{grid: g, kernels: map[variant]*cuda.Kernel{}}
}

type workspaceKey struct{}

// Shared returns the grid's own workspace. A pass that sums through it must not be captured: a replay could fall between the launches of another.
func Shared(g *mesh.Grid) *Workspace {
	return g.Home().Service(workspaceKey{}, func() io.Closer { return NewWorkspace(g) }).(*Workspace)
}

// Close frees the workspace.
func (w *Workspace) Close() error { return w.words.Free() }

// call is one run of a pass.
type call[T mesh.Number] struct {
	work    *Workspace
	pass    *Pass
	vectors []Vector[T] // by parameter, and nil for a scalar
	cells   []Cell      // likewise
	parts   int
	exact   bool
}

// Run queues a pass on s, which is the grid's stream or that of a capture. Each argument is a Vector[T],
// a Cell, or an int or float64 for a number. A pass with sums is collective, and on several ranks waits for the device.
// The first run of a pass in a workspace compiles and allocates, so it cannot be captured.
func Run[T mesh.Number](w *Workspace, s *cuda.Stream, p *Pass, args ...any) error {
	if len(args) != len(p.params) {
		return fmt.Errorf("pass %s takes %d arguments, not %d", p.name, len(p.params), len(args))
	}
	c := call[T]{work: w, pass: p, vectors: make([]Vector[T], len(args)), cells: make([]Cell, len(args))}
	var first Vector[T]
	for i, arg := range args {
		switch arg := arg.(type) {
		case Vector[T]:
			if c.vectors[i] = arg; first == nil {
				first = arg
			}
			if err := Match(first, arg); err != nil {
				return err
			}
		case Cell:
			c.cells[i] = arg
		case int:
			c.cells[i] = Number(ofReal(float64(arg)))
		case float64:
			c.cells[i] = Number(ofReal(arg))
		default:
			return fmt.Errorf("pass %s: %s is a %T", p.name, p.params[i].name, arg)
		}
		param := p.params[i]
		if (param.kind == vector) != (c.vectors[i] != nil) || param.kind != vector && (param.written || param.kind == element) && c.cells[i].memory == nil {
			return fmt.Errorf("pass %s: %s does not suit a %T", p.name, param.name, arg)
		}
	}
	if len(p.sums) > 0 {
		mesh.ExpectFields(w.grid, p.name, c.vectors...)
	}
	c.parts = len(first)
	points := 0
	for _, f := range first {
		geometry := f.Grid().Geometry()
		c.exact, points = c.exact || f.Grid().Home().Reproducible && len(p.sums) > 0, points+geometry.Shape.Count()
	}
	if c.exact && points > maxReproducible {
		return errors.New("a reproducible sum takes at most 2^36 points")
	}
	if s == nil {
		return c.onCPU()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return c.onGPU(s)
}

// Match checks that two vectors are usable, and have their parts on the same grids of one job.
func Match[T mesh.Number](a, b Vector[T]) error {
	if len(a) == 0 || len(b) == 0 {
		return errors.New("a vector is nil or has no field")
	}
	if len(a) != len(b) {
		return fmt.Errorf("mismatched spaces: the vectors have %d and %d fields", len(a), len(b))
	}
	for i := range a {
		if err := errors.Join(a[i].Usable(), b[i].Usable()); err != nil {
			return err
		}
		switch g, h := a[i].Grid(), b[i].Grid(); {
		case g != h:
			return fmt.Errorf("mismatched spaces: field %d is on two different grids, of %v and %v", i, g, h)
		case !g.SameJob(a[0].Grid()):
			return fmt.Errorf("fields 0 and %d of a vector belong to different jobs", i)
		}
	}
	return nil
}

// arrays returns the memory of one part of each vector, by parameter.
func (c *call[T]) arrays(part int) (g *mesh.Grid, arrays []device.Array[T], err error) {
	arrays = make([]device.Array[T], len(c.vectors))
	for p, v := range c.vectors {
		if v != nil && err == nil {
			g = v[part].Grid()
			arrays[p], err = v[part].Array()
		}
	}
	return g, arrays, err
}
