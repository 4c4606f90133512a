package mesh

import (
	"errors"
	"fmt"
	"slices"

	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil/internal/geom"
)

// ChunkPoints bounds the scratch memory through which fields are read and written.
const ChunkPoints = 1 << 22

// Visit passes this rank's part of box through a dense host array, a chunk at a
// time. If writes is set, what visit leaves in the array goes into the field;
// otherwise the array comes with the field's values.
func (f *Field[T]) Visit(box geom.Box, writes bool, visit func(chunk geom.Box, values []T) error) error {
	if err := f.Usable(); err != nil {
		return err
	}
	return f.visit(box.Intersect(f.Grid().owned), writes, visit)
}

// visit is Visit for a box within the rank's points and ghosts.
func (f *Field[T]) visit(box geom.Box, writes bool, visit func(chunk geom.Box, values []T) error) (err error) {
	field, err := f.Array()
	if err != nil {
		return err
	}
	g := f.Grid()
	host := make([]T, min(box.Size().Count(), ChunkPoints))
	scratch := Array[T]{Host: host}
	if g.stream != nil {
		if scratch, err = NewArray[T](g, len(host)); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, scratch.Free(g)) }()
	}

	for chunk := range box.Chunks(ChunkPoints) {
		values := host[:chunk.Size().Count()]
		dense, err := scratch.slice(0, len(values))
		if err != nil {
			return err
		}
		inField, inDense := inLayout(f.Layout(), chunk.Lo.Sub(g.owned.Lo)), inBox(chunk, chunk.Lo)
		if !writes {
			if err = moveOnce(g, dense, field, newMove(inDense, inField, chunk.Size())); err == nil && dense.Device != nil {
				err = dense.Device.Download(g.stream, values)
			}
		}
		if err == nil {
			err = visit(chunk, values)
		}
		if err == nil && writes {
			if err = dense.Assign(g, values); err == nil {
				err = moveOnce(g, field, dense, newMove(inField, inDense, chunk.Size()))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Set copies this rank's part of box from values, which hold all of box.
func (f *Field[T]) Set(box geom.Box, values []T) error {
	return f.Visit(box, true, func(chunk geom.Box, dense []T) error {
		moveOnHost(dense, values, newMove(inBox(chunk, chunk.Lo), inBox(box, chunk.Lo), chunk.Size()))
		return nil
	})
}

// Local copies a box of this rank's points and ghosts, in global indices that do not wrap, from values if writes is set, and otherwise to them.
func (f *Field[T]) Local(box geom.Box, writes bool, values []T) error {
	if writes && box.Intersect(f.Grid().owned) != box {
		f.array().scribbled = true
	}
	return f.visit(box, writes, func(chunk geom.Box, dense []T) error {
		part := values[inBox(box, chunk.Lo).at:][:len(dense)]
		if writes {
			copy(dense, part)
		} else {
			copy(part, dense)
		}
		return nil
	})
}

// Scatter sets box from the values of rank 0. It is collective.
func (f *Field[T]) Scatter(box geom.Box, src []T) error {
	g := f.Grid()
	comm := g.Comm()
	if comm.Rank() != 0 {
		return f.Visit(box, true, func(_ geom.Box, values []T) error {
			_, err := mpi.Recv(comm, values, 0, f.GatherTag())
			return err
		})
	}
	var values []T
	for rank := 1; rank < comm.Size(); rank++ {
		for chunk := range box.Intersect(g.geometry.Owned(rank)).Chunks(ChunkPoints) {
			values = slices.Grow(values[:0], chunk.Size().Count())[:chunk.Size().Count()]
			moveOnHost(values, src, newMove(inBox(chunk, chunk.Lo), inBox(box, chunk.Lo), chunk.Size()))
			if err := mpi.Send(comm, values, rank, f.GatherTag()); err != nil {
				return err
			}
		}
	}
	return f.Set(box, src)
}

// sameBox checks that all ranks gather one box. It uses the field's own tag, not
// a collective call, since goroutines may gather different fields at once.
func (f *Field[T]) sameBox(box geom.Box) error {
	comm, tag := f.Grid().Comm(), f.GatherTag()
	odd := []int{0} // a rank whose box is not rank 0's
	var err error
	if comm.Rank() != 0 {
		_, err = mpi.Sendrecv(comm, []geom.Box{box}, 0, tag, odd, 0, tag)
	}
	for rank, theirs := 1, make([]geom.Box, 1); comm.Rank() == 0 && rank < comm.Size() && err == nil; rank++ {
		if _, err = mpi.Recv(comm, theirs, rank, tag); theirs[0] != box {
			odd[0] = rank
		}
	}
	for rank := 1; comm.Rank() == 0 && rank < comm.Size() && err == nil; rank++ {
		err = mpi.Send(comm, odd, rank, tag)
	}
	if err == nil && odd[0] != 0 {
		err = fmt.Errorf("ranks 0 and %d ask for different boxes: give all the global one", odd[0])
	}
	return err
}

// Gather fills dst, on rank 0, with the values in box. It is collective.
func (f *Field[T]) Gather(box geom.Box, dst []T) error {
	g := f.Grid()
	comm := g.Comm()
	if err := f.sameBox(box); err != nil {
		return err
	}
	place := func(chunk geom.Box, values []T) error {
		if comm.Rank() != 0 {
			return mpi.Send(comm, values, 0, f.GatherTag())
		}
		moveOnHost(dst, values, newMove(inBox(box, chunk.Lo), inBox(chunk, chunk.Lo), chunk.Size()))
		return nil
	}
	if err := f.Visit(box, false, place); err != nil || comm.Rank() != 0 {
		return err
	}
	var values []T
	for rank := 1; rank < comm.Size(); rank++ {
		for chunk := range box.Intersect(g.geometry.Owned(rank)).Chunks(ChunkPoints) {
			if n := chunk.Size().Count(); n > len(values) {
				values = make([]T, n)
			}
			if _, err := mpi.Recv(comm, values, rank, f.GatherTag()); err != nil {
				return err
			}
			_ = place(chunk, values) // it cannot fail on rank 0
		}
	}
	return nil
}
