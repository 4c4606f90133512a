package spline

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/kernel/symbolic"
	"github.com/halogo/halogo/stencil/internal/operator/op"
	"github.com/halogo/halogo/stencil/internal/operator/twolevel"
	"github.com/halogo/halogo/stencil/linop"
)

// The limits on the coefficients of the coarsest level, whose inverse is dense.
const (
	fewEnough = 300 // to coarsen no further
	mostDense = 800 // beyond which it is only smoothed
)

// level is one of a multigrid cycle over the patches of a joined domain. Its matrix has no projectors: the
// smoother and the coarsest inverse end in one, so every correction is a function of the space.
type level struct {
	patchwork
	potentials *patchwork // if the form needs those
}

// cycle returns a V-cycle for forms that are symmetric and not negative.
func (w patchwork) cycle() (*matrix, error) {
	finest := level{patchwork: w}
	needs, err := w.needsPotentials()
	if err != nil {
		return nil, err
	}
	if needs {
		potentials, err := w.potentials()
		if err != nil {
			return nil, err
		}
		finest.potentials = &potentials
	}
	u := w.test.domain.union
	if len(u.poles) == 0 {
		return finest.cycle(u.newCoarsening())
	}
	// The cells around a pole are too thin for the smoother on every level, and a patch's own preconditioner is not.
	var p parts
	return p.giveTo(linop.Sum[float64](p.add(finest.cycle(u.newCoarsening())), p.add(w.withinPatches())))
}

// withinPatches returns the preconditioner of the functions whose trace is zero on all interfaces.
func (w patchwork) withinPatches() (*matrix, error) {
	u := w.test.domain.union
	within, err := w.test.domain.spaceOf(func(i int) (*Space, error) {
		s := &Space{domain: u.patches[i], kind: w.test.kind}
		for _, c := range w.test.parts[i].components {
			own := *c
			for f := range u.inner[i].each() {
				if !c.bases[f.axis].core.Unit {
					own.fixed[f.axis][f.side] = 1
				}
			}
			s.components = append(s.components, &own)
		}
		return s, nil
	})
	if err != nil {
		return nil, err
	}
	return w.on(within, func(*form) {}).fromPatches()
}

func (s *Space) count() int { return op.Number(mesh.Cast[mesh.Grid](s.Grids())).Len() }

// cycle takes a coarsening that stands at the level's bases.
func (l level) cycle(c *coarsening) (m *matrix, err error) {
	coarsens := l.test.count() > fewEnough
	if coarsens {
		if coarsens, err = c.next(); err != nil {
			return nil, err
		}
	}
	broken, err := l.test.byPatch(func(i int) (*matrix, error) { return l.forms[i].assemble() })
	if err != nil {
		return nil, err
	}
	var p parts
	a := p.add(l.coupled(broken))
	if p.err != nil {
		return p.giveTo(nil, nil)
	}
	if !coarsens && l.test.count() <= mostDense {
		return p.giveTo(l.inverse(a))
	}
	factor := p.add(l.factor())
	transpose := p.add(linop.Transpose[float64](factor))
	smoother := p.add(linop.Product[float64](factor, transpose))
	coarse, steps := smoother, l.smoothingSteps()
	if coarsens && p.err == nil {
		coarse = p.add(l.correction(c))
	} else { // as many steps as there are coefficients across the domain reach its smoothest functions
		steps = int(math.Pow(float64(l.test.count()), 1/float64(c.axes())))
	}
	if p.err != nil {
		return p.giveTo(nil, nil)
	}
	bound, err := spectralBound(transpose, a, factor)
	if err != nil {
		return p.giveTo(nil, err)
	}
	cycle, err := twolevel.New(twolevel.Cycle{
		Matrix: inner(a), Smoother: inner(smoother), Coarse: inner(coarse), Bound: bound, Steps: steps,
	})
	return p.giveTo((*matrix)(cycle), err)
}

func (l level) smoothingSteps() (steps int) {
	for _, c := range l.test.components {
		steps = max(steps, 2, c.smoothingSteps())
	}
	return steps
}

// correction returns the cycle of the next level, between the transfers.
func (l level) correction(c *coarsening) (*matrix, error) {
	var next level
	var err error
	if next.patchwork, err = l.coarsened(c); err != nil {
		return nil, err
	}
	if l.potentials != nil {
		potentials, err := l.potentials.coarsened(c)
		if err != nil {
			return nil, err
		}
		next.potentials = &potentials
	}
	var p parts
	up := p.add(prolongation(l.test, next.test))
	if len(c.poles) > 0 { // the coarse splines are not quite smooth at a pole
		up = p.add(linop.Product[float64](p.add(l.test.newProjector(commuting, nil)), up))
	}
	down := p.add(linop.Transpose[float64](up))
	if p.err != nil {
		return p.giveTo(nil, nil)
	}
	return p.giveTo(linop.Product[float64](up, p.add(next.cycle(c)), down))
}

// coarsened returns the forms on the present bases. They keep their rules, so that their matrices are those of the
// finer ones on the coarse functions, unless that has so many points that a coarse row would fill the memory.
func (w patchwork) coarsened(c *coarsening) (patchwork, error) {
	s, err := c.space(w.test)
	if err != nil {
		return w, err
	}
	coarse := w.on(s, func(f *form) { f.rules = slices.Clone(f.rules) })
	for i, f := range coarse.forms {
		if count(f.rules, volume) > mostSampled {
			for axis, b := range c.bases[i] {
				f.rules[axis] = quadrature{f.rules[axis].points, 1, b.breaks}
			}
		}
	}
	return coarse, nil
}

