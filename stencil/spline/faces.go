package spline

import (
	"fmt"
	"iter"
	"strings"
)

// Faces is a set of the faces of a domain's box. Sets join with |.
type Faces uint8

// The faces: X0 is the low end of the first axis, and X1 its high end.
const (
	X0 Faces = 1 << iota
	X1
	Y0
	Y1
	Z0
	Z1

	// Boundary is all that the domain has. A periodic axis has none, and neither an interface nor a pole is one.
	Boundary

	// Interfaces is where the patches of a joined domain meet. It is for [On].
	Interfaces
)

// face is one of them.
type face struct{ axis, side int }

// volume stands for the inside, where a face is expected.
var volume = face{axis: -1}

func (f face) set() Faces { return X0 << (2*f.axis + f.side) }

func (s Faces) each() iter.Seq[face] {
	return func(yield func(face) bool) {
		for i := range 6 {
			if f := (face{i / 2, i % 2}); s&f.set() != 0 && !yield(f) {
				return
			}
		}
	}
}

// String lists them, as in "x0,y1".
func (s Faces) String() string {
	var names []string
	for f := range s.each() {
		names = append(names, fmt.Sprintf("%c%d", "xyz"[f.axis], f.side))
	}
	if s&Boundary != 0 {
		names = []string{"boundary"}
	}
	if s&Interfaces != 0 {
		names = append(names, "interfaces")
	}
	return strings.Join(names, ",")
}

func (b *box) allFaces() (all Faces) {
	for axis, basis := range b.bases {
		if !basis.Periodic() {
			all |= (X0 | X1) << (2 * axis)
		}
	}
	return all
}

// faces checks a user's set, and spells Boundary out.
func (b *box) faces(s Faces, patches ...int) (Faces, error) {
	if len(patches) > 0 {
		return 0, fmt.Errorf("the faces [%v] are those of the patches %v, and the domain is not joined", s, patches)
	}
	all := b.allFaces()
	if s&^all&^Boundary != 0 {
		return 0, fmt.Errorf("the domain has the faces [%v], and not [%v]", all, s&^all&^Boundary)
	} else if s&Boundary != 0 {
		return all, nil
	}
	return s, nil
}
