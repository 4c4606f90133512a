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
	array
	inUse() bool
	clear() error

	// snapshot has later calls of pieces show the values that the field has now. It keeps its memory in stages.
	// Unless take is set, it only allocates that.
	snapshot(stages map[any]io.Closer, take bool) error
}

type fieldArray[T stencil.Number] struct {
	name  string
	field *mesh.Field[T]
	stage *mesh.Stage[T] // with a snapshot, if one was taken
}

func levelsOf[T stencil.Number](name string, f *stencil.Field[T]) ([]entry, error) {
	present := (*mesh.Field[T])(f)
	if err := present.Usable(); err != nil {
		return nil, err
	}
	all := []entry{{array: &fieldArray[T]{name: name, field: present}}}
	if present.Prev() != nil {
		previous := &fieldArray[T]{name: previousGroup + "/" + name, field: present.Prev()}
		all = append(all, entry{previous, previous})
	}
	return all, nil
}

func (a *fieldArray[T]) info() datasetInfo {
	g := a.field.Grid().Geometry()
	for axis, half := range a.field.Stagger() {
		if half != 0 {
			g.Origin[axis] += g.Spacing[axis] / 2
		}
	}
	return datasetInfo{
		name: a.name, kind: fmt.Sprintf("%T", T(0)),
		shape: geom.Narrow(g.Shape, g.Axes), origin: geom.Narrow(g.Origin, g.Axes), spacing: geom.Narrow(g.Spacing, g.Axes),
	}
}

func (a *fieldArray[T]) create(f *hdf5.File) (*hdf5.Dataset, error) {
	return hdf5.CreateDataset[T](f, a.name, a.info().shape)
}

func (a *fieldArray[T]) ranks() int { return a.field.Grid().Comm().Size() }

func (a *fieldArray[T]) key() any { return a.field }

func (a *fieldArray[T]) holder() string { return a.field.Name() }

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
			return fmt.Errorf("a snapshot of %s does not fit; save in the foreground instead: %w", a.name, err)
		}
		stages[a.field] = a.stage
	}
	if !take {
		return nil
	}
	return a.stage.Take(a.field, g.Owned())
}

// together runs the functions on a piece at once, the first on this goroutine.
func together(box geom.Box, data []byte, each []func(geom.Box, []byte) error) error {
	results := make(chan error, len(each))
	for _, f := range each[1:] {
		go func() { results <- f(box, data) }()
	}
	err := each[0](box, data)
	for range each[1:] {
		err = errors.Join(err, <-results)
	}
	return err
}

func (a *fieldArray[T]) pieces(each ...func(geom.Box, []byte) error) (err error) {
	owned := a.field.Grid().Owned()
	if a.stage == nil {
		return a.stream(owned, each)
	}
	failed := a.stage.Read(func(values []T) {
		for piece := range owned.Chunks(piecePoints) {
			n := piece.Size().Count()
			if err = together(piece, bytesOf(values[:n]), each); err != nil {
				return
			}
			values = values[n:]
		}
	})
	return errors.Join(err, failed)
}

// stream fetches one piece while the one before it is used.
func (a *fieldArray[T]) stream(owned geom.Box, each []func(geom.Box, []byte) error) (err error) {
	var stages [2]*mesh.Stage[T]
	for i := range stages {
		if stages[i], err = mesh.NewStage[T](a.field.Grid(), min(piecePoints, owned.Size().Count())); err != nil {
			return err
		}
		defer func(s *mesh.Stage[T]) { err = errors.Join(err, s.Close()) }(stages[i])
	}
	use, taken := func() error { return nil }, make(chan error)
	for piece := range owned.Chunks(piecePoints) {
		stage := stages[0]
		go func() { taken <- stage.Take(a.field, piece) }()
		if err := errors.Join(use(), <-taken); err != nil {
			return err
		}
		use = func() (err error) {
			failed := stage.Read(func(values []T) { err = together(piece, bytesOf(values[:piece.Size().Count()]), each) })
			return errors.Join(err, failed)
		}
		stages[0], stages[1] = stages[1], stages[0]
	}
	return use()
}

func (a *fieldArray[T]) read(d *hdf5.Dataset, keep bool, each func(geom.Box, []byte)) error {
	g := a.field.Grid()
	fetch := func(chunk geom.Box, values []T) error {
		axes := g.Geometry().Axes
		err := hdf5.Read(d, geom.Narrow(chunk.Lo, axes), geom.Narrow(chunk.Hi, axes), values)
		each(chunk, bytesOf(values))
		return err
	}
	if keep {
		return a.field.Visit(g.Owned(), mesh.Write, fetch)
	}
	values := make([]T, min(piecePoints, g.Owned().Size().Count()))
	for chunk := range g.Owned().Chunks(piecePoints) {
		if err := fetch(chunk, values[:chunk.Size().Count()]); err != nil {
			return err
		}
	}
	return nil
}
