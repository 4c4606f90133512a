package fd

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/order"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/operator/taps"
)

// Receivers records a field's value at given positions.
//
// A rank that owns all of a receiver's points records their weighted sum. Where
// the points lie on several ranks, each records its weighted values singly, and
// Traces adds them in the same order. So recording needs no message, and no bit
// depends on the ranks.
type Receivers[T stencil.Real] struct {
	sites[T]
	serial int
	tables [batchSteps]tapTable[T] // with a group for each column. Only a step that tows uses any but the first.
	groups [][]taps.Tap[T]         // of this rank, for the present weights
	terms  []term                  // on rank 0: every rank's values, in the order in which they are added
	widths []int                   // the columns of each rank's tape, of which moves may leave some unused
	spells []spell                 // of the rows that are not handed over, on rank 0 of several
	route  uint64                  // a hash of all the weights so far, which ranks compare
	tape   *tape[T]
	row    device.Slot[int]
}

// term is one rank's column, which belongs to a receiver's sum.
type term struct{ receiver, rank, column int }

// spell is consecutive rows between which the receivers have not moved.
type spell struct {
	rows, moves int
	terms       []term
}

// NewReceivers places receivers in u, at positions in the units of the grid's
// origin and spacing. Each reads u's values around it, staggered or not, with multilinear weights.
func NewReceivers[T stencil.Real](u *stencil.Field[T], positions ...[]float64) (*Receivers[T], error) {
	r, err := placeReceivers(Weighting{}, (*mesh.Field[T])(u), positions)
	return r, wrap("NewReceivers", err)
}

// NewReceiversWith is [NewReceivers] with other weights.
func NewReceiversWith[T stencil.Real](w Weighting, u *stencil.Field[T], at ...[]float64) (*Receivers[T], error) {
	r, err := placeReceivers(w, (*mesh.Field[T])(u), at)
	return r, wrap("NewReceiversWith", err)
}

func placeReceivers[T stencil.Real](w Weighting, u *mesh.Field[T], positions [][]float64) (*Receivers[T], error) {
	if err := u.Usable(); err != nil {
		return nil, err
	}
	r := &Receivers[T]{sites: sites[T]{field: u, count: len(positions), weighting: w}}
	err := errors.New("receivers take no Images, which would double what they read on a mirror")
	if !w.Images {
		err = moveTo[T](r, positions)
	}
	u.Grid().Expect(fmt.Sprint("field and ", r.count, " positions"), u.Name(), w, positions)
	return r.adopt(err)
}

// receiversFrom makes receivers from the weights of any that lie on a field of the same placement. It is collective.
func receiversFrom[T stencil.Real](u *mesh.Field[T], weights [][]corner) (*Receivers[T], error) {
	r := &Receivers[T]{sites: sites[T]{field: u, count: len(weights)}}
	return r.adopt(r.reweigh(weights))
}

func (r *Receivers[T]) adopt(err error) (*Receivers[T], error) {
	if err == nil {
		err = r.fillTable(0)
	}
	home := r.field.Grid().Home()
	if err := home.Adopt(r, err); err != nil {
		return nil, err
	}
	r.serial = home.Serial()
	return r, nil
}

// Move gives the receivers as many new positions. The rows that they have recorded stay, and steps that have them go on
// without compiling again. If one of several ranks then needs longer rows, all first fetch theirs to the host.
func (r *Receivers[T]) Move(positions ...[]float64) error {
	return wrap("Receivers.Move", move[T](r, positions))
}

func (r *Receivers[T]) towing(path func([][]float64)) any {
	if r == nil {
		return nil
	}
	return &towing[T]{r, path}
}

func (r *Receivers[T]) reweigh(weights [][]corner) error {
	groups, terms, widths := r.columns(weights)
	if err := r.makeRoom(widths); err != nil {
		return err
	}
	groups = append(groups, make([][]taps.Tap[T], r.tape.width-len(groups))...)
	r.weights, r.terms, r.groups = weights, terms, groups
	r.moves++
	for _, around := range weights {
		for _, c := range around {
			r.route = order.Mix(r.route, uint64(c.at[0]<<42^c.at[1]<<21^c.at[2]))
		}
	}
	return nil
}

