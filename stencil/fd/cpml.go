package fd

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// Layers describes absorbing layers, which take up the outermost points of a grid.
type Layers struct {
	Points    [][2]int // for each axis, the thickness at its low and its high face; 0 for none
	Speed     float64  // of the fastest wave in the layers
	Frequency float64  // the waves' dominant one, in cycles a unit of time
	Dt        float64  // the time step
	Staggered bool     // the scheme is a staggered one of first order in time
}

// fringePoints is the reach of the widest difference.
const fringePoints = 8

func (l Layers) check(g mesh.Geometry) error {
	for _, x := range []float64{l.Speed, l.Frequency, l.Dt} {
		if !(x > 0) || math.IsInf(x, 0) {
			return fmt.Errorf("the Speed %g, the Frequency %g and the Dt %g must all be positive and finite",
				l.Speed, l.Frequency, l.Dt)
		}
	}
	if len(l.Points) != g.Axes {
		return fmt.Errorf("the Points %v are not one pair for each of the grid's %d axes", l.Points, g.Axes)
	}
	for axis, wide := range geom.Axes(g.Axes) {
		low, high := l.Points[axis][0], l.Points[axis][1]
		switch {
		case low == 0 && high == 0:
		case min(low, high) < 0 || low == 1 || high == 1:
			return fmt.Errorf("axis %d has layers of %d and %d points: give 2 or more, or 0 for none", axis, low, high)
		case g.Periodic[wide]:
			return fmt.Errorf("axis %d is periodic, and so has no face for a layer", axis)
		case high > g.Shape[wide]-2*fringePoints-low:
			return fmt.Errorf("layers of %d and %d points leave fewer than %d of the %d on axis %d: enlarge the grid",
				low, high, 2*fringePoints, g.Shape[wide], axis)
		}
	}
	return nil
}

// coefficients returns those of memory = decay*memory + gain*derivative, at a place in half cells along an axis.
func (l Layers) coefficients(line geom.Line, n int, points [2]int, place int) (decay, gain float64) {
	inner, outer, thickness := 2*points[0], 0, points[0]
	if place >= inner {
		inner, outer, thickness = 2*(n-1-points[1]), 2*(n-1), points[1]
	}
	length := line.At(outer) - line.At(inner)
	depth := min(1, (line.At(place)-line.At(inner))/length)
	if thickness == 0 || depth <= 0 {
		return 0, 0
	}
	// In the continuum, a wave that meets the layer head on returns weaker by so many powers of e. A thicker
	// layer resolves more, and a wave at an angle gets only the cosine's share.
	powers := 5 * math.Sqrt(float64(thickness))
	damping := 1.5 * powers * l.Speed / math.Abs(length) * depth * depth
	// The shift keeps static fields from growing, and so does not quite vanish at the outer edge.
	shift := math.Pi * l.Frequency * (1 - 0.9*depth)
	decay = math.Exp(-(damping + shift) * l.Dt)
	return decay, damping / (damping + shift) * (decay - 1)
}

// CPML is the profiles and the memory fields of convolutional perfectly matched layers.
// The manual's page docs/guides/absorbing.md has the equations that use them.
type CPML[T stencil.Real] struct {
	faces    []absorber[T]
	profiles []*stencil.Profile[T]
	memories []*stencil.Field[T]
}

// absorber is one face's layer. The two faces of an axis share their arrays.
type absorber[T stencil.Real] struct {
	axis          int
	layer, fringe stencil.Box
	decay, gain   [2]*stencil.Profile[T] // on the points, and staggered
	psi, zeta     *stencil.Field[T]
}

// NewCPML makes layers on a grid. Each axis that has one gets two memory fields, which are whole fields.
func NewCPML[T stencil.Real](grid *stencil.Grid, layers Layers) (*CPML[T], error) {
	g := (*mesh.Grid)(grid)
	if err := g.Usable(); err != nil {
		return nil, wrap("NewCPML", err)
	}
	g.Expect("layers", layers)
	if err := mpi.Agree(g.Comm(), layers.check(g.Geometry())); err != nil {
		return nil, wrap("NewCPML", err)
	}
	c := &CPML[T]{}
	for axis, points := range layers.Points {
		if points == [2]int{} {
			continue
		}
		if err := c.addAxis(grid, layers, axis); err != nil {
			return nil, wrap("NewCPML", errors.Join(err, c.Close()))
		}
	}
	return c, nil
}

