package fd

import (
	"errors"
	"fmt"
	"slices"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/geom"
	"github.com/halogo/halogo/stencil/internal/gpu"
	"github.com/halogo/halogo/stencil/internal/mesh"
)

// Sources adds values to a field at fixed positions.
type Sources[T stencil.Real] struct {
	field, scale *mesh.Field[T]
	count        int
	batches      []tapTable[T] // of gpu.SourceBatch sources each, with a group for each point
	kernel       *cuda.Kernel
	closed       bool
}

// NewSources places sources in u, at positions in the units of the grid's
// origin and spacing. Each spreads over the points around it with multilinear
// weights, times the value of scale there unless scale is nil. On a mirror the
// source's image adds to a weight: it cancels on an anti-mirror, and doubles on a plain one.
func NewSources[T stencil.Real](u, scale *stencil.Field[T], positions ...[]float64) (*Sources[T], error) {
	s := &Sources[T]{field: (*mesh.Field[T])(u), scale: (*mesh.Field[T])(scale), count: len(positions)}
	if err := s.field.Usable(); err != nil {
		return nil, wrap("NewSources", err)
	}
	if err := s.field.Grid().Adopt(s, s.place(positions)); err != nil {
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
			around, err := corners(nil, g.Geometry(), position)
			if err != nil {
				return err
			}
			for _, c := range around {
				if c.weight *= s.withImages(c.at); c.weight == 0 || g.Geometry().Owner(c.at) != g.Comm().Rank() {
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

// withImages returns the factor by which a source's images change its weight at a point.
func (s *Sources[T]) withImages(at geom.Vec) float64 {
	factor := 1.0
	for axis, edges := range s.field.Edges() {
		for side, end := range []int{0, s.field.Grid().Geometry().Shape[axis] - 1} {
			if at[axis] == end {
				factor *= [...]float64{geom.Zero: 1, geom.Mirror: 2, geom.AntiMirror: 0}[edges[side]]
			}
		}
	}
	return factor
}

// Add adds the sources, with one amplitude each, to the field as it is now.
// Those that share a point add in the order of their positions.
func (s *Sources[T]) Add(amplitudes ...T) error { return wrap("Sources.Add", s.add(amplitudes)) }

func (s *Sources[T]) add(amplitudes []T) error {
	if s.closed {
		return cuda.ErrClosed
	}
	if len(amplitudes) != s.count {
		return fmt.Errorf("%d amplitudes for %d sources", len(amplitudes), s.count)
	}
	scale := s.scale
	if scale == nil {
		scale = s.field // a stand-in that is not read
	}
	u, err := s.field.Array()
	if err != nil {
		return err
	}
	factors, err := scale.Array()
	for b := 0; b < len(s.batches) && err == nil; b++ {
		table := &s.batches[b]
		var batch [gpu.SourceBatch]T
		copy(batch[:], amplitudes[b*gpu.SourceBatch:])
		if s.kernel != nil {
			err = s.kernel.Launch(s.field.Grid().Stream(), cuda.Over(table.groups),
				cuda.Out(u.Device), mesh.LayoutOf(s.field.Layout()), cuda.In(factors.Device), mesh.LayoutOf(scale.Layout()), s.scale != nil,
				cuda.In(table.starts.Device), cuda.In(table.taps.Device), table.groups, batch)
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
	g := s.field.Grid()
	err := g.Disown(s)
	s.closed = true
	for b := range s.batches {
		err = errors.Join(err, s.batches[b].free(g))
	}
	return wrap("Sources.Close", err)
}