// columns returns this rank's groups, rank 0's terms, and how many values each rank records.
func (r *Receivers[T]) columns(weights [][]corner) (groups [][]taps.Tap[T], terms []term, widths []int) {
	g := r.field.Grid()
	geometry, me := g.Geometry(), g.Comm().Rank()
	widths = make([]int, g.Comm().Size())
	add := func(receiver, owner int, part []corner) {
		if me == 0 {
			terms = append(terms, term{receiver, owner, widths[owner]})
		}
		widths[owner]++
		if owner == me {
			group := make([]taps.Tap[T], len(part))
			for i, c := range part {
				group[i] = taps.New[T](g, c.at, 0, c.weight)
			}
			groups = append(groups, group)
		}
	}
	for receiver, around := range weights {
		owner := 0 // there may be no corner, on an anti-mirror
		if len(around) > 0 {
			owner = geometry.Owner(around[0].at)
		}
		if !slices.ContainsFunc(around, func(c corner) bool { return geometry.Owner(c.at) != owner }) {
			add(receiver, owner, around)
			continue
		}
		for i, c := range around {
			add(receiver, geometry.Owner(c.at), around[i:i+1])
		}
	}
	return groups, terms, widths
}

// makeRoom gives each rank's tape at least so many columns. All ranks decide alike.
func (r *Receivers[T]) makeRoom(widths []int) error {
	g := r.field.Grid()
	for rank, old := range r.widths {
		if widths[rank] > old {
			widths[rank] = max(widths[rank], old+old/4) // as towed receivers come in a few at a time
		} else {
			widths[rank] = old
		}
	}
	if slices.Equal(widths, r.widths) {
		return nil
	}
	if err := r.field.Due().Settle(); err != nil { // steps that are put off have rows on the old tape
		return err
	}
	wider, err := newTape[T](g, widths[g.Comm().Rank()], slices.Max(widths))
	if err == nil && r.tape != nil {
		err = wider.takeOver(r.tape)
	}
	if err != nil {
		return errors.Join(err, wider.close())
	}
	old := r.tape
	r.tape, r.widths = wider, widths
	r.growths++
	return old.close()
}

func (r *Receivers[T]) fillTable(table int) error {
	return r.fill(&r.tables[table], func() [][]taps.Tap[T] { return r.groups })
}

// nextRow returns a reserved row of the tape's block, for the present weights.
func (r *Receivers[T]) nextRow() int {
	if comm := r.field.Grid().Comm(); comm.Rank() == 0 && comm.Size() > 1 {
		if len(r.spells) == 0 || r.spells[len(r.spells)-1].moves != r.moves {
			r.spells = append(r.spells, spell{moves: r.moves, terms: r.terms})
		}
		r.spells[len(r.spells)-1].rows++
	}
	return r.tape.nextRow()
}

// oldestTerms returns the terms of the oldest row, and forgets that row.
func (r *Receivers[T]) oldestTerms() []term {
	if r.spells[0].rows == 0 {
		r.spells = r.spells[1:]
	}
	r.spells[0].rows--
	return r.spells[0].terms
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
		err = r.field.Due().Settle() // steps that are put off have the earlier rows
	}
	if err == nil {
		err = cmp.Or(r.fillTable(0), r.tape.reserve(1))
	}
	if err == nil {
		err = r.recordAt(0, r.nextRow())
	}
	return wrap("Receivers.Record", err)
}

// recordAt writes a row of the tape's block, and sends that off as soon as it is full.
func (r *Receivers[T]) recordAt(table, row int) error {
	if err := r.launch(r.field.Grid().Stream(), table, r.row.Holding(row)); err != nil {
		return err
	}
	if row < r.tape.filled-1 {
		return nil // later rows are reserved, and not yet written
	}
	return r.tape.reserve(1)
}

// launch takes the row as a number, or as a live one.
func (r *Receivers[T]) launch(stream *cuda.Stream, table int, row any) error {
	return r.tables[table].Sample(stream, r.tape.block, row, r.field)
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
		description := fmt.Sprint(r.tape.hostRows, " rows of receivers ", r.serial, " on the route ", r.route)
		if err := r.field.Same("traces", description); err != nil {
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
	case comm.Size() == 1:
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
			for _, t := range r.oldestTerms() {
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
	err := errors.Join(r.field.Grid().Home().Disown(r), r.tape.close())
	for i := range r.tables {
		err = errors.Join(err, r.tables[i].Free())
	}
	r.tape = nil
	return wrap("Receivers.Close", err)
}
