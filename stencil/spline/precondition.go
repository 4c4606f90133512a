package spline

import (
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/stencil/internal/kernel/symbolic"
	"github.com/halogo/halogo/stencil/internal/operator/sample"
	"github.com/halogo/halogo/stencil/linop"
	"github.com/halogo/halogo/stencil/solve"
)

// Preconditioner returns a symmetric, positive definite approximation to the inverse of what [Assemble] gives
// for the same form on one space. The iterations that it leaves hardly depend on cells or degree for mass matrices, for
// elliptic forms on H1, and for curl-curl and grad-div forms with a positive mass.
//
// It keeps each component's terms in which u and v have the same derivative along one axis, or none. Where their
// weights are near products of one function an axis, it inverts those directly. Otherwise, as for a weight that jumps
// along a curve, it is a multigrid cycle, which holds a matrix of its own. To a curl-curl or grad-div form it adds the
// preconditioner of the potentials, whose derivatives have only the energy of the mass.
//
// Where patches meet, a form with derivatives gets a multigrid cycle over all of them.
func Preconditioner(s *Space, form string, names Names, options ...Option) (*linop.Matrix[float64], error) {
	if s.joined() {
		m, err := joinedPreconditioner(s, form, names, options)
		return m, wrap("Preconditioner", err)
	}
	f, err := readBilinear(s, s, form, names, options)
	if err != nil {
		return nil, wrap("Preconditioner", err)
	}
	m, err := f.preconditioner()
	return m, wrap("Preconditioner", err)
}

func (f *form) preconditioner() (*matrix, error) {
	potentials, err := f.needsPotentials()
	if err != nil {
		return nil, err
	}
	m, err := f.byComponent(potentials)
	if err != nil || !potentials {
		return m, err
	}
	return f.withPotentials(m)
}

// byComponent returns the part of the preconditioner that keeps the components apart.
func (f *form) byComponent(potentials bool) (*matrix, error) {
	p := f.newProbes()
	return f.test.blockDiagonal(func(i int) (*matrix, error) {
		a, err := p.approximate(i, potentials && f.test.harmonic(i))
		if err != nil {
			return nil, err
		}
		return a.preconditioner()
	})
}

// approximation is one component's form, on its way to a sum of Kronecker products.
type approximation struct {
	*probes
	*component
	index     int
	orders    []int // of the highest derivative along each axis
	mass      profile
	stiffness []fit // by axis
	massFit   fit   // if there is no derivative
	onFaces   map[face]profile

	// The component's constants may have next to no energy, and nothing else treats them. A floor under the mass would
	// hide that, and a scaling would give the inverse's large gain to other functions.
	harmonic bool

	scales   bool                    // by the diagonals of the next two
	taken    []region                // the form's terms that it stands for
	products [][]*linop.CSR[float64] // its own, with a factor for each axis
}

// approximate takes the terms in which u and v have the same derivative: none, or the highest along one axis.
func (p *probes) approximate(i int, harmonic bool) (*approximation, error) {
	axes := len(p.rules)
	a := &approximation{probes: p, component: p.test.components[i], index: i, orders: make([]int, axes),
		onFaces: map[face]profile{}, harmonic: harmonic}
	leaf := symbolic.Leaf{Index: i}
	a.taken = []region{{face: volume, terms: slices.Repeat([]term{{p.Const(0), leaf, leaf}}, 1+axes)}}
	for _, in := range p.regions {
		for _, t := range in.block(i, i) {
			o, order := t.test.Order, order(t.test)
			positive := term{p.Call("max", t.weight, p.Const(0)), t.test, t.trial}
			switch axis := slices.Index(o[:], order); {
			case o != t.trial.Order:
			case order == 0 && in.face != volume:
				a.taken = append(a.taken, region{face: in.face, terms: []term{positive}})
			case order == 0:
				a.taken[0].terms[0] = positive
			case in.face == volume && axis >= 0 && order > a.orders[axis]:
				a.taken[0].terms[1+axis], a.orders[axis] = t, order
			}
		}
	}
	profiles, err := p.profiles(weightsOf(a.taken))
	if err != nil {
		return nil, err
	}
	for n, in := range a.taken[1:] {
		a.onFaces[in.face] = profiles[1+axes+n]
	}
	a.mass = profiles[0]
	return a, a.fitLeading(profiles[:1+axes])
}

