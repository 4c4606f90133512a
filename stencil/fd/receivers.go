package fd

import (
	"errors"
	"fmt"
	"slices"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/operator/taps"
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
	serial int
	table  taps.Table[T] // a group for each value that this rank records
	terms  []term        // on rank 0: every rank's values, in the order in which they are added
	widths []int         // how many values each rank records
	tape   *tape[T]
	row    device.Slot[int]
	closed bool
}

// term is one rank's column, which belongs to a receiver's sum.
type term struct{ receiver, rank, column int }

// NewReceivers places receivers in u, at positions in the units of the grid's
// origin and spacing. Each reads u's values around it, staggered or not, with multilinear weights.
func NewReceivers[T stencil.Real](u *stencil.Field[T], positions ...[]float64) (*Receivers[T], error) {
	r := &Receivers[T]{field: (*mesh.Field[T])(u), count: len(positions)}
	if err := r.field.Usable(); err != nil {
		return nil, wrap("NewReceivers", err)
	}
	g := r.field.Grid()
	g.Expect(fmt.Sprint("field and ", r.count, " positions"), r.field.Name(), positions)
	if err := g.Home().Adopt(r, r.place(positions)); err != nil {
		return nil, wrap("NewReceivers", err)
	}
	r.serial = g.Home().Serial()
	return r, nil
}

func (r *Receivers[T]) place(positions [][]float64) (err error) {
	g := r.field.Grid()
	geometry, me := g.Geometry(), g.Comm().Rank()
	r.widths = make([]int, g.Comm().Size())
	var groups [][]taps.Tap[T]
	var around []corner
	for receiver, position := range positions {
		if around, err = corners(around[:0], r.field, position, line.reading); err != nil {
			return err
		}
		together := max(1, len(around)) // there may be none on an anti-mirror
		if slices.ContainsFunc(around, func(c corner) bool { return geometry.Owner(c.at) != geometry.Owner(around[0].at) }) {
			together = 1
		}
		for part := range slices.Chunk(around, together) {
			owner := geometry.Owner(part[0].at)
			if me == 0 {
				r.terms = append(r.terms, term{receiver, owner, r.widths[owner]})
			}
			if r.widths[owner]++; owner == me {
				var group []taps.Tap[T]
				for _, c := range part {
					group = append(group, taps.New[T](g, c.at, 0, c.weight))
				}
				groups = append(groups, group)
			}
		}
	}
	if err := r.table.Fill(g.Device(), groups); err != nil {
		return err
	}
	r.tape, err = newTape[T](g, len(groups), slices.Max(r.widths))
	return err
}

var errNilReceivers = errors.New("the receivers are nil")

func (r *Receivers[T]) usable() error {
	if r == nil {
		return errNilReceivers
	} else if r.closed {
		return fmt.Errorf("receivers: %w", cuda.ErrClosed)
	}
	return r.field.Usable()
}

// Record takes one sample at each receiver. On a GPU, samples leave for the host in batches, while
// later steps run. With [stencil.NoImplicitTransfers] they stay on the device until Traces.
func (r *Receivers[T]) Record() error {
	err := r.usable()
	if err == nil {
		err = r.tape.reserve(1)
	}
	if err == nil {
		err = r.recordAt(r.tape.nextRow())
	}
	return wrap("Receivers.Record", err)
}

// recordAt writes a row of the tape's block, and sends that off as soon as it is full.
func (r *Receivers[T]) recordAt(row int) error {
	if err := r.launch(r.field.Grid().Stream(), r.row.Holding(row)); err != nil {
		return err
	}
	return r.tape.reserve(1)
}

// launch takes the row as a number, or as a live one.
func (r *Receivers[T]) launch(stream *cuda.Stream, row any) error {
	return r.table.Sample(stream, r.tape.block, row, r.field)
}

// Traces hands over all that was recorded and not yet handed over: on rank 0,
// a row for each Record with a value for each position; on the other ranks, nil.
func (r *Receivers[T]) Traces() ([]T, error) {
	traces, err := r.handOver(true)
	return traces, wrap("Receivers.Traces", err)
}

// Arrived is Traces for the oldest rows alone, those that have reached the host, which may be none.
// It does not wait for the device, so a time loop can store them while its steps run.
func (r *Receivers[T]) Arrived() ([]T, error) {
	traces, err := r.handOver(false)
	return traces, wrap("Receivers.Arrived", err)
}

// Reuse takes back memory that Traces or Arrived has handed over, and that the caller will not touch again.
// Later rows go there. It is local, and worth calling where rows are long: a host is slow to map new memory.
func (r *Receivers[T]) Reuse(traces []T) {
	if r != nil && !r.closed && cap(r.tape.host) < cap(traces) {
		r.tape.host = append(traces[:0], r.tape.host...)
	}
}

func (r *Receivers[T]) handOver(all bool) (traces []T, err error) {
	if r == nil {
		return nil, errNilReceivers
	} else if r.closed {
		return nil, cuda.ErrClosed
	} else if err := r.field.Due().Settle(); err != nil {
		return nil, err
	}
	if all {
		if err := r.tape.fetch(); err != nil {
			return nil, err
		}
	}
	comm := r.field.Grid().Comm()
	if comm.Size() > 1 {
		mesh.Note(r.field.Grid().Home(), "fd.Receivers.Traces", r.serial, 1, []*mesh.Field[T]{r.field})
		if err := r.field.Same("traces", fmt.Sprint(r.tape.hostRows, " rows of receivers ", r.serial)); err != nil {
			return nil, err
		}
	}
	own, rows := r.tape.take()
	switch {
	case comm.Rank() != 0:
		for block := range slices.Chunk(own, max(1, r.tape.blockRows*r.tape.width)) {
			if err := mpi.Send(comm, block, 0, r.field.GatherTag()); err != nil {
				return nil, err
			}
		}
		r.Reuse(own)
		return nil, nil
	case comm.Size() == 1 && r.tape.width == r.count:
		return own, nil // each column is a receiver's whole sum
	}
	defer r.Reuse(own)
	return r.assemble(own, rows)
}

// assemble adds rank 0's own values and those that the others send.
func (r *Receivers[T]) assemble(own []T, rows int) ([]T, error) {
	comm := r.field.Grid().Comm()
	traces, values := make([]T, rows*r.count), make([][]T, comm.Size())
	for first := 0; first < rows; first += r.tape.blockRows {
		n := min(r.tape.blockRows, rows-first)
		values[0] = own[first*r.widths[0]:]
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
	if r == nil {
		return wrap("Receivers.Close", errNilReceivers)
	}
	r.closed = true
	err := errors.Join(r.field.Grid().Home().Disown(r), r.table.Free(), r.tape.close())
	r.tape = nil
	return wrap("Receivers.Close", err)
}
