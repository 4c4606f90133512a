package fd_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/halogo/halogo/stencil"
)

// This file says what a field holds at any place, from the table in docs/guides/boundaries.md. It shares nothing with the library.

// modelAxis has the positions along one.
type modelAxis struct {
	points              []float64 // on a periodic axis, with one more
	periodic, stretched bool
}

// at returns the position of a place, which counts half cells. Beyond its ends an axis repeats, or is reflected.
func (a modelAxis) at(place int) float64 {
	last := len(a.points) - 1
	switch {
	case place < 0 && a.periodic:
		return a.at(place+2*last) - (a.points[last] - a.points[0])
	case place > 2*last && a.periodic:
		return a.at(place-2*last) + (a.points[last] - a.points[0])
	case place < 0:
		return 2*a.points[0] - a.at(-place)
	case place > 2*last:
		return 2*a.points[last] - a.at(4*last-place)
	}
	return (a.points[place/2] + a.points[(place+1)/2]) / 2
}

// wallValue is a boundary's formula with its meaning.
type wallValue struct {
	text string
	at   func(x [3]float64, t float64) float64
}

// modelWall is an edge or, if it has a value, the condition a*u + b*du/dn = value.
type modelWall struct {
	edge  stencil.Edge
	a, b  float64
	value wallValue
	half  bool
}

func (w modelWall) isDirichlet() bool { return w.value.at != nil && w.b == 0 }

// isCondition reports whether its ghosts are more than copies.
func (w modelWall) isCondition() bool {
	return w.edge == stencil.Outflow || w.value.at != nil && w.edge != stencil.AntiMirror
}

func (w modelWall) String() string {
	name := []string{"Zero", "Mirror", "AntiMirror", "Clamp", "Outflow"}[w.edge]
	if w.value.at != nil {
		name = fmt.Sprintf("Robin(%v, %v, %q)", w.a, w.b, w.value.text)
	}
	if w.half {
		return "HalfCell(" + name + ")"
	}
	return name
}

func (w modelWall) boundary() (b stencil.Boundary) {
	switch {
	case w.value.at == nil:
		b = w.edge
	case w.b == 0:
		b = stencil.Dirichlet(w.value.text)
	case w.a == 0:
		b = stencil.Neumann(w.value.text)
	default:
		b = stencil.Robin(w.a, w.b, w.value.text)
	}
	if w.half {
		return stencil.HalfCell(b)
	}
	return b
}

// drawWall returns an edge that copies or, given values, any boundary. One below staggered values has less choice.
func drawWall(random *rand.Rand, belowStaggered bool, values []wallValue) (w modelWall) {
	kind := random.IntN(4)
	if len(values) > 0 {
		kind = random.IntN(10)
		w.value = values[random.IntN(len(values))]
	}
	switch kind {
	case 5, 6:
		w.a = 1
	case 7:
		w.b = 1
	case 8:
		w.a, w.b = 0.5, 2
	case 9:
		w = modelWall{edge: stencil.AntiMirror, a: 1, value: wallValue{"0", func([3]float64, float64) float64 { return 0 }}}
	default:
		w = modelWall{edge: stencil.Edge(kind)}
	}
	givesAValue := w.edge != stencil.Mirror && w.b == 0
	w.half = kind != 0 && random.IntN(3) == 0 && (givesAValue || !belowStaggered)
	return w
}

// modelField is a field with its time levels: present, previous and, once set, next.
type modelField struct {
	global
	stagger spot
	axes    []modelAxis
	walls   [3][2]modelWall
	levels  [3][]float64
	times   [3]float64
}

// wall returns the one that is nearer to a spot along an axis, its place, that of the outermost value, and the way out.
func (f *modelField) wall(axis int, s spot) (w modelWall, place, last, outward int) {
	w, last, outward = f.walls[axis][0], f.stagger[axis], -1
	if s[axis] > last {
		w, place, last, outward = f.walls[axis][1], 2*(f.shape[axis]-1), last+2*(f.extent(axis)-1), 1
	}
	if w.half {
		place += outward
	}
	return w, place, last, outward
}

// read returns a level's value at a spot, which may be between points or beyond the grid.
func (f *modelField) read(level int, s spot) float64 {
	for axis, n := range f.shape {
		if (s[axis]-f.stagger[axis])%2 != 0 {
			return (f.read(level, s.plus(axis, -1)) + f.read(level, s.plus(axis, 1))) / 2
		}
		if f.periodic[axis] {
			s[axis] = (s[axis]%(2*n) + 2*n) % (2 * n)
		}
	}
	for axis := len(f.shape) - 1; axis >= 0; axis-- { // in a corner, the later axis has the last word
		w, place, last, outward := f.wall(axis, s)
		if w.isDirichlet() && s[axis] == place || w.isCondition() && (s[axis]-last)*outward > 0 {
			return f.ghost(level, axis, s)
		}
	}
	return f.copied(level, s)
}

