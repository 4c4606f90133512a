// Package mesh holds distributed arrays and moves their data. Package stencil is
// its public face; the packages beside stencil convert its types back to these.
package mesh

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/internal/node"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
)

// Number is the type of a field's values.
type Number = elem.Number

// Real is a Number that is not complex.
type Real interface{ float32 | float64 }

// Geometry is a grid apart from its ranks' resources.
type Geometry struct {
	geom.Partition
	Axes            int
	Spacing, Origin [3]float64
	Reproducible    bool // sums do not depend on the ranks or the back end
	NoTransfers     bool // data may not move between host and device unasked; see Grid.Implicit
}

// Grid is one rank's view of a distributed grid. Its fields are unexported
// because stencil.Grid has the same ones.
type Grid struct {
	geometry Geometry
	owned    geom.Box
	world    *mpi.Comm // the job's, which tells whether two grids have the same ranks
	cart     *mpi.Cart
	stream   *cuda.Stream
	share    node.Share

	mu       sync.Mutex
	modules  map[string]*cuda.Module
	services map[any]io.Closer
	children []io.Closer
	fields   int // made so far, which is the same on all ranks
	closed   bool
}

// NewGrid is collective.
func NewGrid(job *bind.Job, geometry Geometry) (*Grid, error) {
	share, err := node.Survey(job.World)
	if err != nil {
		return nil, err
	}
	cart, err := job.World.Cart(geom.Narrow(geometry.Ranks, geometry.Axes), geom.Narrow(geometry.Periodic, geometry.Axes))
	if err != nil {
		return nil, err
	}
	return &Grid{
		geometry: geometry, owned: geometry.Owned(cart.Rank()), world: job.World, cart: cart, stream: job.Stream, share: share,
		modules: map[string]*cuda.Module{}, services: map[any]io.Closer{},
	}, nil
}

// Geometry returns the global description.
func (g *Grid) Geometry() Geometry { return g.geometry }

// String gives the shape, for messages.
func (g *Grid) String() string {
	if g == nil || g.cart == nil {
		return "no grid"
	}
	return fmt.Sprint(geom.Narrow(g.geometry.Shape, g.geometry.Axes), " points")
}

// Owned returns this rank's points, in global indices.
func (g *Grid) Owned() geom.Box { return g.owned }

// Comm returns the grid's own communicator.
func (g *Grid) Comm() *mpi.Comm { return g.cart.Comm }

// Stream returns the stream of all the grid's work, or nil on the CPU.
func (g *Grid) Stream() *cuda.Stream { return g.stream }

// Share returns the rank's share of its host.
func (g *Grid) Share() node.Share { return g.share }

// Usable reports a grid that is nil or closed.
func (g *Grid) Usable() error {
	if g == nil || g.cart == nil {
		return errors.New("the grid is nil")
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return fmt.Errorf("grid: %w", cuda.ErrClosed)
	}
	return nil
}

// Kernel returns a kernel of a program that stays loaded for as long as the grid. Its name and options must identify the program.
func (g *Grid) Kernel(p nvrtc.Program, name string) (*cuda.Kernel, error) {
	return g.load(fmt.Sprint(p.Name, p.Options), p, name)
}

// Generated is Kernel for a program of one kernel, which its source identifies too.
func (g *Grid) Generated(p nvrtc.Program) (*cuda.Kernel, error) {
	return g.load(fmt.Sprint(p.Options, p.Source), p, p.Kernels[0])
}

func (g *Grid) load(key string, p nvrtc.Program, name string) (*cuda.Kernel, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.modules[key] == nil {
		m, err := g.stream.Device().Compile(p)
		if err != nil {
			return nil, err
		}
		g.modules[key] = m
	}
	return g.modules[key].Kernel(name)
}

// Service returns what the grid keeps under key, which start makes on first need. It is closed with the grid.
func (g *Grid) Service(key any, start func() io.Closer) io.Closer {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.services[key] == nil {
		g.services[key] = start()
	}
	return g.services[key]
}

// SameJob reports whether two grids have the same ranks and the same stream.
func (g *Grid) SameJob(o *Grid) bool { return g.world == o.world && g.stream == o.stream }

// Sends reports whether the grid's exchanges may call MPI, which no graph can replay.
func (g *Grid) Sends() bool { return g.cart.Size() > 1 || g.geometry.Looped != [3]bool{} }

// Keep has the grid close c, unless it is disowned first. It is local.
func (g *Grid) Keep(c io.Closer) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.children = append(g.children, c)
}

// Adopt finishes the collective making of c: if that failed on any rank, it
// closes c and returns the error on all. Otherwise the grid keeps c.
func (g *Grid) Adopt(c io.Closer, err error) error {
	g.Keep(c)
	if err = mpi.Agree(g.Comm(), err); err != nil {
		_ = c.Close() // the first error is the one that matters
	}
	return err
}

// SameEverywhere is collective, and fails on all ranks unless they give the same description of what they make.
func SameEverywhere(c *mpi.Comm, what, description string) error {
	all, err := mpi.AllgatherText(c, description)
	if rank := slices.IndexFunc(all, func(d string) bool { return d != all[0] }); rank > 0 {
		return fmt.Errorf("ranks 0 and %d describe different %s, %s and %s: give all the global one", rank, what, all[0], all[rank])
	}
	return err
}

// Disown starts the closing of c. It is an error if c is closed already.
func (g *Grid) Disown(c io.Closer) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	i := slices.Index(g.children, c)
	if i < 0 {
		return cuda.ErrClosed
	}
	g.children = slices.Delete(g.children, i, i+1)
	return nil
}

// Close closes the grid and all that is still open on it.
func (g *Grid) Close() error {
	err := g.Usable()
	if err != nil {
		return err
	}
	g.mu.Lock()
	children := slices.Clone(g.children)
	g.closed = true
	g.mu.Unlock()
	for _, c := range slices.Backward(children) {
		g.mu.Lock()
		open := slices.Contains(g.children, c) // an operator closes its own fields
		g.mu.Unlock()
		if open {
			err = errors.Join(err, c.Close())
		}
	}
	for _, s := range g.services {
		err = errors.Join(err, s.Close())
	}
	for _, m := range g.modules {
		err = errors.Join(err, m.Close())
	}
	return errors.Join(err, g.cart.Close())
}

// Box checks a user's box against the grid, and gives it three axes.
func (g *Grid) Box(lo, hi []int) (geom.Box, error) {
	axes := g.geometry.Axes
	if len(lo) == axes && len(hi) == axes {
		b := geom.Box{Lo: geom.Widen(lo, 0), Hi: geom.Widen(hi, 1)}
		if b.Intersect(geom.Box{Hi: g.geometry.Shape}) == b && b.Hi.Max(b.Lo) == b.Hi {
			return b, nil
		}
	}
	return geom.Box{}, fmt.Errorf("the box from %v to %v is not within the grid of %v points", lo, hi, geom.Narrow(g.geometry.Shape, axes))
}