func (c *CPML[T]) addAxis(grid *stencil.Grid, layers Layers, axis int) (err error) {
	n, points := grid.Shape()[axis], layers.Points[axis]
	face := absorber[T]{axis: axis}
	for stagger := range 2 {
		if face.decay[stagger], face.gain[stagger], err = c.addProfiles(grid, layers, axis, stagger); err != nil {
			return err
		}
	}
	if face.psi, err = c.addMemory(grid, axis, layers.Staggered); err != nil {
		return err
	}
	if face.zeta, err = c.addMemory(grid, axis, false); err != nil {
		return err
	}
	slab := func(lo, hi int) stencil.Box {
		box := grid.Bounds()
		box.Lo[axis], box.Hi[axis] = lo, hi
		return box
	}
	if points[0] > 0 {
		face.layer, face.fringe = slab(0, points[0]), slab(0, points[0]+fringePoints)
		c.faces = append(c.faces, face)
	}
	if inner := n - points[1]; points[1] > 0 { // the staggered value before that point is in the layer too
		face.layer, face.fringe = slab(inner-1, n), slab(inner-fringePoints, n)
		c.faces = append(c.faces, face)
	}
	return nil
}

func placement(axis int, staggered bool) stencil.FieldOption {
	if staggered {
		return stencil.Staggered(axis)
	}
	return stencil.Staggered()
}

// addProfiles returns the decay and the gain.
func (c *CPML[T]) addProfiles(grid *stencil.Grid, l Layers, axis, stagger int) (_, _ *stencil.Profile[T], _ error) {
	g := (*mesh.Grid)(grid)
	line, n := g.Geometry().Lines[geom.Axes(g.Geometry().Axes)[axis]], grid.Shape()[axis]
	var pair [2]*stencil.Profile[T]
	for which := range pair {
		p, err := stencil.NewProfile[T](grid, axis, placement(axis, stagger == 1))
		if err != nil {
			return nil, nil, err
		}
		pair[which], c.profiles = p, append(c.profiles, p)
		err = p.Fill(func(i int) T {
			decay, gain := l.coefficients(line, n, l.Points[axis], 2*i+stagger)
			return T([2]float64{decay, gain}[which])
		})
		if err = mpi.Agree(g.Comm(), err); err != nil {
			return nil, nil, err
		}
	}
	return pair[0], pair[1], nil
}

func (c *CPML[T]) addMemory(grid *stencil.Grid, axis int, staggered bool) (*stencil.Field[T], error) {
	f, err := stencil.NewField[T](grid, stencil.Edges(axis, stencil.Zero, stencil.Zero), placement(axis, staggered))
	if err == nil {
		c.memories = append(c.memories, f)
	}
	return f, err
}

// Names returns new names, to which the caller adds its own. Each is a slice with an entry for each layer.
//
//	normal               the number of the axis across the layer
//	layer                its box
//	fringe               that box, with the points inside whose differences reach it
//	decay, gain          profiles for memory = decay*memory + gain*derivative
//	halfDecay, halfGain  the same, staggered along the normal
//	psi                  the memory of the first derivative; with Staggered, it is staggered along the normal
//	zeta                 the memory of the second derivative, or of the flux's derivative
func (c *CPML[T]) Names() Names {
	if c == nil {
		return Names{}
	}
	each := func(entry func(absorber[T]) any) []any {
		entries := make([]any, len(c.faces))
		for i, face := range c.faces {
			entries[i] = entry(face)
		}
		return entries
	}
	return Names{
		"normal":    each(func(a absorber[T]) any { return a.axis }),
		"layer":     each(func(a absorber[T]) any { return a.layer }),
		"fringe":    each(func(a absorber[T]) any { return a.fringe }),
		"decay":     each(func(a absorber[T]) any { return a.decay[0] }),
		"gain":      each(func(a absorber[T]) any { return a.gain[0] }),
		"halfDecay": each(func(a absorber[T]) any { return a.decay[1] }),
		"halfGain":  each(func(a absorber[T]) any { return a.gain[1] }),
		"psi":       each(func(a absorber[T]) any { return a.psi }),
		"zeta":      each(func(a absorber[T]) any { return a.zeta }),
	}
}

// Memories returns the memory fields. They are part of a run's state: set them to zero before the next shot,
// and save them in a checkpoint.
func (c *CPML[T]) Memories() []*stencil.Field[T] {
	if c == nil {
		return nil
	}
	return slices.Clone(c.memories)
}

// Close frees the profiles and the memory fields.
func (c *CPML[T]) Close() (err error) {
	if c == nil {
		return wrap("CPML.Close", errors.New("the layers are nil"))
	}
	for _, p := range c.profiles {
		err = errors.Join(err, p.Close())
	}
	for _, f := range c.memories {
		err = errors.Join(err, f.Close())
	}
	return wrap("CPML.Close", err)
}
