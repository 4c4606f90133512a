package swarm

import (
	"sort"

	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/kernel/symbolic"
)

// Points is particles that stay in their place. Their values come from the host of the rank that gave them, and go back
// to it. A point's id is its number among those that its rank has received.
type Points struct {
	set            *Set
	sent, received []int // how many points, by rank
	given          []int // for each point that was sent, its number among those that were given
	places         []int // for each particle, its id
}

// Inputs is what the leaves of some nodes stand for, by their index.
type Inputs struct {
	Numbers []float64
	Sources []Source
	Lists   [][]float64 // with a value for each of the rank's points, for the opaque leaves
}

// NewPoints takes all coordinates of one point, then all of the next. They lie between the axes' ends, and one on the
// high end of a period stays there. It is collective.
func NewPoints(home *mesh.Home, medium Medium, coordinates []float64) (*Points, error) {
	s := newSet(home, medium)
	s.literal = true
	p := &Points{set: s, received: make([]int, home.Comm.Size())}
	axes := len(s.axes)
	byRank := make([][]int, home.Comm.Size())
	for i := range len(coordinates) / axes {
		rank := s.owner(coordinates[i*axes:])
		byRank[rank] = append(byRank[rank], i)
	}
	for _, list := range byRank {
		p.sent, p.given = append(p.sent, len(list)), append(p.given, list...)
	}
	if err := mpi.Alltoall(home.Comm, p.received, p.sent); err != nil {
		return nil, err
	}
	ids := make([]float64, geom.Sum(p.received))
	p.places = make([]int, len(ids))
	for i := range ids {
		ids[i], p.places[i] = float64(i), i
	}
	columns, err := p.send(coordinates, axes)
	if err != nil {
		return nil, err
	}
	total := []int{len(ids)}
	if err := mpi.Allreduce(home.Comm, total, total, mpi.Sum); err != nil {
		return nil, err
	}
	s.total, s.displaced = total[0], float64(total[0])
	if err := s.open(append(columns, ids)); err != nil {
		return nil, err
	}
	return p, nil
}

// owner returns the rank whose cells hold a position.
func (s *Set) owner(position []float64) (rank int) {
	for axis, a := range s.axes {
		share := sort.Search(len(a.Starts)-2, func(share int) bool {
			end := a.Starts[share+1]
			return position[axis] < a.Breaks[end] || end == len(a.Breaks)-1
		})
		rank += share * s.rankStep(axis)
	}
	return rank
}

// Len returns how many points the rank has given.
func (p *Points) Len() int { return len(p.given) }

// Usable reports points that are closed.
func (p *Points) Usable() error { return p.set.Usable() }

// Close frees the points.
func (p *Points) Close() error { return p.set.Close() }

// send takes so many values for each point that the rank has given, and returns the columns of its particles.
func (p *Points) send(values []float64, width int) ([][]float64, error) {
	leaving, arriving := make([]float64, 0, len(values)), make([]float64, len(p.places)*width)
	for _, i := range p.given {
		leaving = append(leaving, values[i*width:][:width]...)
	}
	err := mpi.Alltoallv(p.set.home.Comm, arriving, scaled(p.received, width), leaving, scaled(p.sent, width))
	columns := make([][]float64, width)
	for c := range columns {
		columns[c] = make([]float64, len(p.places))
		for i, place := range p.places {
			columns[c][i] = arriving[place*width+c]
		}
	}
	return columns, err
}

// sendBack takes so many values for each of the rank's particles, by id. It returns those of the points that the
// rank has given.
func (p *Points) sendBack(values []float64, width int) ([]float64, error) {
	arriving, back := make([]float64, p.Len()*width), make([]float64, p.Len()*width)
	err := mpi.Alltoallv(p.set.home.Comm, arriving, scaled(p.sent, width), values, scaled(p.received, width))
	for place, i := range p.given {
		copy(back[i*width:][:width], arriving[place*width:])
	}
	return back, err
}

// prepare is that of a script, for nodes on which the ranks have agreed.
func (p *Points) prepare(in Inputs, nodes []*symbolic.Node, facts ...any) (*call, error) {
	s := p.set
	if err := mesh.Agree(s.home.Comm, s.reserve(s.home.Device, s.width()+len(in.Lists), s.count)); err != nil {
		return nil, err
	}
	for _, leaf := range symbolic.Leaves(nodes, symbolic.Opaque) {
		columns, err := p.send(in.Lists[leaf.Index], 1)
		if err == nil {
			err = s.columns[s.width()+leaf.Index].Upload(0, columns[0])
		}
		if err := mesh.Agree(s.home.Comm, err); err != nil {
			return nil, err
		}
	}
	k, err := (&script{set: s}).supply(keyOf(nodes, len(in.Lists), facts), nodes, in.Numbers, in.Sources)
	if err != nil {
		return nil, err
	}
	k.lists = len(in.Lists)
	return k, nil
}

// Evaluate returns all nodes at one of the points that the rank has given, and then at the next. It is collective.
func (p *Points) Evaluate(in Inputs, nodes []*symbolic.Node) ([]float64, error) {
	k, err := p.prepare(in, nodes, "values")
	if err != nil {
		return nil, err
	}
	values, err := k.evaluate(nodes, p.places)
	if err := mesh.Agree(p.set.home.Comm, err); err != nil {
		return nil, err
	}
	return p.sendBack(values, len(nodes))
}

// Deposit sets the components of a vector to the sums of some terms, whose leaves are the test function's.
// It is collective.
func (p *Points) Deposit(in Inputs, dst []Source, terms []symbolic.Term) (err error) {
	if p.set.displaced > rowLength { // fewer would not repay the kernels of a sort
		if err := p.sort(); err != nil {
			return err
		}
	}
	f := &form{test: dst}
	for _, t := range terms {
		f.terms = append(f.terms, term{weight: t.Weight, test: t.Leaf})
	}
	weights, leaves := f.parts()
	if f.call, err = p.prepare(in, weights, "a form", leaves); err != nil {
		return err
	}
	return f.deposit()
}

// sort puts the particles in the order of their cells, which makes a deposit faster.
func (p *Points) sort() error {
	if err := p.set.order(); err != nil {
		return err
	}
	var err error
	p.places, err = p.set.placesByID()
	return mesh.Agree(p.set.home.Comm, err)
}
