package swarm

import (
	"errors"
	"fmt"
	"math"

	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/kernel"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
	"github.com/halogo/halogo/stencil/internal/kernel/symbolic"
)

// The numbers that the host gives a kernel. Those of a text follow, as far as there is room.
const (
	drawnNumber = iota
	seedNumber
	firstIDNumber
	ceilingNumber
	floorNumber
	scaleNumber // the first of two factors
	textNumbers = scaleNumber + 2
)

const (
	mostSources  = 64
	mostPrograms = 64
	rowLength    = 4096 // a kernel sees the particles as rows of so many, which a GPU's thread marches through
)

// call is a text that has been read, and what its leaves stand for now.
type call struct {
	*script
	numbers []float64
	sources []Source // without a field where no node reads it
	key     string   // tells its kernels from all others
}

// prepare ends the reading of a script that wants some nodes, and brings the ghosts that those read. It is collective.
func (c *script) prepare(nodes []*symbolic.Node, facts ...any) (*call, error) {
	s := c.set
	numbers, all := c.reading.Inputs()
	if len(all) > mostSources {
		c.Fail("it reads %d fields, and the limit is %d", len(all), mostSources)
	}
	if err := c.reading.Settle(nodes, facts...); err != nil {
		return nil, err
	}
	k := &call{script: c, numbers: numbers, sources: make([]Source, len(all))}
	for _, leaf := range symbolic.Leaves(nodes, symbolic.Spline) {
		k.sources[leaf.Index] = all[leaf.Index]
	}
	live := copy(s.numbers[textNumbers:], numbers)
	k.key = fmt.Sprint(graph.Digest(symbolic.Values(nodes)...), facts, numbers[live:])
	for _, source := range k.sources {
		if source.Field == nil {
			k.key += "unread"
			continue
		}
		if err := s.bringGhosts(source); err != nil {
			return nil, err
		}
		k.key += describe(source)
	}
	return k, nil
}

// describe returns all of a source that its kernels depend on.
func describe(source Source) string {
	shapes, f := source.Shapes, source.Field
	return fmt.Sprintf("%p %p %p %v %v", shapes[0], shapes[1], shapes[2], f.Layout(), f.Grid().Owned())
}

// reader is a source without its values.
type reader struct {
	grid   *mesh.Grid
	shapes [3]*Shape
}

type depth = geom.Vec

// depthOf returns how far the particles of any rank reach beyond its coefficients.
func (s *Set) depthOf(source Source) depth {
	key := reader{source.Field.Grid(), source.Shapes}
	if d, known := s.depths[key]; known {
		return d
	}
	var d depth
	for rank := range s.home.Comm.Size() {
		owned := key.grid.Geometry().Owned(rank)
		for axis, wide := range geom.Axes(len(s.axes)) {
			if lo, hi := s.cellsOf(rank, axis); lo < hi {
				shape := source.Shapes[axis]
				first, last := shape.piecesOf(s.axes[axis], lo, hi)
				d[wide] = max(d[wide], owned.Lo[wide]-shape.First[first], shape.First[last]+shape.width()-owned.Hi[wide])
			}
		}
	}
	s.depths[key] = d
	return d
}

func (s *Set) bringGhosts(source Source) error {
	f, d := source.Field, s.depthOf(source)
	err := f.Deepen(d)
	if err == nil && f.Layout().Len >= math.MaxInt32 {
		err = errors.New("a rank has over 2^31 points of a field that the particles read: use more ranks")
	}
	if err != nil || d == (depth{}) {
		return err
	}
	return s.exchange(f, d, mesh.Fill)
}

func (s *Set) exchange(f *mesh.Field[float64], d depth, direction mesh.Direction) error {
	e, err := f.Exchange(geom.Reach{Depth: d, Corners: true})
	if err != nil {
		return err
	}
	return e.Run(s.home.Device.Stream(), direction)
}

// program is the kernels of a call, and the memory of their tables.
type program struct {
	device.Pool
	kernels []*compiled
	columns int // that a push needs

	terms   [][3]span // of a deposit: the rows of each term's factors
	rows    int
	offsets device.Array[int]
}

// program returns that of a call, or of one of its parts. Build makes it on first need.
func (c *call) program(part string, build func(*program)) (*program, error) {
	s, key := c.set, c.key+part
	if s.programs[key] != nil {
		return s.programs[key], nil
	}
	p := &program{Pool: device.Pool{Device: s.home.Device}}
	if len(s.programs) == mostPrograms {
		p.Fail(s.forget())
	}
	build(p)
	if err := p.Check(); err != nil {
		return nil, err
	}
	s.programs[key] = p
	return p, nil
}

// forget frees all programs.
func (s *Set) forget() (err error) {
	for _, p := range s.programs {
		err = errors.Join(err, p.Free())
	}
	clear(s.programs)
	return err
}

// compiled is a kernel with its tables.
type compiled struct {
	*kernel.Sweep
	sums     []graph.Sum
	tables   array
	columns  int                   // that it may use
	kept     int                   // of those, the ones that a move must carry
	launches map[int]kernel.Launch // by the number of particles
}

// window is where a kernel's results go: to rows of an array, which start at its beginning and lie pitch apart.
type window struct {
	array
	pitch int
}

// run computes n particles from the first on.
func (c *call) run(k *compiled, first, n int, out window) (err error) {
	s := c.set
	if k.launches[n] == nil {
		if len(k.launches) > 2 {
			clear(k.launches)
		}
		rows := n / rowLength
		whole := geom.Box{Hi: geom.Vec{rows, 1, rowLength}}
		rest := geom.Box{Lo: geom.Vec{rows}, Hi: geom.Vec{rows + 1, 1, n % rowLength}}
		if k.launches[n], err = k.Over(whole, rest); err != nil {
			return err
		}
	}
	s.numbers[drawnNumber], s.numbers[seedNumber] = float64(s.drawn), float64(s.seed)
	o := &kernel.Operands{Stream: s.home.Device.Stream(), Numbers: &s.numbers, Sums: s.sums.Workspace}
	o.Buffers, o.Places = []device.Ref{k.tables.Ref(), out.Ref()}, []graph.Place{{Plane: rowLength, Step: out.pitch}}
	for _, source := range c.sources {
		var ref device.Ref
		if source.Field != nil && err == nil {
			ref, err = source.Field.Ref(false)
		}
		o.Buffers = append(o.Buffers, ref)
	}
	for _, column := range s.columns[:k.columns] {
		o.Buffers, o.Places = append(o.Buffers, column.Ref()), append(o.Places, graph.Place{Origin: first, Plane: rowLength})
	}
	if err != nil {
		return err
	}
	return k.launches[n](o)
}

// totals returns a kernel's sums over all its runs and all ranks. It is collective, and waits for the device.
func (s *Set) totals(k *compiled) (totals [2]float64, err error) {
	for n, sum := range k.sums {
		function := map[bool]string{false: "sum", true: "max"}[sum.Max]
		if err := s.sums.Finish(s.home.Device.Stream(), function, n, algebra.At(&s.results, n)); err != nil {
			return totals, err
		}
	}
	var cells [2]complex128
	err = s.results.Values(cells[:])
	return [2]float64{real(cells[0]), real(cells[1])}, err
}

// reduce runs a kernel on all particles, and returns its totals.
func (c *call) reduce(k *compiled) ([2]float64, error) {
	if err := c.run(k, 0, c.set.count, window{array: c.set.spare}); err != nil {
		return [2]float64{}, err
	}
	return c.set.totals(k)
}

// done moves on to new random numbers.
func (c *call) done() { c.set.drawn += c.draws }
