package checkpoint

import (
	"errors"
	"fmt"
	"io"

	"github.com/halogo/halogo/internal/native/hdf5"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// piecePoints is how many pass through a checksum and into the file at a time.
const piecePoints = 1 << 20

// level is a time level of a field.
type level interface {
	inUse() bool
	clear() error
}

// changing is an array that the run goes on to write during a save in the background.
type changing interface {
	// snapshot has later calls of pieces show the values that the array has now. It keeps its memory in stages.
	// Unless take is set, it only allocates that.
	snapshot(stages map[any]io.Closer, take bool) error
}

type fieldArray[T stencil.Number] struct {
	field *mesh.Field[T]
	stage *mesh.Stage[T] // with a snapshot, if one was taken
}

func levelsOf[T stencil.Number](name string, f *stencil.Field[T]) ([]entry, error) {
	present := (*mesh.Field[T])(f)
	if err := present.Usable(); err != nil {
		return nil, err
	}
	all := []entry{entryOf(name, present)}
	if present.Prev() != nil {
		e := entryOf(previousGroup+"/"+name, present.Prev())
		e.previous = e.array.(level)
		all = append(all, e)
	}
	return all, nil
}

func entryOf[T stencil.Number](name string, f *mesh.Field[T]) entry {
	g := f.Grid().Geometry()
	var origin, spacing [3]float64
	for axis, half := range f.Stagger() {
		origin[axis], spacing[axis] = g.Lines[axis].At(half), g.Lines[axis].Spacing
	}
	info := datasetInfo{
		name: name, kind: fmt.Sprintf("%T", T(0)),
		shape: geom.Narrow(g.Shape, g.Axes), origin: geom.Narrow(origin, g.Axes), spacing: geom.Narrow(spacing, g.Axes),
	}
	return entry{
		datasetInfo: info, array: &fieldArray[T]{field: f}, place: place{f.Grid(), f.Stagger()},
		key: f, holder: f.Name(), ranks: f.Grid().Comm().Size(), create: hdf5.CreateDataset[T],
	}
}

func (a *fieldArray[T]) inUse() bool { return a.field.Allocated() }

func (a *fieldArray[T]) clear() error {
	if !a.inUse() {
		return nil
	}
	return algebra.Do(a.field.Grid().Stream(), algebra.Fill, algebra.Vector[T]{a.field}, 0)
}

func (a *fieldArray[T]) snapshot(stages map[any]io.Closer, take bool) (err error) {
	g := a.field.Grid()
	if a.stage, _ = stages[a.field].(*mesh.Stage[T]); a.stage == nil {
		if a.stage, err = mesh.NewStage[T](g, g.Owned().Size().Count()); err != nil {
			return fmt.Errorf("a snapshot does not fit; save in the foreground instead: %w", err)
		}
		stages[a.field] = a.stage
	}
	if !take {
		return nil
	}
	return a.stage.Take(a.field, g.Owned())
}

// show is pieces for a box that a stage has taken.
func show[T stencil.Number](stage *mesh.Stage[T], box geom.Box, each func(geom.Box, []byte) error) (err error) {
	failed := stage.Read(func(values []T) {
		for piece := range box.Chunks(piecePoints) {
			n := piece.Size().Count()
			if err = each(piece, bytesOf(values[:n])); err != nil {
				return
			}
			values = values[n:]
		}
	})
	return errors.Join(err, failed)
}

func (a *fieldArray[T]) pieces(each func(geom.Box, []byte) error) (err error) {
	owned := a.field.Grid().Owned()
	if a.stage != nil {
		return show(a.stage, owned, each)
	}
	var stages [2]*mesh.Stage[T] // one takes a piece, while the other shows the one before it
	for i := range stages {
		if stages[i], err = mesh.NewStage[T](a.field.Grid(), min(piecePoints, owned.Size().Count())); err != nil {
			return err
		}
		defer func(s *mesh.Stage[T]) { err = errors.Join(err, s.Close()) }(stages[i])
	}
	var before geom.Box
	taken := make(chan error)
	for piece := range owned.Chunks(piecePoints) {
		go func() { taken <- stages[0].Take(a.field, piece) }()
		if err := errors.Join(show(stages[1], before, each), <-taken); err != nil {
			return err
		}
		stages[0], stages[1], before = stages[1], stages[0], piece
	}
	return show(stages[1], before, each)
}

func (a *fieldArray[T]) read(d *stored, crc *partialCRC, keep bool) error {
	owned := a.field.Grid().Owned()
	each := func(chunk geom.Box, values []T) error { return fetch(d, crc, chunk, values) }
	if keep {
		return a.field.Visit(owned, mesh.Write, each)
	}
	return inChunks(owned, piecePoints, each)
}
