package spline

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/kernel/symbolic"
)

// union is the patches of a joined domain, and where they meet. All ranks have the same.
type union struct {
	patches []*Domain
	charts  []*chart
	seams   []seam
	poles   []*axisPole

	outer, inner []Faces // by patch: those on the boundary, and those at interfaces

	projectors map[string]*matrix // that spaces have needed; the first patch's grids close them
}

// Join returns the domain that some patches make together. It finds from their mappings where they meet, in any
// orientation, and makes the functions of H1, Hcurl and Hdiv conforming there. A face that a mapping collapses along a
// periodic axis becomes a pole, as for [Polar].
//
// Two faces that meet must do so whole, with the same degrees, knots and parametrisation, up to the direction and the
// length of each axis. It is an error if they do not, if patches overlap or leave a narrow gap, or if they fall apart.
// The mappings must not change afterwards. Patches may be images of one box.
func Join(patches ...*Domain) (*Domain, error) {
	u, err := newUnion(patches)
	if err != nil {
		return nil, wrap("Join", err)
	}
	return &Domain{union: u}, nil
}

// Polar returns the domain of one patch whose mapping collapses a face along a periodic axis, as that of a disk, a
// cylinder or a torus does. Its spaces are the polar splines: at the pole, a function of H1 has one value and one
// gradient, and those of the other kinds hold all [Derivative]s.
//
// The gradient is exactly the same from all sides if the mapping is a spline of the periodic axis's basis, as one from
// [Project] is. Otherwise it varies by the error with which that basis interpolates the mapping.
func Polar(patch *Domain) (*Domain, error) {
	u, err := newUnion([]*Domain{patch})
	if err == nil && len(u.poles) == 0 {
		err = errors.New("the mapping collapses no face: it must take all points along a periodic axis to one, " +
			"at an end of another axis")
	}
	if err != nil {
		return nil, wrap("Polar", err)
	}
	return &Domain{union: u}, nil
}

func newUnion(patches []*Domain) (*union, error) {
	if len(patches) == 0 {
		return nil, errors.New("there is no patch")
	}
	u := &union{patches: slices.Clone(patches), projectors: map[string]*matrix{}}
	for i, d := range patches {
		switch err := d.usable(); {
		case err != nil:
			return nil, fmt.Errorf("patch %d: %w", i, err)
		case !d.home().SameJob(patches[0].home()):
			return nil, fmt.Errorf("patches 0 and %d belong to different jobs", i)
		case d.axes() != u.axes():
			return nil, fmt.Errorf("patch 0 has %d axes, and patch %d has %d", u.axes(), i, d.axes())
		}
	}
	if err := mesh.AgreeOn(u.comm(), nil, "domains", fmt.Sprint(len(patches), " patches")); err != nil {
		return nil, err
	}
	for i, d := range patches {
		c, err := newChart(d)
		if err == nil {
			err = c.checkOneToOne()
		}
		if err != nil {
			return nil, fmt.Errorf("patch %d: %w", i, err)
		}
		u.charts = append(u.charts, c)
		u.outer = append(u.outer, d.allFaces())
		u.inner = append(u.inner, 0)
	}
	return u, u.connect()
}

func (u *union) axes() int { return u.patches[0].axes() }

func (u *union) comm() *mpi.Comm { return u.patches[0].home().Comm() }

func (u *union) usable() error {
	return u.each(func(_ int, d *Domain) error { return d.usable() })
}

func (u *union) close() error {
	if err := u.usable(); err != nil {
		return wrap("Domain.Close", err)
	}
	var err error
	for _, d := range slices.Backward(u.patches) {
		if d.usable() == nil { // it may have had the box of another
			err = errors.Join(err, d.Close())
		}
	}
	return err
}

// each visits the patches until that fails, and then names the patch.
func (u *union) each(visit func(i int, patch *Domain) error) error {
	for i, d := range u.patches {
		if err := visit(i, d); err != nil {
			return fmt.Errorf("patch %d: %w", i, err)
		}
	}
	return nil
}

func (d *Domain) joined() bool { return d != nil && d.union != nil }

func (s *Space) joined() bool { return s != nil && s.domain.joined() }

func (f *Function) joined() bool { return f != nil && f.Space.joined() }

// Patches returns those of a joined or polar domain, in their order, and for any other the domain itself.
// They serve the calls that take logical coordinates, whose formulas may name functions of the whole.
func (d *Domain) Patches() []*Domain {
	if d.joined() {
		return slices.Clone(d.union.patches)
	}
	return []*Domain{d}
}

// Patch returns the part of the function on one of its domain's [Domain.Patches]. It has the same fields, and needs no
// Close. Like an index, it panics on a patch that is not there.
func (f *Function) Patch(i int) *Function {
	if !f.joined() {
		return []*Function{f}[i]
	}
	part := f.Space.parts[i]
	n := len(part.components)
	return &Function{part, f.Block[i*n : (i+1)*n : (i+1)*n]}
}

// ByPatch is a value in [Names] that has one for each patch of a joined domain, such as a material's constant.
// It counts as jumping between them, so a derivative of it needs [Piecewise].
type ByPatch []any

// piece is one patch's value of a [ByPatch].
type piece struct {
	value any
	meets [3]bool // the axes that end at an interface
}

