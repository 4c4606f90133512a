package spline

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/kernel/symbolic"
)

// chart evaluates and inverts a patch's mapping at single points. Its logical points are fractions of the box.
type chart struct {
	*reading
	nodes []*symbolic.Node // the position, and then the Jacobian by rows

	lattice []point // with the faces
	images  []image // of those
	lo, hi  point   // of the images
}

// image is the mapping at a point.
type image struct {
	at       point
	tangents [3]point // the derivative by the fraction of each axis; a unit vector for one that is not there
}

func (p point) minus(o point) point { return point{p[0] - o[0], p[1] - o[1], p[2] - o[2]} }

func (p point) dot(o point) float64 { return p[0]*o[0] + p[1]*o[1] + p[2]*o[2] }

func (p point) cross(o point) point {
	return point{p[1]*o[2] - p[2]*o[1], p[2]*o[0] - p[0]*o[2], p[0]*o[1] - p[1]*o[0]}
}

func (p point) length() float64 { return math.Hypot(math.Hypot(p[0], p[1]), p[2]) }

func (p point) times(x float64) point { return point{x * p[0], x * p[1], x * p[2]} }

// across returns the gradient of an axis's fraction, times the Jacobian's determinant.
func (m image) across(axis int) point { return m.tangents[(axis+1)%3].cross(m.tangents[(axis+2)%3]) }

func (m image) det() float64 { return m.tangents[0].dot(m.across(0)) }

// latticeSteps is the intervals of a chart's lattice along an axis, by the number of axes.
var latticeSteps = [4]int{1: 32, 2: 32, 3: 12}

// newChart is collective.
func newChart(d *Domain) (*chart, error) {
	r := newReading(d, integrals, d.mapping)
	c := &chart{reading: r, nodes: slices.Concat(r.here.position.Nodes, r.here.jacobian.Nodes)}
	if err := r.settle(c.nodes, "a chart"); err != nil {
		return nil, err
	}
	line := floats.Span(make([]float64, latticeSteps[d.axes()]+1), 0, 1)
	c.lattice = lattice(slices.Repeat([][]float64{line}, d.axes())).points()
	var err error
	if c.images, err = c.everywhere(c.lattice); err != nil {
		return nil, err
	}
	c.lo, c.hi = c.images[0].at, c.images[0].at
	for _, m := range c.images {
		for axis, x := range m.at {
			c.lo[axis], c.hi[axis] = min(c.lo[axis], x), max(c.hi[axis], x)
		}
	}
	if size := c.size(); !(size > 0) || math.IsInf(size, 0) {
		return nil, badf("the mapping %q is not finite on all of its box", d.mapping)
	}
	return c, nil
}

// size is about the diameter of the patch.
func (c *chart) size() float64 { return c.hi.minus(c.lo).length() }

// tolerance is the distance within which two physical points are one.
func (c *chart) tolerance() float64 {
	return 1e-10*c.size() + noiseUnit*max(c.lo.length(), c.hi.length())
}

// logical returns the coordinates of some fractions.
func (c *chart) logical(fractions point) (p point) {
	for axis, b := range c.domain.bases {
		lo, hi := b.ends()
		p[axis] = min(max((1-fractions[axis])*lo+fractions[axis]*hi, lo), hi)
	}
	return p
}

func (c *chart) imageOf(values []float64) image {
	n := c.domain.axes()
	m := image{tangents: [3]point{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}}
	copy(m.at[:], values[:n])
	for axis, b := range c.domain.bases {
		for row := range n {
			m.tangents[axis][row] = values[n+row*n+axis] * b.length()
		}
	}
	return m
}

// everywhere returns the images of points that all ranks give.
func (c *chart) everywhere(fractions []point) ([]image, error) {
	points := make([]point, len(fractions))
	for i, f := range fractions {
		points[i] = c.logical(f)
	}
	values, err := c.valuesAt(c.nodes, points)
	images := make([]image, len(values))
	for i, at := range values {
		images[i] = c.imageOf(at)
	}
	return images, err
}

// locally returns the images of the rank's own points. It is collective.
func (c *chart) locally(fractions []point) ([]image, error) {
	var coordinates []float64
	for _, f := range fractions {
		p := c.logical(f)
		coordinates = append(coordinates, p[:c.domain.axes()]...)
	}
	values, err := c.at(c.nodes, coordinates)
	var images []image
	for at := range slices.Chunk(values, len(c.nodes)) {
		images = append(images, c.imageOf(at))
	}
	return images, err
}

// orientation returns the sign of the Jacobian's determinant, which has one inside the box.
func (c *chart) orientation() float64 {
	sum := 0.0
	for _, m := range c.images {
		if det := m.det(); !math.IsNaN(det) {
			sum += det
		}
	}
	return math.Copysign(1, sum)
}

// normal returns the outward unit vector at an image of a face's point.
func (c *chart) normal(f face, m image) point {
	across := m.across(f.axis)
	return across.times(c.orientation() * float64(2*f.side-1) / across.length())
}

// length returns the mean physical one of the lines along an axis.
func (c *chart) length(axis int) float64 {
	steps, sum, lines := latticeSteps[c.domain.axes()], 0.0, 0.0
	stride := int(math.Pow(float64(steps+1), float64(c.domain.axes()-1-axis)))
	for i, fractions := range c.lattice {
		if fractions[axis] == 0 {
			lines++
		} else {
			sum += c.images[i].at.minus(c.images[i-stride].at).length()
		}
	}
	return sum / lines
}

