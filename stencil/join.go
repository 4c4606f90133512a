package stencil

import (
	"errors"
	"fmt"
	"slices"

	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// Face is the low or the high end of an axis of a field.
type Face[T Number] struct {
	Field *Field[T]
	Axis  int
	High  bool
}

// Orientation says how two joined faces lie on each other. In the zero value,
// the axes along one face follow those along the other, in order and direction.
type Orientation struct {
	Swap bool  // the two axes along the first face follow the second's in reverse order
	Flip []int // the axes of the first field that run against their counterparts
}

// Join makes two patches one domain. From now on the ghosts beyond each face
// stand for the other field's points, the outermost first, in every exchange and
// operator. The faces must be zero edges of equal extent, and share no point; their
// grids belong to one job, and may arrange its ranks differently.
//
// A patch reads the other's values of its own time step, even if the other has
// already taken that step. Joined fields must therefore be stepped in turn, by one
// goroutine, and closing one ends the exchanges of all.
func Join[T Number](a, b Face[T], o Orientation) error {
	if err := a.Field.inner().Usable(); err != nil {
		return wrap("Join", err)
	}
	comm := a.Field.inner().Grid().Comm()
	if err := mesh.SameEverywhere(comm, "joins", fmt.Sprint(a.Field.inner().Name(), a.Axis, a.High, b.Field.inner().Name(), b.Axis, b.High, o)); err != nil {
		return wrap("Join", err)
	}
	axes, flipped, err := match(a, b, o)
	if err := mpi.Agree(comm, err); err != nil {
		return wrap("Join", err)
	}
	a.Field.inner().Join(a.wide(), b.Field.inner(), b.wide(), axes, flipped)
	return nil
}

func (f Face[T]) axes() int { return f.Field.inner().Grid().Geometry().Axes }

// wide returns a valid face among three axes.
func (f Face[T]) wide() geom.Face {
	face := geom.Face{Axis: geom.Axes(f.axes())[f.Axis]}
	if f.High {
		face.Side = 1
	}
	return face
}

// along returns the axes that lie in the face.
func (f Face[T]) along() []int { return slices.Delete([]int{0, 1, 2}[:f.axes()], f.Axis, f.Axis+1) }

func joinable[T Number](a, b Face[T]) error {
	if err := b.Field.inner().Usable(); err != nil {
		return err
	}
	switch {
	case a == b:
		return errors.New("a face cannot be joined to itself")
	case a.axes() != b.axes():
		return fmt.Errorf("the grids have %d and %d axes", a.axes(), b.axes())
	}
	for _, pair := range [][2]Face[T]{{a, b}, {b, a}} {
		face := pair[0]
		if _, err := widenAxis(face.Axis, face.axes()); err != nil {
			return err
		}
		if err := face.Field.inner().Joinable(face.wide(), pair[1].Field.inner()); err != nil {
			return err
		}
	}
	return nil
}

// match returns, for each of three axes of a, the one of b that it follows, and whether backwards.
func match[T Number](a, b Face[T], o Orientation) (axes geom.Vec, flipped [3]bool, err error) {
	if err := joinable(a, b); err != nil {
		return axes, flipped, err
	}
	wide, mine, theirs := geom.Axes(a.axes()), a.along(), b.along()
	if o.Swap {
		if len(theirs) != 2 {
			return axes, flipped, errors.New("only the faces of a grid of 3 axes have two to swap")
		}
		slices.Reverse(theirs)
	}
	axes = geom.Vec{0, 1, 2}
	axes[wide[a.Axis]] = wide[b.Axis]
	for i, axis := range mine {
		if n, m := a.Field.Grid().Shape()[axis], b.Field.Grid().Shape()[theirs[i]]; n != m {
			return axes, flipped, fmt.Errorf("the faces differ: axis %d of the first has %d points, and axis %d of the second %d", axis, n, theirs[i], m)
		}
		axes[wide[axis]] = wide[theirs[i]]
	}
	for _, axis := range o.Flip {
		if !slices.Contains(mine, axis) {
			return axes, flipped, fmt.Errorf("axis %d does not lie in the first face, and so cannot be flipped", axis)
		}
		flipped[wide[axis]] = true
	}
	return axes, flipped, nil
}
