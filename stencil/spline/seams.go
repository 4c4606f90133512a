package spline

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// side is a face of a patch.
type side struct {
	patch int
	face
}

func (s side) String() string { return fmt.Sprintf("face %v of patch %d", s.set(), s.patch) }

// seam is an interface. Each axis of the first side's patch goes along one of the second's, perhaps the other way.
type seam struct {
	sides [2]side
	along [3]int
	flips [3]bool
}

// Fractions along a face's axes at which it is looked at. Each list reads the same from the other end.
var (
	// The inner ones are irrational, so that no wave of a parametrisation has its zeros on all.
	compared = mirrored(0, 1e-4, 0.0314159, 0.1090170, 0.1732051, 0.2360680, 0.3183099, 0.4142136)
	// Beside these, the outside of a face lies in no neighbour that meets it at an angle of over a few degrees.
	midway = mirrored(0.1090170, 0.3183099)
)

func mirrored(lower ...float64) []float64 {
	all := append(slices.Clone(lower), 0.5)
	for _, x := range slices.Backward(lower) {
		all = append(all, 1-x)
	}
	return all
}

// narrowest is the least width of a hole between patches, relative to the size of a face.
const narrowest = 1e-3

// sheet is the images of a lattice on a face.
type sheet struct {
	side
	*chart
	tangents []int // the face's axes
	count    int   // of points along each
	samples  []image
}

// newSheet is collective.
func (u *union) newSheet(on side, fractions []float64) (s sheet, err error) {
	s = sheet{side: on, chart: u.charts[on.patch], count: len(fractions)}
	lines := make(lattice, u.axes())
	for axis := range lines {
		lines[axis] = []float64{float64(on.side)}
		if axis != on.axis {
			lines[axis] = fractions
			s.tangents = append(s.tangents, axis)
		}
	}
	s.samples, err = s.everywhere(lines.points())
	return s, err
}

// place returns a sample's place along each axis of the patch.
func (s sheet) place(sample int) (place [3]int) {
	for _, axis := range slices.Backward(s.tangents) {
		place[axis], sample = sample%s.count, sample/s.count
	}
	return place
}

// sample inverts place.
func (s sheet) sample(place [3]int) image {
	i := 0
	for _, axis := range s.tangents {
		i = i*s.count + place[axis]
	}
	return s.samples[i]
}

func (s sheet) centre() image { return s.samples[len(s.samples)/2] }

// extent returns how far the face's points are from its centre. For a single point it is the patch's size.
func (s sheet) extent() (extent float64) {
	if len(s.tangents) == 0 {
		return s.size()
	}
	for _, m := range s.samples {
		extent = max(extent, m.at.minus(s.centre().at).length())
	}
	return extent
}

// orientations returns all the ways in which the face could lie on another.
func (s sheet) orientations(o sheet) (all []seam) {
	for swap := range max(1, len(s.tangents)) {
		for flips := range 1 << len(s.tangents) {
			way := seam{sides: [2]side{s.side, o.side}}
			way.along[s.axis] = o.axis
			for i, axis := range s.tangents {
				way.along[axis], way.flips[axis] = o.tangents[i^swap], flips>>i&1 == 1
			}
			all = append(all, way)
		}
	}
	return all
}

// distance returns the largest between the points of two faces that an orientation pairs.
func (s sheet) distance(o sheet, way seam) (largest float64) {
	for i, m := range s.samples {
		var there [3]int
		for _, axis := range s.tangents {
			there[way.along[axis]] = s.place(i)[axis]
			if way.flips[axis] {
				there[way.along[axis]] = s.count - 1 - s.place(i)[axis]
			}
		}
		largest = max(largest, m.at.minus(o.sample(there).at).length())
	}
	return largest
}

// match returns the orientation in which two faces have the same points, if there is one.
func (s sheet) match(o sheet) (seam, bool) {
	tolerance := max(s.tolerance(), o.tolerance())
	if s.centre().at.minus(o.centre().at).length() <= tolerance {
		for _, way := range s.orientations(o) {
			if s.distance(o, way) <= tolerance {
				return way, true
			}
		}
	}
	return seam{}, false
}

