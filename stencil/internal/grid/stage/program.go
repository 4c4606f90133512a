package stage

import (
	"errors"
	"slices"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/kernel"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
)

// Program is a built kernel. All its calls are on one device, and serve one goroutine at a time.
type Program struct {
	kernel   *graph.Kernel
	roams    bool
	operands []operand
	reach    []*geom.Reach // by array; nil for one that it does not read
	sweeps   []*kernel.Sweep
}

// Deepen makes room for the ghosts that the program reads.
func (p *Program) Deepen(arrays []Array) (err error) {
	for n, reach := range p.reach {
		if f, is := arrays[n].Memory.(mesh.Level); is && reach != nil {
			err = errors.Join(err, f.Deepen(reach.Depth))
		}
	}
	return err
}

// Call is a program with its arrays.
type Call struct {
	*Stage
	foreign *mesh.Exchanges // of the arrays on another grid
}

// On returns the program's call on a box of a grid, for arrays that have room for its ghosts. It is local.
// The workspace takes any sums.
func (p *Program) On(g *mesh.Grid, box geom.Box, arrays []Array, cells []algebra.Cell, w *algebra.Workspace) *Call {
	var own, foreign []mesh.Reading
	other := g
	for n, reach := range p.reach {
		f, is := arrays[n].Memory.(mesh.Level)
		if !is || reach == nil || arrays[n].Fresh || reach.Depth == (geom.Vec{}) && !f.Patch().HasImages() {
			continue
		}
		need := mesh.Reading{Level: f, Reach: *reach}
		need.Fallback = arrays[n].Fallback
		if f.Grid() == g {
			own = append(own, need)
		} else {
			foreign, other = append(foreign, need), f.Grid()
		}
	}
	operands := make([]Memory, len(p.operands))
	for n, o := range p.operands {
		operands[n] = displaced{arrays[o.array].Memory, o}
	}
	st := New(g, p.kernel, operands, box, own)
	st.Cells, st.Work = cells, w
	st.shared = func(places []graph.Place) *kernel.Sweep { return p.sweep(g, places) }
	return &Call{st, mesh.NewExchanges(other, foreign)}
}

func (p *Program) sweep(g *mesh.Grid, places []graph.Place) *kernel.Sweep {
	for _, s := range p.sweeps {
		if p.roams || slices.Equal(s.Places, places) {
			return s
		}
	}
	// On the host, timing these kernels takes longer than several solves, and finds nothing faster.
	setting := kernel.Setting{Owned: g.Owned(), Places: places, Tuned: g.Device().Traits().Queues}
	if p.roams {
		setting = kernel.Setting{Owned: g.Owned(), Roams: true}
	}
	s := kernel.New(g.Device(), p.kernel, setting)
	p.sweeps = append(p.sweeps, s)
	return s
}

// Close frees what the program's calls share.
func (p *Program) Close() (err error) {
	for _, s := range p.sweeps {
		err = errors.Join(err, s.Close())
	}
	return err
}

// Run queues the call on the grid's stream, or on a capture's once it has run. It is collective.
func (c *Call) Run(s *cuda.Stream) error {
	if err := c.foreign.Run(s); err != nil {
		return err
	}
	return c.Stage.Run(s, nil)
}

// Free releases the memory of the call's messages. It accepts nil.
func (c *Call) Free() error {
	if c == nil {
		return nil
	}
	return errors.Join(c.foreign.Free(), c.Stage.Free())
}

// displaced is an array as an operand finds it.
type displaced struct {
	Memory
	operand
}

func (d displaced) Layout() geom.Layout {
	l := d.Memory.Layout()
	l.Origin += d.beyond * l.Stride[d.along]
	return l
}

// Flat is an array of the caller's own as the [Memory] of a kernel that roams. The layout's length leads from one part
// to the next.
type Flat struct {
	Array device.Ref
	At    geom.Layout
}

// Layout returns At.
func (f Flat) Layout() geom.Layout { return f.At }

// Ref returns the array.
func (f Flat) Ref(bool) (device.Ref, error) { return f.Array, nil }