// fitLeading takes the weights of the mass and of each axis. It fits those of the derivatives, or else that of the
// mass, and decides on the scaling.
func (a *approximation) fitLeading(weights []profile) error {
	var leading []int
	for axis, order := range a.orders {
		if order > 0 {
			leading = append(leading, 1+axis)
		}
	}
	if leading == nil {
		leading = []int{0}
	}
	fits := make([]fit, len(weights))
	misfit := make(profile, len(a.all)) // the logarithm of what the products leave, in the mean
	for _, i := range leading {
		var residues profile
		if fits[i], residues = a.fit(weights[i]); !elem.Finite(fits[i].level) {
			return a.notPositive()
		}
		for k, left := range residues {
			misfit[k] += (left - fits[i].level) / float64(len(leading))
		}
	}
	a.massFit, a.stiffness = fits[0], fits[1:]
	a.scales = !a.harmonic && a.worthScaling(misfit, slices.Max(a.orders))
	if a.scales { // which will put the misfit back
		factors := exponentials(0, misfit)
		floats.Div(a.mass, factors)
		for _, w := range a.onFaces {
			floats.Div(w, factors)
		}
	}
	return nil
}

func (f *form) notPositive() error {
	return badf("%q is not positive: a term with the same derivative of u and v has a weight that is not", f.text)
}

// exponentials returns those of a level plus each of a shape's values.
func exponentials(level float64, shape []float64) (values []float64) {
	for _, x := range shape {
		values = append(values, math.Exp(level+x))
	}
	return values
}

// gram returns the matrix along an axis for a weight at each of its Gauss points.
func (a *approximation) gram(axis, order int, weights []float64) entries {
	r := a.rules[axis]
	r.weights = floats.MulTo(make([]float64, len(weights)), r.weights, weights)
	return a.bases[axis].gram(r, order)
}

// separate sets the products, which is cheap, and returns what inverts their sum.
func (a *approximation) separate() (invert func() (*matrix, error)) {
	if slices.Max(a.orders) > 0 {
		sum := a.separable()
		return func() (*matrix, error) { return a.inverseOfSum(sum) }
	}
	var masses []*linop.CSR[float64]
	for axis, shape := range a.massFit.shape {
		weights := exponentials(a.massFit.level/float64(len(a.orders)), shape)
		masses = append(masses, a.decoupled(axis, a.gram(axis, 0, weights)))
	}
	a.products = append(a.products, masses)
	return func() (*matrix, error) { return solve.NewKronecker(a.grid, masses...) }
}

// massShapes returns those of the masses. The one along an axis stands in the other axes' terms, and takes the mean of their shapes.
func (a *approximation) massShapes() (shapes [][]float64) {
	for axis, r := range a.rules {
		shape, others := make([]float64, len(r.points)), 0.0
		for other, f := range a.stiffness {
			if other != axis && a.orders[other] > 0 {
				floats.Add(shape, f.shape[axis])
				others++
			}
		}
		floats.Scale(1/max(others, 1), shape)
		shapes = append(shapes, shape)
	}
	return shapes
}

// shares returns the means of a weight, once the other axes' masses are divided out. It ignores what is not positive.
func (a *approximation) shares(w profile, shapes [][]float64) [][]float64 {
	return a.means(w, func(x float64, where probe) float64 {
		for axis, shape := range shapes {
			if axis != where.along {
				x /= math.Exp(shape[where.at[axis]])
			}
		}
		if x > 0 && elem.Finite(x) {
			return x
		}
		return 0
	})
}