// factor returns an F for which F*Fᵀ is the smoother. Its columns are the coefficients, and then the potentials'.
func (l level) factor() (*matrix, error) {
	own, err := l.patchwork.factor()
	if err != nil || l.potentials == nil {
		return own, err
	}
	var p parts
	p.add(own, nil)
	inner := p.add(l.potentials.factor())
	derivative := p.add(l.test.byPatch(func(i int) (*matrix, error) {
		return derivative(l.test.parts[i], l.potentials.test.parts[i])
	}))
	auxiliary := p.add(linop.Product[float64](derivative, inner))
	return p.giveTo(linop.NewBlock([][]linop.Operator[float64]{{own, auxiliary}}))
}

// factor returns the weighted mean of the transposes of each component's inverse factor.
func (w patchwork) factor() (*matrix, error) {
	var p parts
	held := w.on(w.test, (*form).hold)
	for i, f := range held.forms {
		f.tether(w.test.domain.union.inner[i])
	}
	factors := p.add(w.test.byPatch(func(patch int) (*matrix, error) {
		f := held.forms[patch]
		return f.test.blockDiagonal(f.inverseFactor)
	}))
	transpose := p.add(linop.Transpose[float64](factors))
	return p.giveTo(linop.Product[float64](p.add(w.mean()), transpose))
}

// inverseFactor returns that of a component's block, which it keeps no longer.
func (f *form) inverseFactor(i int) (*matrix, error) {
	block, err := f.block(i, i)
	if err != nil {
		return nil, err
	}
	var p parts
	factor := p.add(f.test.components[i].inverseFactor(block))
	if err := block.Close(); err != nil || p.err != nil {
		return p.giveTo(nil, err)
	}
	return factor, nil
}

// hold adds a mass to each component, which is about the least energy of the derivatives of a function on one cell.
// Without that a patch's smoother would move its constants freely, and tear it from its neighbours.
func (f *form) hold() {
	terms := slices.Clone(f.regions[0].terms)
	for i, c := range f.test.components {
		var least *symbolic.Node
		for _, t := range f.regions[0].block(i, i) {
			if axis := slices.Index(t.test.Order[:], 1); order(t.test) == 1 && t.test.Order == t.trial.Order {
				wave := float64(c.bases[axis].cells()) / c.bases[axis].length()
				mass := f.Mul(f.number(wave*wave), t.weight)
				if least != nil {
					mass = f.Call("min", least, mass)
				}
				least = mass
			}
		}
		if least == nil {
			continue
		}
		plain := func(t term) bool { return !t.derives() && t.test.Index == i && t.trial.Index == i }
		if at := slices.IndexFunc(terms, plain); at >= 0 {
			terms[at].weight = f.Add(terms[at].weight, least)
		} else {
			terms = append(terms, term{least, symbolic.Leaf{Index: i}, symbolic.Leaf{Index: i}})
		}
	}
	f.regions[0].terms = terms
}

// tether adds a mass on the interfaces, which is about the energy of a layer one cell deep. The mean makes such a
// layer of whatever the smoother does to the trace.
func (f *form) tether(interfaces Faces) {
	for on := range interfaces.each() {
		in := region{face: on}
		for _, t := range f.regions[0].terms {
			across := order(t.test) == 1 && t.test.Order[on.axis] == 1 && t.test.Order == t.trial.Order
			if across && t.test.Index == t.trial.Index {
				b, plain := f.test.components[t.test.Index].bases[on.axis], symbolic.Leaf{Index: t.test.Index}
				cell := on.side * (b.cells() - 1)
				weight := f.Mul(f.number(2/(b.breaks[cell+1]-b.breaks[cell])), t.weight)
				in.terms = append(in.terms, term{weight, plain, plain})
			}
		}
		f.regions = append(f.regions, in)
	}
}

// inverse returns that of the patches' matrices on the functions of the space. All ranks work it out on the host.
func (l level) inverse(broken *matrix) (*matrix, error) {
	a, err := linop.ExportDense[float64](broken)
	if err != nil {
		return nil, err
	}
	var p parts
	projector := p.add(l.test.newProjector(orthogonal, nil))
	if p.err != nil {
		return nil, p.err
	}
	q, err := linop.ExportDense[float64](projector)
	if err != nil {
		return p.giveTo(nil, err)
	}
	inverse, ok := inverseOnRange(a, q)
	if !ok {
		return p.giveTo(nil, badf("%q is not positive definite on the coarsest cells", l.forms[0].text))
	}
	dense := newOwnRows(l.test)
	for i := range l.test.count() {
		for j, value := range inverse.RawRowView(i) {
			dense.add(i, j, value)
		}
	}
	return p.giveTo(linop.Product[float64](projector, p.add(dense.matrix()), projector))
}

// inverseOnRange returns a matrix that, between two orthogonal projectors q, inverts a on their range. A small shift
// lets a be singular there.
func inverseOnRange(a, q *mat.Dense) (*mat.Dense, bool) {
	const shift = 1e-11
	n, _ := a.Dims()
	diagonal := mat.NewDiagDense(n, nil)
	diagonal.DiagFrom(a)
	var rest, within, beyond mat.Dense
	rest.Scale(-1, q)
	for i := range n {
		rest.Set(i, i, rest.At(i, i)+1)
	}
	within.Product(q, a, q)
	beyond.Product(&rest, diagonal, &rest)
	within.Add(&within, &beyond)
	for i := range n {
		within.Set(i, i, (1+shift)*within.At(i, i))
	}
	var cholesky mat.Cholesky
	if !cholesky.Factorize(mat.NewSymDense(n, within.RawMatrix().Data)) {
		return nil, false
	}
	var inverse mat.SymDense
	_ = cholesky.InverseTo(&inverse) // its only error is a warning of a large condition number
	return mat.DenseCopyOf(&inverse), true
}
