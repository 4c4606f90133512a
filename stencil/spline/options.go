package spline

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/halogo/halogo/internal/api"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/kernel/symbolic"
)

// Option changes a call that integrates.
type Option func(*settings)

type settings struct {
	gauss     []int
	onFaces   []faceTerm
	piecewise bool

	// The rest are the package's own.
	purpose    purpose
	neighbours map[face]neighbour // of the patch
	poles      []*axisPole        // of the patch
	logical    bool               // the measure is that of the box
	integrand  integrand          // if set, v multiplies this and has no name

	// If set, u stands for this, a bilinear form is the derivative by it, and the caller chooses the rules.
	state *Function
}

// integrand makes one from a formula's value.
type integrand func(r *reading, value symbolic.Tensor) symbolic.Tensor

type faceTerm struct {
	faces     Faces
	patches   []int
	integrand string
	shared    bool // the face has half of the term, and that on the other side of its interface the rest
}

// Quadrature sets the number of Gauss points in a cell: one number, or one an axis. Cells are cut at the breaks of the
// functions that a formula names, and nowhere else.
//
// The default is the highest of the degrees plus 1, and more for [Domain.Integrate] and [Domain.Norm]. Cells are then
// also cut where a formula jumps, or varies too fast for those points. It is an error if that takes too many.
func Quadrature(points ...int) Option { return func(s *settings) { s.gauss = slices.Clone(points) } }

// On adds to a form the integral over some faces, in which n is the outward unit normal, and hn the thickness
// of the cell at the face.
//
// On a joined domain these are the faces of all patches that lie on the boundary. If patches are listed, by their
// places in [Join], they are just the faces of those, and may be one side of an interface.
//
// On an interface, n points from the minus side to the plus side. For any formula e, minus(e) and plus(e) are its
// values there, jump(e) is the first less the second, avg(e) is their mean, and jump(e, n) is dot(jump(e), n).
// All else is of the minus side, which is the listed patch. On [Interfaces] each side is the minus side for half of
// the term, so one that does not depend on that choice counts once.
func On(faces Faces, integrand string, patches ...int) Option {
	term := faceTerm{faces: faces, patches: slices.Clone(patches), integrand: integrand}
	return func(s *settings) { s.onFaces = append(s.onFaces, term) }
}

// Piecewise lets a call differentiate what jumps. Each side then has its own derivative, as in a broken norm, and the
// jump adds nothing.
func Piecewise() Option { return func(s *settings) { s.piecewise = true } }

// option returns the one that gives these settings.
func (s settings) option() Option {
	return func(to *settings) {
		*to = s
		to.onFaces = slices.Clone(s.onFaces)
	}
}

func collect(options []Option) (s settings, err error) {
	err = api.Apply(&s, options)
	return s, err
}

// settingsOf checks the options, and spells their faces out. It is collective.
func (b *box) settingsOf(options []Option) (settings, error) {
	s, err := collect(options)
	if n := len(s.gauss); n > 1 && n != b.axes() {
		err = fmt.Errorf("there are %d numbers of Gauss points for %d axes", n, b.axes())
	}
	for _, n := range s.gauss {
		err = cmp.Or(err, checkGauss(n))
	}
	for i := 0; i < len(s.onFaces) && err == nil; i++ {
		s.onFaces[i].faces, err = b.faces(s.onFaces[i].faces, s.onFaces[i].patches...)
	}
	return s, mesh.Agree(b.home().Comm(), err)
}
