package swarm

import (
	"errors"
	"fmt"
	"math"
	"math/bits"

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
	sources []Source // without a field where no node reads it
	lists   int      // the columns after the set's own, which hold the opaque leaves
	key     string   // tells its kernels from all others
}

// prepare ends the reading of a script that wants some nodes, and brings the ghosts that those read. It is collective.
func (c *script) prepare(nodes []*symbolic.Node, facts ...any) (*call, error) {
	numbers, all := c.reading.Inputs()
	if len(all) > mostSources {
		c.Fail("it reads %d fields, and the limit is %d", len(all), mostSources)
	}
	key := keyOf(nodes, facts...)
	if err := c.reading.Settle(key); err != nil {
		return nil, err
	}
	return c.supply(key, nodes, numbers, all)
}

// keyOf describes the work on some nodes.
func keyOf(nodes []*symbolic.Node, facts ...any) string {
	return fmt.Sprint("checksum ", graph.Digest(symbolic.Values(nodes)...), " for ", facts)
}

// supply gives the device what some nodes read. It is collective.
func (c *script) supply(key string, nodes []*symbolic.Node, numbers []float64, all []Source) (*call, error) {
	s := c.set
	k := &call{script: c, sources: make([]Source, len(all)), key: key}
	for _, leaf := range symbolic.Leaves(nodes, symbolic.Spline) {
		k.sources[leaf.Index] = all[leaf.Index]
	}
	if err := s.setNumbers(numbers); err != nil {
		return nil, err
	}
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

// setNumbers takes those of a text, which are the same on all ranks. It is collective.
func (s *Set) setNumbers(numbers []float64) error {
	further := numbers[copy(s.numbers[textNumbers:], numbers):]
	if len(further) == 0 {
		return nil
	}
	err := s.further.Reserve(s.home.Device, len(further))
	if err == nil {
		err = s.further.Upload(0, further)
	}
	return mesh.Agree(s.home.Comm, err)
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
	calls    int
	timed    geom.Box // the particles for which its schedule was chosen
}

// window is where a kernel's results go: to rows of an array, which start at its beginning and lie pitch apart.
type window struct {
	array
	pitch int
}

// run computes n particles from the first on.
func (c *call) run(k *compiled, first, n int, out window) error {
	o, err := c.operands(k, first, out)
	if err == nil && first == 0 {
		err = k.tune(o, n)
	}
	if err != nil {
		return err
	}
	if k.launches[n] == nil {
		if len(k.launches) > 2 {
			clear(k.launches)
		}
		rows := n / rowLength
		whole := geom.Box{Hi: geom.Vec{rows, 1, rowLength}}
		rest := geom.Box{Lo: geom.Vec{rows}, Hi: geom.Vec{rows + 1, 1, n % rowLength}}
		if k.launches[n], err = k.Like([]geom.Box{k.timed}, whole, rest); err != nil {
			return err
		}
	}
	return k.launches[n](o)
}

// tune chooses the schedule of a kernel that is used again, right before it runs on n particles. It times a power
// of two of them, so a count that changes a little in each step needs no new choice.
func (k *compiled) tune(o *kernel.Operands, n int) error {
	const mostRows = 1 << 24 / rowLength
	k.calls++
	if !k.Tuned || k.calls == 1 || n < rowLength {
		return nil
	}
	rows := min(1<<(bits.Len(uint(n/rowLength))-1), mostRows)
	if rows <= k.timed.Hi[0] {
		return nil
	}
	k.timed = geom.Box{Hi: geom.Vec{rows, 1, rowLength}}
	k.Owned = k.timed // which tells whether further compiles would pay
	clear(k.launches)
	_, err := k.Tune(o, k.timed)
	return err
}

// operands returns those of a kernel, for the particles from the first on.
func (c *call) operands(k *compiled, first int, out window) (_ *kernel.Operands, err error) {
	s := c.set
	s.numbers[drawnNumber], s.numbers[seedNumber] = float64(s.drawn), float64(s.seed)
	o := &kernel.Operands{Stream: s.home.Device.Stream(), Numbers: &s.numbers, Sums: s.sums.Workspace}
	o.Buffers = []device.Ref{k.tables.Ref(), s.further.Ref(), out.Ref()}
	o.Places = []graph.Place{{Plane: rowLength, Step: out.pitch}}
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
	return o, err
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
