package mesh

import (
	"errors"
	"fmt"
	"slices"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
)

// Joinable reports why a face of the field cannot be joined to one of other.
func (f *Field[T]) Joinable(face geom.Face, other *Field[T]) error {
	s, g := f.store, other.Grid()
	switch {
	case f.level != Present:
		return errors.New("a previous level is joined with its field")
	case s.pins > 0:
		return ErrExchanging
	case !s.grid.SameJob(g):
		return errors.New("the grids belong to different jobs")
	case s.patch.Periodic[face.Axis]:
		return errors.New("a periodic axis has no face to join")
	case s.patch.Edges[face.Axis][face.Side].Kind > geom.Zero:
		return errors.New("the face is a mirror or another wall")
	case s.grid.geometry.Lines[face.Axis].Points != nil:
		return errors.New("the axis is stretched, and has no coordinates beyond its end: make one grid along it")
	case s.patch.Seams[face.Axis][face.Side] != nil:
		return errors.New("the face is joined already")
	}
	return nil
}

// Join sews two joinable faces together, as geom.Patch.Sew does. From now on the fields count as being at one time step.
func (f *Field[T]) Join(face geom.Face, other *Field[T], otherFace geom.Face, axes geom.Vec, flipped [3]bool) {
	s, o := f.store, other.store
	s.patch.Sew(face, &o.patch, otherFace, axes, flipped)
	joined := s.joined
	if !slices.Contains(joined, o) {
		lag := s.arrays[Present].time - o.arrays[Present].time
		for _, member := range o.joined {
			for level := range member.arrays {
				member.arrays[level].time += lag
			}
		}
		joined = slices.Concat(joined, o.joined)
	}
	for _, member := range joined {
		member.joined = joined
		for level := range member.arrays {
			member.arrays[level].scribbled = true // a corner that was filled may now lie beyond a zero edge
		}
	}
	s.changed()
}

// SpacingBeyond returns that of the patch which is joined to a face, along the axis that crosses the face.
func (f *Field[T]) SpacingBeyond(face geom.Face) (spacing float64, joined bool) {
	seam := f.store.patch.Seams[face.Axis][face.Side]
	for _, other := range f.store.joined {
		if seam != nil && &other.patch == seam.To {
			return other.grid.geometry.Lines[seam.Map.Axis[face.Axis]].Spacing, true
		}
	}
	return 0, false
}

// changed has every exchange that reads the store planned anew.
func (s *store[T]) changed() {
	for _, member := range s.joined {
		member.version++
	}
}

// arrayFor returns the level that is at the reader's time step. Patches are stepped
// one after another, so one that has gone ahead serves an earlier level.
func (s *store[T]) arrayFor(reader *Field[T]) (device.Array[T], error) {
	if s.closed {
		return device.Array[T]{}, fmt.Errorf("a joined field: %w", cuda.ErrClosed)
	}
	for level := range s.arrays {
		if s.arrays[level].time == reader.array().time {
			err := s.allocate(level)
			s.used = true
			return s.arrays[level].Array, err
		}
	}
	return device.Array[T]{}, fmt.Errorf("a joined field, at time step %d, does not hold the values of step %d: step each patch once, in turn",
		s.arrays[Present].time, reader.array().time)
}
