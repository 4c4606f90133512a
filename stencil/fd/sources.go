package fd

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/operator/taps"
)

// Sources adds values to a field at fixed positions.
type Sources[T stencil.Real] struct {
	field, scale *mesh.Field[T]
	count        int
	batches      []taps.Table[T] // of taps.Batch sources each, with a group for each point
	amplitudes   device.Slot[taps.Amplitudes[T]]
	closed       bool
}

// NewSources places sources in u, at positions in the units of the grid's
// origin and spacing. Each spreads over u's values around it, staggered or not, with
// multilinear weights, times the value of scale at the same index unless scale is nil. Near a mirror the
// source's image adds to the weights: on the mirror it doubles them, and on an anti-mirror it cancels them.
func NewSources[T stencil.Real](u, scale *stencil.Field[T], positions ...[]float64) (*Sources[T], error) {
	s := &Sources[T]{field: (*mesh.Field[T])(u), scale: (*mesh.Field[T])(scale), count: len(positions)}
	if err := s.field.Usable(); err != nil {
		return nil, wrap("NewSources", err)
	}
	s.field.Grid().Expect(fmt.Sprint("fields and ", s.count, " positions"), s.field.Name(), s.scale.Name(), positions)
	if err := s.field.Grid().Home().Adopt(s, s.place(positions)); err != nil {
		return nil, wrap("NewSources", err)
	}
	return s, nil
}

func (s *Sources[T]) place(positions [][]float64) error {
	g := s.field.Grid()
	if s.scale != nil {
		if err := s.scale.Usable(); err != nil {
			return err
		}
		if s.scale.Grid() != g || s.scale == s.field {
			return errors.New("the scale must be another field on the same grid")
		}
	}
	s.batches = make([]taps.Table[T], geom.CeilDiv(len(positions), taps.Batch))
	for b, batch := range slices.Collect(slices.Chunk(positions, taps.Batch)) {
		var groups [][]taps.Tap[T]
		groupOf := map[geom.Vec]int{}
		for source, position := range batch {
			around, err := corners(nil, s.field, position, line.spreading)
			if err != nil {
				return err
			}
			for _, c := range around {
				if g.Geometry().Owner(c.at) != g.Comm().Rank() {
					continue
				}
				if _, seen := groupOf[c.at]; !seen {
					groupOf[c.at], groups = len(groups), append(groups, nil)
				}
				groups[groupOf[c.at]] = append(groups[groupOf[c.at]], taps.New[T](g, c.at, source, c.weight))
			}
		}
		if err := s.batches[b].Fill(g.Device(), groups); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sources[T]) fields() []*mesh.Field[T] {
	return []*mesh.Field[T]{s.field, cmp.Or(s.scale, s.field)}
}

var errNilSources = errors.New("the sources are nil")

func (s *Sources[T]) usable() error {
	if s == nil {
		return errNilSources
	} else if s.closed {
		return fmt.Errorf("sources: %w", cuda.ErrClosed)
	}
	return errors.Join(s.field.Usable(), cmp.Or(s.scale, s.field).Usable())
}

// Add adds the sources, with one amplitude each, to the field as it is now.
// Those that share a point add in the order of their positions.
func (s *Sources[T]) Add(amplitudes ...T) error { return wrap("Sources.Add", s.add(amplitudes)) }

func (s *Sources[T]) add(values []T) error {
	if err := s.usable(); err != nil {
		return err
	}
	if len(values) != s.count {
		return fmt.Errorf("%d amplitudes for %d sources", len(values), s.count)
	}
	return s.queue(s.field.Grid().Stream(), values, nil)
}

// queue adds the sources. A capture gives live in place of values: it fills whole batches, and each
// replay reads it again.
func (s *Sources[T]) queue(stream *cuda.Stream, values, live []T) error {
	for b := range s.batches {
		var batch taps.Amplitudes[T]
		copy(batch[:], values[min(len(values), b*taps.Batch):])
		arg := s.amplitudes.Holding(batch)
		if live != nil {
			arg = device.Live(s.field.Grid().Device(), (*taps.Amplitudes[T])(live[b*taps.Batch:]))
		}
		if err := s.batches[b].Inject(stream, s.field, s.scale, arg); err != nil {
			return err
		}
	}
	return nil
}

// Close frees the sources. The fields stay.
func (s *Sources[T]) Close() error {
	if s == nil {
		return wrap("Sources.Close", errNilSources)
	}
	err := s.field.Grid().Home().Disown(s)
	s.closed = true
	for b := range s.batches {
		err = errors.Join(err, s.batches[b].Free())
	}
	return wrap("Sources.Close", err)
}
