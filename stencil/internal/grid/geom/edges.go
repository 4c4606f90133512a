package geom

// Kind is the sort of an edge.
type Kind int

// The kinds. An exchange gives the ghosts of the last three plain images, which equations then correct.
const (
	Unstated Kind = iota // zero, unless equations find the array to be a coefficient
	Zero
	Mirror
	AntiMirror
	Clamp
	Outflow
	Dirichlet
	Robin // A*u + B*du/dn = Value, of which Neumann's condition is a case
)

// Edge is what lies beyond an end of an axis that is not periodic.
type Edge struct {
	Kind
	Half        bool   // the wall stands half a cell beyond the grid's end point
	Insulates   bool   // a Mirror stands for du/dn = 0, and is no plane of symmetry for the coefficients
	A, B, Value string // formulas
}

// Edges holds the low and the high edge of each axis.
type Edges [3][2]Edge

// Fallback is what stands in for a coefficient's unstated edges. Its zero value is an unknown's, which is zero there.
type Fallback [3][2]struct {
	Kind // Clamp or Mirror
	Half bool
}

// Clamping returns the fallback that clamps every edge. Each is half a cell out, which leaves a staggered array's last value its own.
func Clamping() (f Fallback) {
	for n := range 6 {
		f[n/2][n%2].Kind, f[n/2][n%2].Half = Clamp, true
	}
	return f
}

// With returns a copy of the patch whose unstated edges are those of a fallback.
func (p *Patch) With(f Fallback) *Patch {
	q := *p
	for _, w := range p.Walls() {
		if other := f[w.Axis][w.Side]; w.Kind == Unstated && !p.Periodic[w.Axis] {
			q.Edges[w.Axis][w.Side] = Edge{Kind: other.Kind, Half: other.Half}
		}
	}
	return &q
}

// Sign returns the factor between a ghost in memory and the value that it copies.
func (e Edge) Sign() float64 {
	switch {
	case e.Kind <= Zero:
		return 0
	case e.Kind == AntiMirror, e.Kind == Dirichlet && e.Value == "0":
		return -1
	}
	return 1
}

// Computed reports whether a ghost is other than what an exchange leaves in memory.
func (e Edge) Computed() bool { return e.Kind >= Outflow && e.Sign() > 0 }

// GivesSlope reports whether the edge is a condition on the slope of an array.
func (e Edge) GivesSlope() bool { return e.Insulates || e.Kind == Robin && e.B != "0" }

// Level reports whether that slope is 0.
func (e Edge) Level() bool { return e.Insulates || e.A == "0" && e.Value == "0" }

// Wall is an edge in its place, for one array.
type Wall struct {
	Edge
	Face
	Place int // in half cells from the grid's first point
	Last  int // the outermost index that is not an image of another
	Pivot int // an index and its image add up to it
}

// Wall returns one of the patch's. A periodic axis has unstated ones.
func (p *Patch) Wall(axis, side int) Wall {
	w := Wall{Edge: p.Edges[axis][side], Face: Face{axis, side}, Last: side * (p.Shape[axis] - 1)}
	w.Place = 2 * w.Last
	if w.Half {
		w.Place += w.Outward()
	} else if w.Kind > Zero {
		w.Last -= side * p.Stagger[axis]
	}
	w.Pivot = w.Place - p.Stagger[axis]
	if w.Kind == Clamp || w.Kind == Outflow {
		w.Pivot = 2 * w.Last
	}
	return w
}

// Walls returns all six, the slowest axis first.
func (p *Patch) Walls() (all [6]Wall) {
	for n := range all {
		all[n] = p.Wall(n/2, n%2)
	}
	return all
}

// Outward returns the step along the face's axis that leaves the grid.
func (f Face) Outward() int { return 2*f.Side - 1 }

// Image returns the index that a ghost copies.
func (w Wall) Image(ghost int) int {
	if w.Kind == Clamp {
		return w.Last
	}
	return w.Pivot - ghost
}

// Pinned returns the index that a Dirichlet wall stands on, if there is one. It is a ghost's if it is -1.
func (w Wall) Pinned() (index int, is bool) {
	return w.Pivot / 2, w.Kind == Dirichlet && w.Pivot%2 == 0
}

// Source returns the index that a coefficient's index copies along an axis, and the factor, which is 0 if there is none.
func (p *Patch) Source(axis, index int) (from int, sign float64) {
	for sign = 1; sign != 0; {
		w := p.Wall(axis, 0)
		if index >= w.Last {
			w = p.Wall(axis, 1)
		}
		if (index-w.Last)*w.Outward() <= 0 {
			break
		}
		if w.Kind == Unstated {
			w.Kind = Clamp
		}
		if w.Image(index) == index {
			return index, 0
		}
		index, sign = w.Image(index), sign*w.Sign()
	}
	return index, sign
}

// Inner returns the indices that are no images. That leaves out a staggered array's last ones beyond a wall.
func (p *Patch) Inner() (b Box) {
	for axis := range b.Hi {
		b.Hi[axis] = p.Wall(axis, 1).Last + 1
	}
	return b
}

// Free returns the indices whose values an equation decides: those that are neither images nor pinned.
func (p *Patch) Free() Box {
	b := p.Inner()
	for _, w := range p.Walls() {
		switch index, pinned := w.Pinned(); {
		case pinned && w.Side == 0:
			b.Lo[w.Axis] = index + 1
		case pinned:
			b.Hi[w.Axis] = index
		}
	}
	return b
}

// HasImages reports whether some of the array's own indices lie beyond a wall.
func (p *Patch) HasImages() bool { return p.Inner().Hi != p.Shape }
