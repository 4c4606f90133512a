package mesh

import (
	"errors"
	"fmt"
	"slices"

	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
)

// ChunkPoints bounds the scratch memory through which fields are read and written.
const ChunkPoints = 1 << 22

// Access is what a visit does to a field.
type Access int

// The kinds of visit.
const (
	Read  Access = iota // the array comes with the field's values
	Write               // what is left in the array replaces them
)

// Visit passes this rank's part of box through a dense host array, a chunk at a time.
func (f *Field[T]) Visit(box geom.Box, a Access, visit func(chunk geom.Box, values []T) error) error {
	if err := f.Usable(); err != nil {
		return err
	}
	return f.VisitStored(box.Intersect(f.Grid().owned), a, visit)
}

// VisitStored is Visit for a box within the rank's points and ghosts, in global
// indices that do not wrap. For a stack, values holds the chunk of each array in turn.
func (f *Field[T]) VisitStored(box geom.Box, a Access, visit func(chunk geom.Box, values []T) error) (err error) {
	field, err := f.Array()
	if err != nil {
		return err
	}
	g, copies := f.Grid(), f.store.copies
	if a != Read && !box.Empty() && box.Intersect(g.owned) != box {
		f.array().scribbled = true
		f.store.moved++
		f.store.scribbles++
	}
	limit := max(1, ChunkPoints/copies)
	host := make([]T, copies*min(box.Size().Count(), limit))
	scratch, err := device.Beside(g.Device(), host)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, scratch.Free()) }()

	for chunk := range box.Chunks(limit) {
		values := host[:copies*chunk.Size().Count()]
		dense, err := scratch.Slice(0, len(values))
		if err != nil {
			return err
		}
		inField, inDense := inLayout(f.Layout(), chunk.Lo.Sub(g.owned.Lo)), inBox(chunk, chunk.Lo)
		if a == Read {
			err = moveOnce(g, dense, field, newMove(inDense, inField, chunk.Size()).times(copies))
			if err == nil {
				err = dense.Values(values)
			}
		}
		if err == nil {
			err = visit(chunk, values)
		}
		if err == nil && a != Read {
			if err = dense.Assign(values); err == nil {
				err = moveOnce(g, field, dense, newMove(inField, inDense, chunk.Size()).times(copies))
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
	return f.Visit(box, Write, func(chunk geom.Box, dense []T) error {
		copyRows(dense, chunk, values, box, chunk)
		return nil
	})
}

// Local copies a box of this rank's points and ghosts, in global indices that do not wrap, to values or from them.
func (f *Field[T]) Local(box geom.Box, a Access, values []T) error {
	return f.VisitStored(box, a, func(chunk geom.Box, dense []T) error {
		part := values[inBox(box, chunk.Lo).at:][:len(dense)]
		if a != Read {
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
		return f.Visit(box, Write, func(_ geom.Box, values []T) error {
			_, err := mpi.Recv(comm, values, 0, f.GatherTag())
			return err
		})
	}
	var values []T
	for rank := 1; rank < comm.Size(); rank++ {
		for chunk := range box.Intersect(g.geometry.Owned(rank)).Chunks(ChunkPoints) {
			values = slices.Grow(values[:0], chunk.Size().Count())[:chunk.Size().Count()]
			copyRows(values, chunk, src, box, chunk)
			if err := mpi.Send(comm, values, rank, f.GatherTag()); err != nil {
				return err
			}
		}
	}
	return f.Set(box, src)
}

// Gather fills dst, on rank 0, with the values in box. It is collective.
func (f *Field[T]) Gather(box geom.Box, dst []T) error {
	g := f.Grid()
	comm := g.Comm()
	Note(g.Home(), "stencil.Field.Gather", 0, 1, []*Field[T]{f})
	if err := f.Same("boxes", fmt.Sprint("level ", f.level, " in ", box)); err != nil {
		return err
	}
	place := func(chunk geom.Box, values []T) error {
		if comm.Rank() != 0 {
			return mpi.Send(comm, values, 0, f.GatherTag())
		}
		copyRows(dst, box, values, chunk, chunk)
		return nil
	}
	if err := f.Visit(box, Read, place); err != nil || comm.Rank() != 0 {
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
