package fd

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/operator/taps"
)

// Sources adds values to a field at given positions.
type Sources[T stencil.Real] struct {
	sites[T]
	scale *mesh.Field[T]

	// Tables have a group for each point. Only a step that tows the sources uses any but the first of each kind.
	batches [batchSteps][]tapTable[T] // of taps.Batch sources each
	whole   [batchSteps]tapTable[T]   // for Play

	amplitudes device.Slot[taps.Amplitudes[T]]
	score      score[T]
	loads      int // of the score
}

// NewSources places sources in u, at positions in the units of the grid's origin and spacing. Each spreads over
// u's values around it, staggered or not, with the multilinear weights that a receiver has there, times the value
// of scale at the same index unless scale is nil. For a source within a cell of a mirror, see [Weighting].
func NewSources[T stencil.Real](u, scale *stencil.Field[T], positions ...[]float64) (*Sources[T], error) {
	s, err := placeSources(Weighting{}, (*mesh.Field[T])(u), (*mesh.Field[T])(scale), positions)
	return s, wrap("NewSources", err)
}

// NewSourcesWith is [NewSources] with other weights.
func NewSourcesWith[T stencil.Real](w Weighting, u, scale *stencil.Field[T], at ...[]float64) (*Sources[T], error) {
	s, err := placeSources(w, (*mesh.Field[T])(u), (*mesh.Field[T])(scale), at)
	return s, wrap("NewSourcesWith", err)
}

func placeSources[T stencil.Real](w Weighting, u, scale *mesh.Field[T], positions [][]float64) (*Sources[T], error) {
	if err := u.Usable(); err != nil {
		return nil, err
	}
	s := &Sources[T]{sites: sites[T]{field: u, count: len(positions), weighting: w}, scale: scale}
	err := cmp.Or(s.checkScale(), moveTo[T](s, positions))
	if err == nil {
		err = s.fillBatches(0)
	}
	u.Grid().Expect(fmt.Sprint("fields and ", s.count, " positions"), u.Name(), scale.Name(), w, positions)
	return s.adopt(err)
}

// sourcesFrom makes sources from the weights of any that lie on a field of the same placement. It is collective.
func sourcesFrom[T stencil.Real](u, scale *mesh.Field[T], weights [][]corner) (*Sources[T], error) {
	s := &Sources[T]{sites: sites[T]{field: u, count: len(weights)}, scale: scale}
	return s.adopt(cmp.Or(s.checkScale(), s.reweigh(weights)))
}

func (s *Sources[T]) adopt(err error) (*Sources[T], error) {
	if err := s.field.Grid().Home().Adopt(s, err); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Sources[T]) checkScale() error {
	if s.scale == nil {
		return nil
	}
	if err := s.scale.Usable(); err != nil {
		return err
	}
	if s.scale.Grid() != s.field.Grid() || s.scale == s.field {
		return errors.New("the scale must be another field on the same grid")
	}
	return nil
}

// Move gives the sources as many new positions. Steps that have them go on without compiling again.
func (s *Sources[T]) Move(positions ...[]float64) error {
	return wrap("Sources.Move", move[T](s, positions))
}

func (s *Sources[T]) towing(path func([][]float64)) any {
	if s == nil {
		return nil
	}
	return &towing[T]{s, path}
}

func (s *Sources[T]) reweigh(weights [][]corner) error {
	s.weights = weights
	s.moves++
	return nil
}

// groups returns this rank's taps for the sources from first up to end, which it numbers from 0.
func (s *Sources[T]) groups(first, end int) (groups [][]taps.Tap[T]) {
	g := s.field.Grid()
	geometry, me := g.Geometry(), g.Comm().Rank()
	groupOf, shared := map[geom.Vec]int{}, 0
	for source, around := range s.weights[first:min(end, s.count)] {
		for _, c := range around {
			if geometry.Owner(c.at) != me {
				continue
			}
			n, seen := groupOf[c.at]
			if seen {
				shared++
			} else {
				n = len(groups)
				groupOf[c.at], groups = n, append(groups, nil)
			}
			groups[n] = append(groups[n], taps.New[T](g, c.at, source, c.weight))
		}
	}
	if s.moves == 1 {
		return groups
	}
	// Sources that move may part. With room for that, the table keeps its memory, and graphs stay valid.
	return append(groups, make([][]taps.Tap[T], shared)...)
}

func (s *Sources[T]) batchCount() int { return geom.CeilDiv(s.count, taps.Batch) }

func (s *Sources[T]) fillBatches(table int) error {
	if s.batches[table] == nil {
		s.batches[table] = make([]tapTable[T], s.batchCount())
	}
	for b := range s.batches[table] {
		groups := func() [][]taps.Tap[T] { return s.groups(b*taps.Batch, (b+1)*taps.Batch) }
		if err := s.fill(&s.batches[table][b], groups); err != nil {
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
	if err := s.field.Due().Settle(); err != nil { // steps that are put off may still need the table
		return err
	}
	if err := s.fillBatches(0); err != nil {
		return err
	}
	return s.queue(s.field.Grid().Stream(), 0, values, nil)
}

// queue adds the sources. A capture gives live in place of values: it fills whole batches, and each
// replay reads it again.
func (s *Sources[T]) queue(stream *cuda.Stream, table int, values, live []T) error {
	for b := range s.batches[table] {
		var batch taps.Amplitudes[T]
		copy(batch[:], values[min(len(values), b*taps.Batch):])
		arg := s.amplitudes.Holding(batch)
		if live != nil {
			arg = device.Live(s.field.Grid().Device(), (*taps.Amplitudes[T])(live[b*taps.Batch:]))
		}
		if err := s.batches[table][b].Inject(stream, s.field, s.scale, arg); err != nil {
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
	err := errors.Join(s.field.Grid().Home().Disown(s), s.score.values.Free())
	s.closed = true
	for table := range batchSteps {
		err = errors.Join(err, s.whole[table].Free())
		for b := range s.batches[table] {
			err = errors.Join(err, s.batches[table][b].Free())
		}
	}
	return wrap("Sources.Close", err)
}