// connect finds the poles and the interfaces, and refuses patches that do not fit. It is collective.
func (u *union) connect() error {
	var sheets []sheet
	for patch, d := range u.patches {
		for f := range d.allFaces().each() {
			s, err := u.newSheet(side{patch, f}, compared)
			if err != nil {
				return err
			}
			if collapsed := s.collapsed(); collapsed == nil {
				sheets = append(sheets, s)
			} else if err := u.addPole(s, collapsed); err != nil {
				return fmt.Errorf("%v is collapsed, and %w", s.side, err)
			}
		}
	}
	for i, s := range sheets {
		for _, o := range sheets[i+1:] {
			if way, ok := s.match(o); ok {
				if err := u.addSeam(s, o, way); err != nil {
					return err
				}
			}
		}
	}
	outer := slices.DeleteFunc(sheets, func(s sheet) bool { return u.outer[s.patch]&s.set() == 0 })
	if err := u.checkOuter(outer); err != nil {
		return err
	}
	return u.checkConnected(outer)
}

func (u *union) addSeam(s, o sheet, way seam) error {
	if s.normal(s.face, s.centre()).dot(o.normal(o.face, o.centre())) > 0 {
		return fmt.Errorf("%v is %v too, and the patches overlap, as they lie on one side of it", s.side, o.side)
	}
	for _, axis := range s.tangents {
		other := way.along[axis]
		if err := s.domain.bases[axis].conforms(o.domain.bases[other], way.flips[axis]); err != nil {
			return fmt.Errorf("%v meets %v, but their axes %d and %d have %w: give both the same basis",
				s.side, o.side, axis, other, err)
		}
	}
	u.seams = append(u.seams, way)
	for _, on := range way.sides {
		u.outer[on.patch] &^= on.set()
		u.inner[on.patch] |= on.set()
	}
	return nil
}

// fraction returns that of the length at which a break lies.
func (b *Basis) fraction(i int) float64 { return (b.breaks[i] - b.breaks[0]) / b.length() }

// multiplicities returns that of each break.
func (b *Basis) multiplicities() []int {
	counts := make([]int, len(b.breaks))
	for _, i := range b.breakOf {
		if i >= 0 && i < len(counts) {
			counts[i]++
		}
	}
	return counts
}

// knotTolerance returns how far the fractions of two bases' breaks may differ, for those to be one.
func (b *Basis) knotTolerance(o *Basis) float64 {
	return 1e-12 + 4*max(b.rounding()/b.length(), o.rounding()/o.length())
}

// conforms reports how a basis differs from another, beyond its interval and its direction.
func (b *Basis) conforms(o *Basis, flipped bool) error {
	switch {
	case b.Periodic() != o.Periodic():
		return errors.New("a periodic and a clamped basis")
	case b.Degree() != o.Degree():
		return fmt.Errorf("the degrees %d and %d", b.Degree(), o.Degree())
	case b.cells() != o.cells():
		return fmt.Errorf("%d and %d cells", b.cells(), o.cells())
	}
	tolerance := b.knotTolerance(o)
	mine, theirs := b.multiplicities(), o.multiplicities()
	for i := range b.breaks {
		j, there := i, o.fraction(i)
		if flipped {
			j = o.cells() - i
			there = 1 - o.fraction(j)
		}
		if math.Abs(b.fraction(i)-there) > tolerance {
			return fmt.Errorf("other knots, at %.13g and %.13g of the way", b.fraction(i), there)
		} else if mine[i] != theirs[j] {
			return fmt.Errorf("other knots, of the multiplicities %d and %d", mine[i], theirs[j])
		}
	}
	return nil
}

// outpost is a physical point that no other patch may hold.
type outpost struct {
	at     point
	from   sheet
	beyond bool // it lies a little outside the face, and not on it
}