// near reports whether a physical point may be in the patch.
func (c *chart) near(p point) bool {
	margin := c.size() / 8 // for a curved face between the lattice's points
	for axis, x := range p {
		if x < c.lo[axis]-margin || x > c.hi[axis]+margin {
			return false
		}
	}
	return true
}

// seed returns a start for the search of a physical point: the nearest of the lattice's inner points, of those that are
// far in the box from all earlier starts. There may be none.
func (c *chart) seed(target point, earlier []point) (start point, found bool) {
	least, axes := math.Inf(1), c.domain.axes()
	for i, fractions := range c.lattice {
		apart := c.images[i].at.minus(target)
		if square := apart.dot(apart); square < least {
			onFace := slices.ContainsFunc(fractions[:axes], func(x float64) bool { return x == 0 || x == 1 })
			tried := slices.ContainsFunc(earlier, func(p point) bool { return p.minus(fractions).length() < 0.3 })
			if !onFace && !tried {
				start, least, found = fractions, square, true
			}
		}
	}
	return start, found
}

// search is that for the fractions which a mapping takes to a physical point.
type search struct {
	target, at point
	miss       float64 // the distance of the image of at from the target
	starts     []point
}

// restart moves the search to a new start, and reports whether there is one.
func (s *search) restart(c *chart) bool {
	start, found := c.seed(s.target, s.starts)
	if found {
		s.at, s.miss, s.starts = start, math.Inf(1), append(s.starts, start)
	}
	return found
}

// locate returns the fractions of the rank's own physical points, for those that are found in the patch.
// Further starts are for a patch that comes near to itself. The call is collective.
func (c *chart) locate(targets []point) (fractions []point, found []bool, err error) {
	const attempts = 3
	searches := make([]search, len(targets))
	fractions, found = make([]point, len(targets)), make([]bool, len(targets))
	for range attempts {
		var running []*search
		for i, target := range targets {
			searches[i].target = target
			if !found[i] && c.near(target) && searches[i].restart(c) {
				running = append(running, &searches[i])
			}
		}
		if err := c.iterate(running); err != nil {
			return nil, nil, err
		}
		for i, s := range searches {
			fractions[i], found[i] = s.at, s.starts != nil && s.miss <= c.tolerance()
		}
	}
	return fractions, found, nil
}

// checkOneToOne refuses a patch that covers itself, as one does that goes twice around. It looks for a few of the
// patch's own points elsewhere in the box. It is collective.
func (c *chart) checkOneToOne() error {
	const attempts, apart = 2, 1e-3
	axes := c.domain.axes()
	own := lattice(slices.Repeat([][]float64{{0.1090170, 0.5, 0.8909830}}, axes)).points()
	images, err := c.everywhere(own)
	if err != nil {
		return err
	}
	if c.domain.home().Comm().Rank() > 0 {
		own = nil
	}
	var searches []search
	blurs := func(tangent point) bool { return apart*tangent.length() < 10*c.tolerance() } // as a steep grading does
	for i, at := range own {
		if !slices.ContainsFunc(images[i].tangents[:axes], blurs) {
			searches = append(searches, search{target: images[i].at, starts: []point{at}})
		}
	}
	for attempt := 0; attempt < attempts && err == nil; attempt++ {
		var running []*search
		for i := range searches {
			if searches[i].restart(c) {
				running = append(running, &searches[i])
			}
		}
		if err := c.iterate(running); err != nil {
			return err
		}
		for _, s := range running {
			if s.miss <= c.tolerance() && s.at.minus(s.starts[0]).length() > apart {
				first, second := c.logical(s.starts[0]), c.logical(s.at)
				err = fmt.Errorf("the patch overlaps itself: its mapping takes both %.4g and %.4g to %.4g",
					first[:axes], second[:axes], s.target[:axes])
			}
		}
		err = mesh.Agree(c.domain.home().Comm(), err)
	}
	return err
}

// iterate runs Newton's method on some searches until they stand still. It is collective.
func (c *chart) iterate(running []*search) error {
	const mostSteps = 40
	for step := range mostSteps {
		left := []int{len(running)}
		if err := mpi.Allreduce(c.domain.home().Comm(), left, left, mpi.Max); err != nil || left[0] == 0 {
			return err
		}
		points := make([]point, len(running))
		for i, s := range running {
			points[i] = s.at
		}
		images, err := c.locally(points)
		if err != nil {
			return err
		}
		var still []*search
		for i, s := range running {
			before := s.miss
			s.miss = images[i].at.minus(s.target).length()
			settled := s.miss <= c.tolerance() && s.miss >= before/2 || math.Abs(s.miss-before) <= 1e-6*s.miss
			next := c.step(s, images[i])
			if !settled && next != s.at && step+1 < mostSteps {
				s.at = next
				still = append(still, s)
			}
		}
		running = still
	}
	return nil
}

// step returns a search's next point. It never quite reaches a face, where the Jacobian may be singular.
func (c *chart) step(s *search, m image) point {
	const longest, shortfall = 0.125, 1e-3
	next, miss := s.at, s.target.minus(m.at)
	for axis, b := range c.domain.bases {
		move := m.across(axis).dot(miss) / m.det()
		if math.IsNaN(move) {
			return s.at
		}
		x := s.at[axis] + min(max(move, -longest), longest)
		if b.Periodic() {
			next[axis] = x - math.Floor(x)
		} else {
			next[axis] = min(max(x, shortfall*s.at[axis]), 1-shortfall*(1-s.at[axis]))
		}
	}
	return next
}
