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
	if _, err := f.Array(); err != nil {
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
		local := chunk.Shift(geom.Vec{}.Sub(g.owned.Lo))
		if a == Read {
			if err = f.transfer(Read, local, dense, local.Layout()); err == nil {
				err = dense.Values(values)
			}
		}
		if err == nil {
			err = visit(chunk, values)
		}
		if err == nil && a == Write {
			if err = dense.Assign(values); err == nil {
				err = f.transfer(Write, local, dense, local.Layout())
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Copy reads a part of box into values, which hold all of box, or writes it from there. The part is as for VisitStored.
func (f *Field[T]) Copy(a Access, part, box geom.Box, values []T) error {
	return f.VisitStored(part, a, func(chunk geom.Box, dense []T) error {
		copyChunk(a, chunk, dense, box, values)
		return nil
	})
}

// copyChunk is Copy for a chunk of a field that is on the host.
func copyChunk[T Number](a Access, chunk geom.Box, dense []T, box geom.Box, values []T) {
	layout := box.Layout()
	for run := range chunk.Runs(box.Size()) {
		there := values[layout.Index(run.Lo):][:run.Size().Count()]
		if a == Read {
			copy(there, dense)
		} else {
			copy(dense, there)
		}
		dense = dense[len(there):]
	}
}

// Relay is Copy for all ranks' parts of box, and the values of rank 0. It is collective.
func (f *Field[T]) Relay(a Access, box geom.Box, values []T) error {
	g, comm, tag := f.Grid(), f.Grid().Comm(), f.GatherTag()
	if comm.Rank() != 0 {
		return f.Visit(box, a, func(_ geom.Box, dense []T) error {
			if a == Read {
				return mpi.Send(comm, dense, 0, tag)
			}
			_, err := mpi.Recv(comm, dense, 0, tag)
			return err
		})
	}
	err := f.Copy(a, box.Intersect(g.owned), box, values)
	var dense []T
	for rank := 1; rank < comm.Size() && err == nil; rank++ {
		for chunk := range box.Intersect(g.geometry.Owned(rank)).Chunks(ChunkPoints) {
			dense = slices.Grow(dense[:0], chunk.Size().Count())[:chunk.Size().Count()]
			if a == Read {
				_, err = mpi.Recv(comm, dense, rank, tag)
				copyChunk(a, chunk, dense, box, values)
			} else {
				copyChunk(a, chunk, dense, box, values)
				err = mpi.Send(comm, dense, rank, tag)
			}
			if err != nil {
				break
			}
		}
	}
	return err
}

// Gather is a Relay to dst that first checks that all ranks ask for the same.
func (f *Field[T]) Gather(box geom.Box, dst []T) error {
	Note(f.Grid().Home(), "stencil.Field.Gather", 0, 1, []*Field[T]{f})
	if err := f.Same("boxes", fmt.Sprint("level ", f.level, " in ", box)); err != nil {
		return err
	}
	return f.Relay(Read, box, dst)
}
