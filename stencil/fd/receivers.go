package fd

import (
	"errors"
	"slices"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/mesh"
)

// Receivers records a field's value at fixed positions.
//
// A rank that owns all of a receiver's points records their weighted sum. Where
// the points lie on several ranks, each records its weighted values singly, and
// Traces adds them in the same order. So recording needs no message, and no bit
// depends on the ranks.
type Receivers[T stencil.Real] struct {
	field  *mesh.Field[T]
	count  int
	table  tapTable[T] // a group for each value that this rank records
	terms  []term      // on rank 0: every rank's values, in the order in which they are added
	widths []int       // how many values each rank records
	tape   *tape[T]
	kernel *cuda.Kernel
	closed bool
}

// term is one rank's column, which belongs to a receiver's sum.
type term struct{ receiver, rank, column int }

// NewReceivers places receivers in u, at positions in the units of the grid's
// origin and spacing. Each reads the points around it with multilinear weights.
func NewReceivers[T stencil.Real](u *stencil.Field[T], positions ...[]float64) (*Receivers[T], error) {
	r := &Receivers[T]{field: (*mesh.Field[T])(u), count: len(positions)}
	if err := r.field.Usable(); err != nil {
		return nil, wrap("NewReceivers", err)
	}
	if err := r.field.Grid().Adopt(r, r.place(positions)); err != nil {
		return nil, wrap("NewReceivers", err)
	}
	return r, nil
}

func (r *Receivers[T]) place(positions [][]float64) (err error) {
	g := r.field.Grid()
	geometry, me := g.Geometry(), g.Comm().Rank()
	r.widths = make([]int, g.Comm().Size())
	var groups [][]tap[T]
	var around []corner
	for receiver, position := range positions {
		if around, err = corners(around[:0], geometry, position); err != nil {
			return err
		}
		together := len(around)
		if slices.ContainsFunc(around, func(c corner) bool { return geometry.Owner(c.at) != geometry.Owner(around[0].at) }) {
			together = 1
		}
		for part := range slices.Chunk(around, together) {
			owner := geometry.Owner(part[0].at)
			if me == 0 {
				r.terms = append(r.terms, term{receiver, owner, r.widths[owner]})
			}
			if r.widths[owner]++; owner == me {
				var group []tap[T]
				for _, c := range part {
					group = append(group, newTap[T](g, c, 0))
				}
				groups = append(groups, group)
			}
		}
	}
	if r.table, err = newTapTable(g, groups); err != nil {
		return err
	}
	if r.kernel, err = pointKernel[T](g, "sample"); err != nil {
		return err
	}
	r.tape, err = newTape[T](g, len(groups), slices.Max(r.widths))
	return err
}

// Record takes one sample at each receiver. On a GPU, samples leave for the
// host in batches, while later steps run.
func (r *Receivers[T]) Record() error { return wrap("Receivers.Record", r.record()) }

func (r *Receivers[T]) record() error {
	if r.closed {
		return cuda.ErrClosed
	}
	u, err := r.field.Array()
	if err != nil {
		return err
	}
	layout, t := r.field.Layout(), &r.table
	return r.tape.append(func(block mesh.Array[T], row int) error {
		if r.kernel != nil {
			return r.kernel.Launch(r.field.Grid().Stream(), cuda.Over(t.groups), cuda.Out(block.Device), row,
				cuda.In(u.Device), mesh.LayoutOf(layout), cuda.In(t.starts.Device), cuda.In(t.taps.Device), t.groups)
		}
		for n := range t.groups {
			var sum T
			for _, tap := range t.group(n) {
				sum += T(tap.weight * u.Host[tap.index(layout)])
			}
			block.Host[row*t.groups+n] = sum
		}
		return nil
	})
}

// Traces hands over all that was recorded since it was last called: on rank 0,
// a row for each Record with a value for each position; on the other ranks, nil.
func (r *Receivers[T]) Traces() ([]T, error) {
	traces, err := r.traces()
	return traces, wrap("Receivers.Traces", err)
}

func (r *Receivers[T]) traces() (traces []T, err error) {
	if r.closed {
		return nil, cuda.ErrClosed
	}
	blocks, rows, err := r.tape.take()
	if err != nil {
		return nil, err
	}
	comm := r.field.Grid().Comm()
	if comm.Rank() != 0 {
		for b := 0; b < len(blocks) && r.table.groups > 0 && err == nil; b++ {
			err = mpi.Send(comm, blocks[b], 0, r.field.GatherTag())
		}
		return nil, err
	}

	traces = make([]T, rows*r.count)
	values := make([][]T, comm.Size())
	for b := range blocks {
		first := b * r.tape.blockRows
		n := min(r.tape.blockRows, rows-first)
		values[0], blocks[b] = blocks[b], nil
		for rank := 1; rank < comm.Size(); rank++ {
			if values[rank] = slices.Grow(values[rank][:0], n*r.widths[rank])[:n*r.widths[rank]]; r.widths[rank] == 0 {
				continue
			}
			if _, err := mpi.Recv(comm, values[rank], rank, r.field.GatherTag()); err != nil {
				return nil, err
			}
		}
		for row := range n {
			sums := traces[(first+row)*r.count:]
			for _, t := range r.terms {
				sums[t.receiver] += values[t.rank][row*r.widths[t.rank]+t.column]
			}
		}
	}
	return traces, nil
}

// Close frees the receivers, and drops what Traces has not handed over. The field stays.
func (r *Receivers[T]) Close() error {
	g := r.field.Grid()
	r.closed = true
	err := errors.Join(g.Disown(r), r.table.free(g), r.tape.close())
	r.tape = nil
	return wrap("Receivers.Close", err)
}
