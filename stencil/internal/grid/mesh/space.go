package mesh

import (
	"reflect"
	"strings"
)

// Space is the grids of a vector's fields.
type Space []*Grid

// String gives the shapes, for messages.
func (s Space) String() string {
	shapes := make([]string, len(s))
	for i, g := range s {
		shapes[i] = g.String()
	}
	return strings.Join(shapes, " and ")
}

// Cast converts each of a list of pointers, from a public type to the internal one that it is defined by, or back.
// Go cannot express that as a constraint, so other types make it panic.
func Cast[To, From any](list []*From) (cast []*To) {
	for _, p := range list {
		cast = append(cast, reflect.ValueOf(p).Convert(reflect.TypeFor[*To]()).Interface().(*To))
	}
	return cast
}
