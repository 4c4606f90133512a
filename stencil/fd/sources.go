package fd

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/gpu"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// Sources adds values to a field at fixed positions.
type Sources[T stencil.Real] struct {
	field, scale *mesh.Field[T]
	count        int
	batches      []tapTable[T] // of gpu.SourceBatch sources each, with a group for each point
	kernel       *cuda.Kernel
	closed       bool
}

// amplitudes is the Amplitudes of csrc/kernels/points.cu.
type amplitudes[T stencil.Real] [gpu.SourceBatch]T

// NewSources places sources in u, at positions in the units of the grid's
// origin and spacing. Each spreads over u's values around it, staggered or not, with
// multilinear weights, times the value of scale at the same index unless scale is nil. Near a mirror the
// source's image adds to the weights: on the mirror it doubles them, and on an anti-mirror it cancels them.
func NewSources[T stencil.Real](u, scale *stencil.Field[T], positions ...[]float64) (*Sources[T], error) {
	s := &Sources[T]{field: (*mesh.Field[T])(u), scale: (*mesh.Field[T])(scale), count: len(positions)}
	if err := s.field.Usable(); err != nil {
		return nil, wrap("NewSources", err)
	}
	if err := s.field.Grid().Home().Adopt(s, s.place(positions)); err != nil {
		return nil, wrap("NewSources", err)
	}
	return s, nil
}

func (s *Sources[T]) place(positions [][]float64) (err error) {
	g := s.field.Grid()
	if s.scale != nil {
		if err := s.scale.Usable(); err != nil {
			return err
		}
		if s.scale.Grid() != g || s.scale == s.field {
			return errors.New("the scale must be another field on the same grid")
		}
	}
	for batch := range slices.Chunk(positions, gpu.SourceBatch) {
		var groups [][]tap[T]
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
				groups[groupOf[c.at]] = append(groups[groupOf[c.at]], newTap[T](g, c, source))
			}
		}
		table, err := newTapTable(g, groups)
		if s.batches = append(s.batches, table); err != nil {
			return err
		}
	}
	s.kernel, err = pointKernel[T](g, "inject")
	return err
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

// queue adds the sources. A capture gives live in place of values: it fills whole batches, and each replay reads it again.
func (s *Sources[T]) queue(stream *cuda.Stream, values, live []T) error {
	scale := cmp.Or(s.scale, s.field) // a stand-in is not read
	u, err := s.field.Array()
	if err != nil {
		return err
	}
	factors, err := scale.Array()
	for b := 0; b < len(s.batches) && err == nil; b++ {
		table := &s.batches[b]
		var batch amplitudes[T]
		copy(batch[:], values[min(len(values), b*len(batch)):])
		if s.kernel != nil {
			var arg any = batch
			if live != nil {
				arg = cuda.Live((*amplitudes[T])(live[b*len(batch):]))
			}
			err = s.kernel.Launch(stream, cuda.Over(table.groups),
				u.Arg(true), s.field.Layout().Strides(), factors.Arg(false), scale.Layout().Strides(), s.scale != nil,
				table.starts.Arg(false), table.taps.Arg(false), table.groups, arg)
			continue
		}
		for _, t := range table.taps.Host {
			term := t.weight * batch[t.source]
			if s.scale != nil {
				term *= factors.Host[t.index(scale.Layout())]
			}
			u.Host[t.index(s.field.Layout())] += T(term)
		}
	}
	return err
}

// Close frees the sources. The fields stay.
func (s *Sources[T]) Close() error {
	if s == nil {
		return wrap("Sources.Close", errNilSources)
	}
	g := s.field.Grid()
	err := g.Home().Disown(s)
	s.closed = true
	for b := range s.batches {
		err = errors.Join(err, s.batches[b].free(g))
	}
	return wrap("Sources.Close", err)
}