// outposts returns those of a face on the boundary. It is collective.
func (u *union) outposts(s sheet) (all []outpost, err error) {
	for i, m := range s.samples {
		place := s.place(i)
		onRim := func(axis int) bool { return place[axis] == 0 || place[axis] == s.count-1 }
		if !slices.ContainsFunc(s.tangents, onRim) {
			all = append(all, outpost{m.at, s, false})
		}
	}
	middle, err := u.newSheet(s.side, midway)
	for _, m := range middle.samples {
		inward := s.normal(s.face, m).times(-2 * narrowest * s.extent())
		if !math.IsNaN(inward.length()) {
			all = append(all, outpost{m.at.minus(inward), s, true})
		}
	}
	return all, err
}

// checkOuter refuses a face that has no partner, and yet touches another patch or comes very near. It is collective.
func (u *union) checkOuter(outer []sheet) error {
	var all []outpost
	for _, s := range outer {
		own, err := u.outposts(s)
		if err != nil {
			return err
		}
		all = append(all, own...)
	}
	for patch, c := range u.charts {
		// A patch holds its own faces, so only what lies beyond them tells that it nearly closes on itself.
		own := func(p outpost) bool { return p.from.patch == patch && !p.beyond }
		posts, rank, ranks := slices.DeleteFunc(slices.Clone(all), own), u.comm().Rank(), u.comm().Size()
		share := posts[len(posts)*rank/ranks : len(posts)*(rank+1)/ranks]
		targets := make([]point, len(share))
		for i, p := range share {
			targets[i] = p.at
		}
		fractions, found, err := c.locate(targets)
		if i := slices.Index(found, true); i >= 0 {
			err = u.misfit(share[i], patch, fractions[i])
		}
		if err := mesh.Agree(u.comm(), err); err != nil {
			return err
		}
	}
	return nil
}

// misfit describes an outpost that lies at some fractions of a patch.
func (u *union) misfit(p outpost, patch int, fractions point) error {
	nearest, least := side{patch: patch}, math.Inf(1)
	for f := range u.patches[patch].allFaces().each() {
		depth := math.Abs(fractions[f.axis] - float64(f.side))
		if u.outer[patch]&f.set() == 0 {
			depth += 1e-6 // at a corner, the face without a partner is the one that was meant
		}
		if depth < least {
			nearest.face, least = f, depth
		}
	}
	at := p.at[:u.axes()]
	switch {
	case p.beyond:
		return fmt.Errorf("%v and %v leave a narrow gap or overlap near %.4g: their mappings must agree to 1e-10",
			p.from.side, nearest, at)
	case least > 1e-8:
		return fmt.Errorf("the patches overlap: at %.4g, %v lies inside patch %d, beyond its face %v",
			at, p.from.side, patch, nearest.set())
	}
	return fmt.Errorf("%v touches %v at %.4g, but they share only a part, or have another parametrisation: "+
		"faces must meet whole, and point by point", p.from.side, nearest, at)
}

// checkConnected refuses patches that no chain of interfaces leads to.
func (u *union) checkConnected(outer []sheet) error {
	pieces := classes{}
	for _, s := range u.seams {
		pieces.unite(s.sides[0].patch, s.sides[1].patch, 1)
	}
	var nearest [2]side
	least := math.Inf(1)
	for _, s := range outer {
		for _, o := range outer {
			apart := s.centre().at.minus(o.centre().at).length()
			if pieces.root(s.patch) == 0 && pieces.root(o.patch) != 0 && apart < least {
				nearest, least = [2]side{s.side, o.side}, apart
			}
		}
	}
	for patch := range u.patches {
		if pieces.root(patch) == 0 {
			continue
		} else if math.IsInf(least, 1) {
			return fmt.Errorf("no interfaces lead from patch 0 to patch %d", patch)
		}
		return fmt.Errorf("no interfaces lead from patch 0 to patch %d: the middles of %v and %v are %.3g apart",
			nearest[1].patch, nearest[0], nearest[1], least)
	}
	return nil
}
