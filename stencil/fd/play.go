package fd

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/operator/taps"
)

// score is the amplitudes of all steps, on the device. Row r is for the step that makes the count first + r*every.
type score[T stencil.Real] struct {
	values             device.Array[T]
	rows, first, every int // every is 0 until there are values
}

// Load uploads a table of amplitudes for [Play], in place of any earlier one. It has the layout of [Receivers.Traces],
// a row for each step with a value for each source, and likewise only rank 0 needs it. Row r belongs to the step
// after which the clock's Step is first + r*every. Each rank's device holds the whole table.
func (s *Sources[T]) Load(table []T, first, every int) error {
	if err := s.usable(); err != nil {
		return wrap("Sources.Load", err)
	}
	table, err := s.spread(table, first, every)
	if err == nil {
		err = mpi.Agree(s.field.Grid().Comm(), s.load(table, first, every))
	}
	return wrap("Sources.Load", err)
}

// spread returns rank 0's table on all ranks.
func (s *Sources[T]) spread(table []T, first, every int) ([]T, error) {
	g := s.field.Grid()
	if err := s.field.Due().Settle(); err != nil {
		return nil, err
	}
	g.Expect("sources and steps", s.field.Name(), s.count, first, every)
	if err := mpi.Agree(g.Comm(), nil); err != nil {
		return nil, err
	}
	length := []int{len(table)}
	if err := mpi.Bcast(g.Comm(), length, 0); err != nil {
		return nil, err
	}
	if g.Comm().Rank() != 0 {
		table = make([]T, length[0])
	}
	const longestMessage = 1 << 26
	for part := range slices.Chunk(table, longestMessage) {
		if err := mpi.Bcast(g.Comm(), part, 0); err != nil {
			return nil, err
		}
	}
	return table, nil
}

// load is Load for a table that this rank has. It is local.
func (s *Sources[T]) load(table []T, first, every int) (err error) {
	rows := len(table) / max(1, s.count)
	switch {
	case every < 1:
		return fmt.Errorf("rows cannot be %d steps apart: give 1 or more", every)
	case rows*s.count != len(table) || rows == 0 && s.count > 0:
		return fmt.Errorf("rank 0's %d amplitudes are not one or more whole rows for %d sources", len(table), s.count)
	}
	s.loads++
	values := &s.score.values
	if s.score.every != 0 && rows == s.score.rows {
		err = values.Assign(table)
	} else if err = values.Free(); err == nil {
		s.growths++
		*values, err = device.ArrayOf(s.field.Grid().Device(), table)
	}
	if s.score.every = 0; err == nil {
		s.score = score[T]{*values, rows, first, every}
	}
	return err
}

// Play is [Inject] with the amplitudes that [Sources.Load] has put on the device. It takes one launch a step for any
// number of sources, and no upload. The clock's Step chooses the row once it has moved, forward or backward, and
// without a clock the number of steps since Compile does. A step for which the table has no row adds nothing.
func Play[T stencil.Real](sources *Sources[T]) Option {
	return func(s *settings) error {
		if sources == nil {
			return errors.New("the sources of Play are nil")
		}
		s.after = append(s.after, &playing[T]{Sources: sources})
		return nil
	}
}

type playing[T stencil.Real] struct {
	*Sources[T]
	follower
	offsets [batchSteps]int // in the score, or noRow
	offset  device.Slot[int]
}

func (a *playing[T]) String() string {
	return fmt.Sprintf("the %d sources of Play in %s", a.count, a.field.Name())
}

func (a *playing[T]) prepare(slot, count int) error {
	if a.score.every == 0 {
		return fmt.Errorf("%v have no amplitudes: call their Load before the first step", a)
	}
	a.offsets[slot] = noRow
	steps := count - a.score.first
	if row := steps / a.score.every; steps >= 0 && steps%a.score.every == 0 && row < a.score.rows {
		a.offsets[slot] = row * a.count
	}
	return a.fill(&a.whole[a.table(slot)], func() [][]taps.Tap[T] { return a.groups(0, a.count) })
}

func (a *playing[T]) run(slot int) error {
	if a.offsets[slot] == noRow {
		return nil
	}
	return a.launch(a.field.Grid().Stream(), slot, a.offset.Holding(a.offsets[slot]))
}

func (a *playing[T]) capture(stream *cuda.Stream, slot int) error {
	return a.launch(stream, slot, device.Live(a.field.Grid().Device(), &a.offsets[slot]))
}

func (a *playing[T]) launch(stream *cuda.Stream, slot int, offset any) error {
	return a.whole[a.table(slot)].InjectRow(stream, a.field, a.scale, a.score.values, offset)
}

func (*playing[T]) launches() int     { return 1 }
func (*playing[T]) longest() int      { return math.MaxInt }
func (*playing[T]) reserve(int) error { return nil }