// piece adds a number to the value, which is zero, and by which [reading.jumpsAtBreaks] follows it.
func (s scope) piece(p piece) symbolic.Tensor {
	value := s.bind(p.value)
	step := s.number(0)
	if s.minus != nil {
		p.meets = s.minus.seenFromFirst(p.meets, s.on.axes())
	}
	s.steps[symbolic.LeafOf(step).Index] = p.meets
	return symbolic.Build(value.Shape, func(i int) *symbolic.Node { return s.Add(value.Nodes[i], step) })
}

// meets returns the axes of a patch that end at an interface.
func (u *union) meets(patch int) (axes [3]bool) {
	for f := range u.inner[patch].each() {
		axes[f.axis] = true
	}
	return axes
}

// namesOn returns what some names are on a patch. A function on other patches, as many, gives its own with that number.
func (u *union) namesOn(patch int, names Names) (Names, error) {
	own := Names{}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		value := names[name]
		list, varies := value.(ByPatch)
		if varies && len(list) != len(u.patches) {
			return nil, badf("the name %s has %d values for %d patches", name, len(list), len(u.patches))
		} else if varies {
			value = list[patch]
		}
		if f, ok := value.(*Function); ok && f.joined() && len(f.Space.parts) == len(u.patches) && f.open() == nil {
			value = f.Patch(patch)
		}
		if varies {
			value = piece{value, u.meets(patch)}
		}
		own[name] = value
	}
	return own, nil
}

// facesOf spells out a user's set for each patch, but for Interfaces.
func (u *union) facesOf(s Faces, listed []int) ([]Faces, error) {
	byPatch, named := make([]Faces, len(u.patches)), s&(Boundary-1)
	var found Faces
	for i, outer := range u.outer {
		byPatch[i] = named & outer
		if s&Boundary != 0 {
			byPatch[i] = outer
		}
		found |= outer
	}
	if len(listed) == 0 {
		if named&^found != 0 {
			return nil, fmt.Errorf("no patch has the faces [%v] on the boundary", named&^found)
		}
		return byPatch, nil
	}
	chosen := make([]Faces, len(u.patches))
	for _, i := range listed {
		if i < 0 || i >= len(u.patches) {
			return nil, fmt.Errorf("there is no patch %d: the domain has %d", i, len(u.patches))
		} else if has := u.outer[i] | u.inner[i]; named&^has != 0 {
			return nil, fmt.Errorf("patch %d has the faces [%v], and not [%v]", i, has, named&^has)
		}
		chosen[i] = byPatch[i] | named
	}
	return chosen, nil
}

// onBoundary is facesOf for a condition or a trace.
func (u *union) onBoundary(s Faces, listed []int) ([]Faces, error) {
	if s&Interfaces != 0 {
		return nil, errors.New("a condition or a trace is for the boundary, and not for interfaces")
	}
	byPatch, err := u.facesOf(s, listed)
	for i, faces := range byPatch {
		if inner := faces & u.inner[i]; inner != 0 {
			return nil, fmt.Errorf("the faces [%v] of patch %d are interfaces, and a condition or a trace is for the "+
				"boundary", inner, i)
		}
	}
	return byPatch, err
}

// settingsOf returns what some options mean on each patch. All get each term, perhaps on no face.
func (u *union) settingsOf(options []Option) ([]settings, error) {
	whole, err := collect(options)
	if err != nil {
		return nil, err
	}
	terms := whole.onFaces
	whole.onFaces = nil
	byPatch := slices.Repeat([]settings{whole}, len(u.patches))
	for _, t := range terms {
		faces, err := u.facesOf(t.faces, t.patches)
		if err != nil {
			return nil, err
		} else if t.faces&Interfaces != 0 && len(t.patches) > 0 {
			return nil, errors.New("a term on Interfaces is on all of them: for a single one, name the face of a patch")
		}
		for i := range byPatch {
			s := &byPatch[i]
			s.onFaces = append(s.onFaces, faceTerm{faces: faces[i], integrand: t.integrand})
			if t.faces&Interfaces != 0 {
				s.onFaces = append(s.onFaces, faceTerm{faces: u.inner[i], integrand: t.integrand, shared: true})
			}
		}
	}
	return byPatch, nil
}

// spread makes a call on each patch, with what the names and the options mean there. It is collective.
func (u *union) spread(names Names, options []Option, call func(patch int, names Names, s settings) error) error {
	if err := u.usable(); err != nil {
		return err
	}
	byPatch, err := u.settingsOf(options)
	own := make([]Names, len(u.patches))
	for i := 0; i < len(own) && err == nil; i++ {
		own[i], err = u.namesOn(i, names)
	}
	if err := mesh.Agree(u.comm(), err); err != nil {
		return err
	}
	return u.each(func(i int, _ *Domain) error {
		byPatch[i].neighbours = u.neighbours(i, own)
		return call(i, own[i], byPatch[i])
	})
}

// eachPatch is spread for any domain.
func (d *Domain) eachPatch(names Names, options []Option, call func(*Domain, Names, []Option) error) error {
	if !d.joined() {
		return call(d, names, options)
	}
	return d.union.spread(names, options, func(i int, names Names, s settings) error {
		return call(d.union.patches[i], names, []Option{s.option()})
	})
}
