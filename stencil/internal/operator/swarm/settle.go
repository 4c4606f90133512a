package swarm

import (
	"fmt"

	"github.com/halogo/halogo/internal/relay"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// A kernel that moves particles leaves a key for each: its cell among the rank's; after those, the other rank that it
// belongs to; and last, that it has gone. One sort then puts the rank's own in order, and the others in parcels.

// isDisordered reports whether a sort would pay. A deposit adds to memory wherever two particles in a row differ in their
// cell, while a push only misses the cache.
func (s *Set) isDisordered() bool {
	if s.deposits {
		return 64*s.displaced > float64(s.total)
	}
	return 2*s.displaced > float64(s.total)
}

// settle sorts the particles by the keys, with so many of their columns, and sends each to its rank. It returns how many
// have gone. It is collective. If a rank has no room for its arrivals, none travels, and the set is astray.
func (s *Set) settle(columns int) (gone int, err error) {
	before := s.total
	leaving, err := s.sort(columns)
	if err = mesh.Agree(s.home.Comm, err); err != nil {
		return 0, err
	}
	counts := []int{s.count, geom.Sum(leaving)}
	if err := mpi.Allreduce(s.home.Comm, counts, counts, mpi.Sum); err != nil {
		return 0, err
	}
	s.total, s.displaced, s.astray = counts[0], float64(counts[1]), counts[1] > 0
	if s.astray {
		err = s.migrate(columns, leaving)
	}
	return before - s.total, err
}

// bounds is the Bounds of csrc/kernels/particles.cu.
type bounds struct{ count, first, keys int }

// sort drops the particles that have gone, and returns how many at the end are for each rank.
func (s *Set) sort(columns int) (leaving []int, err error) {
	ranks, sorted := s.home.Comm.Size(), s.pairs[0]
	starts := make([]int, ranks+1)
	if s.count > 0 {
		err = s.launch("particle_keys", s.count, 1, sorted.Keys.Arg(true), sorted.Values.Arg(true), s.spare.Arg(false), s.count)
		if err == nil {
			err = s.sorter.Sort(s.home.Device, sorted, s.pairs[1], s.count, s.cells()+len(starts))
		}
		if err == nil {
			err = s.launch("particle_bounds", len(starts), 1, s.starts.Arg(true), sorted.Keys.Arg(false), bounds{s.count, s.cells(), len(starts)})
		}
		if err == nil {
			err = s.starts.Values(starts)
		}
	}
	for c := 0; c < columns && err == nil; c++ {
		err = s.move(s.spare, s.columns[c], move{count: starts[ranks], toStep: 1, reorders: 1})
		s.spare, s.columns[c] = s.columns[c], s.spare
	}
	if err != nil {
		return nil, err
	}
	s.count = starts[ranks]
	for rank := range ranks {
		leaving = append(leaving, starts[rank+1]-starts[rank])
	}
	return leaving, nil
}

// migrate sends the particles at the end to their ranks, and puts the arrivals in their place.
func (s *Set) migrate(columns int, leaving []int) error {
	arriving := make([]int, len(leaving))
	if err := mpi.Alltoall(s.home.Comm, arriving, leaving); err != nil {
		return err
	}
	out, in := geom.Sum(leaving), geom.Sum(arriving)
	staying := s.count - out
	err := s.reserve(s.home.Device, columns, staying+in)
	if err == nil {
		err = s.scratch.Reserve(s.home.Device, (out+in)*columns)
	}
	if err = mesh.Agree(s.home.Comm, err); err != nil {
		return fmt.Errorf("the particles have stayed on their old ranks, and none is lost: %w", err)
	}
	for c := 0; c < columns && err == nil; c++ {
		err = s.move(s.scratch.Array, s.columns[c], move{count: out, to: c, toStep: columns, from: staying, fromStep: 1})
	}
	if err == nil {
		err = s.trade(scaled(leaving, columns), scaled(arriving, columns))
	}
	for c := 0; c < columns && err == nil; c++ {
		err = s.move(s.columns[c], s.scratch.Array, move{count: in, to: staying, toStep: 1, from: out*columns + c, fromStep: columns})
	}
	if err != nil {
		return err
	}
	s.count, s.astray = staying+in, false
	if s.scratch.Len() > max(s.capacity, s.chunkValues()) { // as when most particles have travelled
		return s.scratch.Free()
	}
	return nil
}

func scaled(counts []int, by int) (scaled []int) {
	for _, n := range counts {
		scaled = append(scaled, n*by)
	}
	return scaled
}

// trade sends so many values to each rank from the start of the scratch memory, and receives others after them.
func (s *Set) trade(sent, received []int) error {
	pool, at := device.Pool{Device: s.home.Device}, 0
	next := func(n int) array {
		part, err := s.scratch.Slice(at, at+n)
		pool.Fail(err)
		at += n
		return part
	}
	if s.home.Link == nil {
		out, in := next(geom.Sum(sent)), next(geom.Sum(received))
		if pool.Err != nil {
			return pool.Err
		}
		return mpi.Alltoallv(s.home.Comm, in.Buffer(), received, out.Buffer(), sent)
	}
	var messages []mesh.Message[float64]
	for side, counts := range [][]int{sent, received} {
		for rank, n := range counts {
			if n > 0 {
				messages = append(messages, mesh.Message[float64]{Values: next(n), Peer: rank, Sends: side == 0})
			}
		}
	}
	mail := mesh.NewMail(&pool, s.home, relay.Collective, messages)
	if pool.Err == nil {
		pool.Fail(mail.Start(s.home.Device.Stream()))
	}
	if pool.Err != nil {
		return pool.Err
	}
	return mail.Wait()
}
