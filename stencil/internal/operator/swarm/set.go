// Package swarm keeps particles on a back end. Package particle is its public face.
//
// A text becomes a script of symbolic values (script.go), and that becomes kernels of the one compiler (site.go), which
// read a field through tables of its basis functions (shape.go). Each rank has the particles in its own cells, nearly in
// the order of those (settle.go). No result depends on that order: sums and deposits are exact, and a random number
// follows from the particle's id. Scattered points are particles that never move (points.go).
package swarm

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
	"github.com/halogo/halogo/stencil/internal/table"
)

// Set is particles. Its fields are unexported because particle.Set has the same ones.
type Set struct {
	home       *mesh.Home
	medium     Medium
	axes       []Axis
	attributes []Attribute
	walls      [][2]Wall
	store
	tally
	tableSource

	literal  bool // its bases are those of their breaks as they were rounded, which is slower than even ones
	deposits bool // it has made one, and so is kept in better order
	numbers  graph.Numbers
	further  device.Room[float64] // the numbers of a text for which those have no room
	sums     *algebra.Workspace
	results  device.Array[complex128] // of a kernel's sums
	starts   device.Array[int]        // in the sorted particles, of those for each rank and of those that have gone
	sorter   device.Sorter
	scratch  device.Room[float64]
	written  map[string]device.Kernel
	programs map[string]*program
	depths   map[reader]depth
	targets  map[targetKey]*target
	closed   bool
}

// tally is the counts that all ranks share.
type tally struct {
	seed  int
	drawn int // random numbers, for each particle
	made  int // particles, and so the next id
	left  int // through walls
}

// The columns are the position, the id, the attributes' entries in turn, and then what a push keeps from one kernel to the next.
const (
	mostColumns = 64
	mostIDs     = 1 << 50 // so that a status can hold one
)

// New returns a set without particles. It is collective.
func New(home *mesh.Home, medium Medium, settings Settings) (*Set, error) {
	s := newSet(home, medium)
	s.attributes, s.tableSource = settings.Attributes, table.NewSource(s.table)
	err := s.apply(settings)
	if err := mesh.AgreeOn(home.Comm, err, "particles", settings.String()); err != nil {
		return nil, err
	}
	s.seed = int(settings.Seed) + home.Service(census{}, func() io.Closer { return &census{} }).(*census).next()<<32
	if err := s.open(make([][]float64, s.width())); err != nil {
		return nil, err
	}
	return s, nil
}

func newSet(home *mesh.Home, medium Medium) *Set {
	return &Set{
		home: home, medium: medium, axes: medium.Axes(), sums: algebra.NewWorkspace(home),
		written: map[string]device.Kernel{}, programs: map[string]*program{},
		depths: map[reader]depth{}, targets: map[targetKey]*target{},
	}
}

// open gives the set its memory and the rank's first particles, and hands it to its home. It is collective.
func (s *Set) open(columns [][]float64) error {
	pool := device.Pool{Device: s.home.Device}
	s.results, s.starts = device.Zeros[complex128](&pool, 2), device.Zeros[int](&pool, s.home.Comm.Size()+1)
	pool.Fail(s.sums.Reserve(2))
	pool.Fail(s.reserve(s.home.Device, s.width(), len(columns[0])))
	for c := 0; c < len(columns) && pool.Err == nil; c++ {
		pool.Fail(s.columns[c].Upload(0, columns[c]))
	}
	s.count = len(columns[0])
	return s.home.Adopt(s, pool.Err)
}

// census counts a home's sets, so that each has other random numbers.
type census struct{ sets int }

func (c *census) next() int {
	c.sets++
	return c.sets - 1
}

func (*census) Close() error { return nil }

// Usable reports a set that is nil or closed.
func (s *Set) Usable() error {
	if s == nil || s.home == nil {
		return errors.New("the set is nil")
	} else if s.closed {
		return fmt.Errorf("particles: %w", cuda.ErrClosed)
	}
	return nil
}

// Len returns the number of particles on all ranks.
func (s *Set) Len() int { return s.total }

// Left returns the number that have left through walls.
func (s *Set) Left() int { return s.left }

// allAttributes returns the position, the id and then the user's.
func (s *Set) allAttributes() []Attribute {
	return slices.Concat([]Attribute{{"s", len(s.axes)}, {"id", 1}}, s.attributes)
}

func (s *Set) idColumn() int { return len(s.axes) }

// width returns the columns that last.
func (s *Set) width() (n int) {
	for _, a := range s.allAttributes() {
		n += a.Entries
	}
	return n
}

// columnsOf returns those of an attribute, or none.
func (s *Set) columnsOf(name string) (first, count int) {
	for _, a := range s.allAttributes() {
		if a.Name == name {
			return first, a.Entries
		}
		first += a.Entries
	}
	return 0, 0
}

// cells returns how many the rank has.
func (s *Set) cells() int {
	count := 1
	for axis := range s.axes {
		lo, hi := s.cellsOf(s.home.Comm.Rank(), axis)
		count *= hi - lo
	}
	return count
}

// rankStep returns the distance between the numbers of two ranks that are neighbours along an axis.
func (s *Set) rankStep(axis int) int {
	step := 1
	for _, a := range s.axes[axis+1:] {
		step *= len(a.Starts) - 1
	}
	return step
}

// cellsOf returns those of a rank along an axis.
func (s *Set) cellsOf(rank, axis int) (lo, hi int) {
	starts := s.axes[axis].Starts
	place := rank / s.rankStep(axis) % (len(starts) - 1)
	return starts[place], starts[place+1]
}

func (s *Set) checkCells() error {
	if s.cells()+s.home.Comm.Size() >= math.MaxInt32 {
		return errors.New("a rank would have over 2^31 cells: use more ranks")
	}
	return nil
}

// Close frees the set.
func (s *Set) Close() error {
	if err := s.Usable(); err != nil {
		return err
	}
	s.closed = true
	err := errors.Join(s.home.Disown(s), s.free(), s.forget(), s.scratch.Free(), s.further.Free())
	for _, t := range s.targets {
		err = errors.Join(err, t.close())
	}
	return errors.Join(err, s.sorter.Close(), s.sums.Close(), s.results.Free(), s.starts.Free())
}