// reaction returns the axis whose stiffness takes the term without derivatives, and its weight there: the one along which it differs most from the mass.
func (a *approximation) reaction(shapes [][]float64) (along int, weights []float64) {
	widest, floor, scale := -1.0, a.floor(), a.scale()
	for axis, line := range a.shares(a.mass, shapes) {
		ratios := make([]float64, len(line))
		for k, mass := range exponentials(0, shapes[axis]) {
			line[k] = max(line[k], floor*mass)
			ratios[k] = line[k]/mass + scale
		}
		if spread := slices.Max(ratios) / slices.Min(ratios); spread > widest {
			along, weights, widest = axis, line, spread
		}
	}
	return along, weights
}

// separable returns the sum for a form with derivatives, and sets the products.
func (a *approximation) separable() (sum solve.Separable[float64]) {
	shapes := a.massShapes()
	along, reaction := a.reaction(shapes)
	for axis, order := range a.orders {
		var stiffness entries
		if f := a.stiffness[axis]; order > 0 {
			stiffness = a.gram(axis, order, exponentials(f.level, f.shape[axis]))
		}
		if axis == along {
			stiffness = append(stiffness, a.gram(axis, 0, reaction)...)
		}
		for side := range 2 {
			if w, b := a.onFaces[face{axis, side}], a.bases[axis]; w != nil { // the nearest Gauss point stands for the face
				shares := a.shares(w, shapes)[axis]
				end := pointRule(sample.Point{At: b.breaks[side*b.cells()]})
				end.weights[0] = shares[side*(len(shares)-1)]
				stiffness = append(stiffness, b.gram(end, 0)...)
			}
		}
		sum.Stiffness = append(sum.Stiffness, a.decoupled(axis, stiffness))
		if len(a.orders) > 1 {
			sum.Mass = append(sum.Mass, a.decoupled(axis, a.gram(axis, 0, exponentials(0, shapes[axis]))))
		}
	}
	if len(a.orders) == 1 {
		a.products = append(a.products, sum.Stiffness)
		return sum
	}
	for axis, k := range sum.Stiffness {
		a.products = append(a.products, slices.Replace(slices.Clone(sum.Mass), axis, axis+1, k))
	}
	return sum
}

func (a *approximation) inverseOfSum(sum solve.Separable[float64]) (*matrix, error) {
	if len(a.orders) == 1 {
		return solve.NewKronecker(a.grid, sum.Stiffness...)
	}
	m, err := solve.NewFastDiagonalization(a.grid, sum)
	if err == nil || errors.Is(err, cuda.ErrOutOfMemory) {
		return m, err
	}
	// On very unequal cells, the least eigenvalues drown in the rounding of the largest. A shift lifts them out.
	for axis, b := range a.bases {
		sum.Shift += 1e-12 * math.Pow(float64(b.Degree()+1), 2) * largestRatio(sum.Stiffness[axis], sum.Mass[axis])
	}
	return solve.NewFastDiagonalization(a.grid, sum)
}

// largestRatio returns that of two matrices' diagonal entries.
func largestRatio(k, m *linop.CSR[float64]) (largest float64) {
	for i := range m.Rows {
		largest = max(largest, diagonalEntry(k, i)/diagonalEntry(m, i))
	}
	return largest
}

// scale is about the least eigenvalue of the terms with derivatives that is not zero.
func (a *approximation) scale() float64 {
	least := math.Inf(1)
	for axis, order := range a.orders {
		if order > 0 {
			least = min(least, math.Exp(a.stiffness[axis].level)*math.Pow(math.Pi/a.bases[axis].length(), float64(2*order)))
		}
	}
	return least
}

// floor is the least mass, which keeps the approximation regular where no condition does. The true form may owe that to a face, or lack it.
func (a *approximation) floor() float64 {
	if a.harmonic {
		return 0
	}
	for axis, order := range a.orders {
		if order > 0 && a.fixed[axis][0]+a.fixed[axis][1] >= order {
			return 0
		}
	}
	return a.scale() / 16
}
