package swarm

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// Add makes n particles on all ranks together, and applies equations to them. It is collective.
func (s *Set) Add(n int, equations string, names map[string]any) error {
	var err error
	if n < 0 || n > mostIDs-s.made {
		err = fmt.Errorf("%d is no number of particles: a set can make 2^50 in all", n)
	}
	if err := mesh.AgreeOn(s.home.Comm, err, "numbers of particles", fmt.Sprint(n)); err != nil {
		return err
	}
	rank, ranks := s.home.Comm.Rank(), s.home.Comm.Size()
	first := rank*(n/ranks) + min(rank, n%ranks)
	c := s.begin(equations, names)
	c.run(equations)
	return s.adopt(n/ranks+device.Flag(rank < n%ranks), n, func() error {
		s.numbers[firstIDNumber] = float64(s.made + first)
		return c.push(true)
	})
}

// adopt adds particles, of which the rank starts with count. While fill makes them they are the set's only ones.
// If anything fails, the set is as it was.
func (s *Set) adopt(count, total int, fill func() error) error {
	old, before := s.store, s.tally
	s.store = store{}
	err := mesh.Agree(s.home.Comm, s.reserve(s.home.Device, s.width(), count))
	if err == nil {
		s.count, s.total = count, total
		err = fill()
	}
	added := s.store
	if err == nil && old.total == 0 {
		s.made += total
		return old.free()
	}
	s.store = old
	if err == nil {
		err = mesh.Agree(s.home.Comm, s.reserve(s.home.Device, s.width(), s.count+added.count))
	}
	for column := 0; column < s.width() && err == nil; column++ {
		err = device.Copy(s.columns[column], s.count, added.columns[column], 0, added.count)
	}
	if err != nil {
		s.tally = before
		return errors.Join(err, added.free())
	}
	s.count, s.total, s.displaced = s.count+added.count, s.total+added.total, s.displaced+float64(added.total)
	s.made += total
	return added.free()
}

// Insert adds each rank's own particles, from lists by attribute. It is collective.
func (s *Set) Insert(lists map[string][]float64) error {
	columns, err := s.columnsFrom(lists)
	if err := mesh.Agree(s.home.Comm, err); err != nil {
		return err
	} else if err := s.confine(columns); err != nil {
		return err
	}
	counts := make([]int, s.home.Comm.Size())
	if err := mpi.Allgather(s.home.Comm, counts, []int{len(columns[0])}); err != nil {
		return err
	}
	first := s.made + geom.Sum(counts[:s.home.Comm.Rank()])
	for i := range columns[0] {
		columns[s.idColumn()][i] = float64(first + i)
	}
	return s.adopt(len(columns[0]), geom.Sum(counts), func() error { return s.upload(columns) })
}

// columnsFrom returns all columns, in which an attribute without a list is zero.
func (s *Set) columnsFrom(lists map[string][]float64) ([][]float64, error) {
	n, columns := len(lists["s"])/len(s.axes), make([][]float64, s.width())
	for c := range columns {
		columns[c] = make([]float64, n)
	}
	for _, name := range slices.Sorted(maps.Keys(lists)) {
		first, entries := s.columnsOf(name)
		if entries == 0 || name == "id" {
			return nil, fmt.Errorf("there is no attribute %s to set; the positions are named s", name)
		} else if len(lists[name]) != n*entries {
			return nil, fmt.Errorf("%s has %d numbers, where the %d particles in s need %d each", name, len(lists[name]), n, entries)
		}
		for i, x := range lists[name] {
			columns[first+i%entries][i/entries] = x
		}
	}
	return columns, nil
}

// confine refuses positions beyond the ends of the axes, but wraps them along periodic ones. It is collective.
func (s *Set) confine(columns [][]float64) (err error) {
	for axis, a := range s.axes {
		lo, hi := a.ends()
		for i, x := range columns[axis] {
			if a.Periodic && (x < lo || x >= hi) {
				if x -= math.Floor((x-lo)/(hi-lo)) * (hi - lo); x < lo || x >= hi {
					x = lo
				}
			}
			if err == nil && !(x >= lo-a.rounding() && x <= hi+a.rounding()) {
				err = fmt.Errorf("number %d has %v on axis %d, whose ends are %v and %v", i, columns[axis][i], axis, lo, hi)
			}
			columns[axis][i] = min(max(x, lo), hi)
		}
	}
	if err := mesh.Agree(s.home.Comm, err); err != nil {
		return fmt.Errorf("%w: %w", ErrPosition, err)
	}
	return nil
}

func (s *Set) upload(columns [][]float64) (err error) {
	for c := 0; c < len(columns) && err == nil; c++ {
		err = s.columns[c].Upload(0, columns[c])
	}
	if err := mesh.Agree(s.home.Comm, err); err != nil {
		return err
	}
	return s.tidy()
}
