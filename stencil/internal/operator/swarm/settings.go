package swarm

import (
	"cmp"
	"fmt"
	"go/token"
	"slices"

	"github.com/halogo/halogo/internal/api"
)

// Settings is what the options of package particle set.
type Settings struct {
	Attributes []Attribute
	Walls      map[int][2]Wall // by axis
	Seed       uint32

	// These are for grids alone.
	Degree   *int
	HalfCell []int
}

// Attribute is a number, or a vector of them, that each particle has.
type Attribute struct {
	Name    string
	Entries int
}

// Wall is what happens to a particle beyond an end of an axis that is not periodic. Its zero value makes that an error.
type Wall struct {
	Leaves, Reflects bool
	Vectors          []string // the attributes that a reflection mirrors
}

// Settle applies some options.
func Settle[Option ~func(*Settings)](options []Option) (s Settings, err error) {
	s.Walls = map[int][2]Wall{}
	err = api.Apply(&s, options)
	return s, err
}

func (s Settings) String() string {
	return fmt.Sprint(s.Attributes, s.Walls, s.Seed)
}

// ownNames has those that the texts define.
var ownNames = []string{"x", "y", "z", "s", "J", "id", "pi", "u", "v"}

// apply checks the settings, and takes the walls.
func (s *Set) apply(settings Settings) error {
	for i, a := range s.attributes {
		switch {
		case !token.IsIdentifier(a.Name) || a.Name == "_":
			return fmt.Errorf("%q is no name for an attribute: take one that Go would", a.Name)
		case slices.Contains(ownNames, a.Name):
			return fmt.Errorf("an attribute cannot be named %s: x, y, z and s are the position, u and v are the "+
				"functions of a form, and J, id and pi are taken too", a.Name)
		case slices.ContainsFunc(s.attributes[:i], func(o Attribute) bool { return o.Name == a.Name }):
			return fmt.Errorf("there are two attributes named %s", a.Name)
		case a.Entries < 1 || a.Entries > mostColumns:
			return fmt.Errorf("the attribute %s must have 1 to %d entries, not %d", a.Name, mostColumns, a.Entries)
		}
	}
	if s.width() > mostColumns {
		return fmt.Errorf("the position, the id and the attributes have %d entries, and the limit is %d", s.width(), mostColumns)
	}
	s.walls = make([][2]Wall, len(s.axes))
	for axis, walls := range settings.Walls {
		if err := s.checkWalls(axis, walls); err != nil {
			return err
		}
		s.walls[axis] = walls
	}
	return cmp.Or(s.checkCells(), s.checkTransport())
}

func (s *Set) checkWalls(axis int, walls [2]Wall) error {
	switch {
	case axis < 0 || axis >= len(s.axes):
		return fmt.Errorf("there is no axis %d among %d", axis, len(s.axes))
	case s.axes[axis].Periodic:
		return fmt.Errorf("axis %d is periodic, and so has no walls", axis)
	case walls[0].Reflects && walls[1].Reflects && !slices.Equal(walls[0].Vectors, walls[1].Vectors):
		return fmt.Errorf("the walls of axis %d must reflect the same attributes, not %v and %v", axis, walls[0].Vectors, walls[1].Vectors)
	}
	for _, w := range walls {
		for i, name := range w.Vectors {
			first, entries := s.columnsOf(name)
			switch {
			case first <= s.idColumn() || slices.Contains(w.Vectors[:i], name):
				return fmt.Errorf("a wall reflects %s, which is no attribute, or is listed twice", name)
			case entries > 1 && entries < len(s.axes):
				return fmt.Errorf("a wall reflects %s, which has %d entries for %d axes", name, entries, len(s.axes))
			}
		}
	}
	return nil
}

func (s *Set) checkTransport() error {
	if s.home.Comm.Size() == 1 {
		return nil
	}
	return s.home.Direct("the particles that change their rank")
}