// ghost returns the value that a condition gives to a spot on its wall, or beyond it.
func (f *modelField) ghost(level, axis int, s spot) float64 {
	w, place, last, _ := f.wall(axis, s)
	x := f.axes[axis].at
	if w.edge == stencil.Outflow {
		end, image := f.read(level, s.to(axis, last)), 2*last-s[axis]
		return end + (end-f.read(level, s.to(axis, image)))*(x(s[axis])-x(last))/(x(last)-x(image))
	}
	var position [3]float64
	for other, a := range f.axes {
		position[other] = a.at(s.to(axis, place)[other])
	}
	g := w.value.at(position, f.times[level])
	if s[axis] == place {
		return g
	}
	// The mean of the ghost and its image stands for u, and their difference for the slope.
	image := 2*place - s[axis]
	inside, distance := f.read(level, s.to(axis, image)), math.Abs(x(s[axis])-x(image))
	return (g - w.a*inside/2 + w.b*inside/distance) / (w.a/2 + w.b/distance)
}

// copied returns the stored value at a spot, or the one that its edges copy there.
func (f *modelField) copied(level int, s spot) float64 {
	index := 0
	for axis, n := range f.shape {
		w, place, last, outward := f.wall(axis, s)
		switch {
		case (s[axis]-last)*outward <= 0:
			index = index*n + s[axis]/2
		case w.edge == stencil.Clamp:
			return f.read(level, s.to(axis, last))
		case w.edge == stencil.Zero, s[axis] == place:
			return 0
		case w.edge == stencil.Mirror:
			return f.read(level, s.to(axis, 2*place-s[axis]))
		default:
			return -f.read(level, s.to(axis, 2*place-s[axis]))
		}
	}
	return f.levels[level][index]
}

// extent returns how many values along an axis are no images.
func (f *modelField) extent(axis int) int {
	w := f.walls[axis][1]
	if f.stagger[axis] == 1 && !w.half && (w.edge != stencil.Zero || w.value.at != nil) {
		return f.shape[axis] - 1
	}
	return f.shape[axis]
}

// isPinned reports whether a Dirichlet wall stands on an index.
func (f *modelField) isPinned(p []int) bool {
	s := spotOf(p, f.stagger)
	for axis := range p {
		if w, place, _, _ := f.wall(axis, s); w.isDirichlet() && s[axis] == place {
			return true
		}
	}
	return false
}

// isFreeIn reports whether a box holds a value that is neither pinned nor an image.
func (f *modelField) isFreeIn(box stencil.Box) bool {
	for _, p := range box.Points() {
		free := !f.isPinned(p)
		for axis, i := range p {
			free = free && i < f.extent(axis)
		}
		if free {
			return true
		}
	}
	return false
}

// stored returns a level as the library keeps it, with its images.
func (f *modelField) stored(level int) global {
	return f.like(func(p []int) float64 {
		sign := 1.0
		for axis := range p {
			if p[axis] == f.extent(axis) {
				p[axis] -= 1 + int(truth(f.walls[axis][1].edge == stencil.Outflow))
				sign *= 1 - 2*truth(f.walls[axis][1].edge == stencil.AntiMirror)
			}
		}
		return sign * global{shape: f.shape, values: f.levels[level]}.at(p)
	})
}

// mayReach reports whether equations may read so many half cells away: no image may lie beyond the opposite wall.
func (f *modelField) mayReach(reach spot) bool {
	for axis := range f.shape {
		limits := func(w modelWall) bool { return w.isCondition() || w.isDirichlet() }
		if slices.ContainsFunc(f.walls[axis][:], limits) && reach[axis]/2+1 >= f.extent(axis) {
			return false
		}
	}
	return true
}

// options returns those that make a field like f, or a profile if its first axis is a later one of the grid.
func (f *modelField) options(first int) (options []stencil.FieldOption) {
	for axis := range f.shape {
		if !f.periodic[axis] {
			options = append(options, stencil.Edges(first+axis, f.walls[axis][0].boundary(), f.walls[axis][1].boundary()))
		}
		if f.stagger[axis] != 0 {
			options = append(options, stencil.Staggered(first+axis))
		}
	}
	return options
}
