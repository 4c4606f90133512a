package fd

import (
	"fmt"
	"maps"
	"slices"

	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// identity is how the ranks tell that they run the same step.
type identity[T stencil.Real] struct {
	serial   int
	title    string
	subjects []*mesh.Field[T]
}

// identify follows the last collective call of Compile.
func (s *step[T]) identify() {
	s.serial, s.title = s.grid.Home().Serial(), "the fd.Step on"
	for _, name := range slices.Sorted(maps.Keys(s.named)) {
		s.title += " " + name
		s.subjects = append(s.subjects, s.named[name])
	}
	s.title += fmt.Sprintf(" (number %d on its grid)", s.serial)
}

func (s *step[T]) note(n int) { mesh.Note(s.grid.Home(), s.title, s.serial, n, s.subjects) }
