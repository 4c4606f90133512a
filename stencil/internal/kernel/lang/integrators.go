package lang

import (
	"cmp"
	"go/ast"
	"go/token"
	"math"
	"slices"

	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
)

// A time integrator is a loop over its stages. In each turn the names of the unknowns stand for the stage's values, and the
// rates that the body gives go straight into the stores of the next stage. So no rate passes through memory.

// method is an explicit Runge-Kutta method, in a form that needs few arrays.
type method struct {
	stages   []rule
	adaptive bool // the last stage gives the estimate of the error
}

// rule is a stage: its fraction of the step, the level that it reads, and the levels that it sets.
type rule struct {
	at    float64
	reads Level
	sets  []combination
}

// combination sets a level to base + weight*dt*rate. If it blends, the stage's change from the base is added to dt*rate.
type combination struct {
	to, base Level
	weight   float64
	blends   bool
}

// The arrays that hold stages and the estimate of the error, and the base that is zero.
const (
	stageA = Work + iota
	stageB
	estimate
	nothing
)

var methods = map[string]*method{
	"ssprk3": {stages: []rule{ // Shu and Osher's
		{0, Present, []combination{{Next, Present, 1, false}}},
		{1, Next, []combination{{stageA, Present, 1. / 4, true}}},
		{0.5, stageA, []combination{{Next, Present, 2. / 3, true}}},
	}},
	"rk4": {stages: []rule{
		{0, Present, []combination{{stageA, Present, 0.5, false}, {Next, Present, 1. / 6, false}}},
		{0.5, stageA, []combination{{stageB, Present, 0.5, false}, {Next, Next, 1. / 3, false}}},
		{0.5, stageB, []combination{{stageA, Present, 1, false}, {Next, Next, 1. / 3, false}}},
		{1, stageA, []combination{{Next, Next, 1. / 6, false}}},
	}},
	"rk23": {adaptive: true, stages: []rule{ // Bogacki and Shampine's
		{0, Present, []combination{{stageA, Present, 0.5, false}, {Next, Present, 2. / 9, false}, {estimate, nothing, -5. / 72, false}}},
		{0.5, stageA, []combination{{stageB, Present, 0.75, false}, {Next, Next, 1. / 3, false}, {estimate, estimate, 1. / 12, false}}},
		{0.75, stageB, []combination{{Next, Next, 4. / 9, false}, {estimate, estimate, 1. / 9, false}}},
		{1, Next, []combination{{nothing, estimate, -1. / 8, false}}},
	}},
}

// methodOf returns the one that a loop ranges over, or nil.
func methodOf(e ast.Expr, b *block) *method {
	if call, is := e.(*ast.CallExpr); is && b.meaning(call.Fun) == nil {
		if name, is := call.Fun.(*ast.Ident); is {
			return methods[name.Name]
		}
	}
	return nil
}

// stage is the turn of an integrator's loop that is being read.
type stage struct {
	rule
	line     int    // the loop's
	outside  *block // the one that holds the loop
	dt       graph.Value
	time     Symbol
	unknowns []Symbol     // their present levels, which the first turn finds
	rates    []assignment // so far
}

// integrate reads "for range rk4(dt) { ddt(u) = ... }".
func (r *reader) integrate(loop *ast.RangeStmt, m *method, b *block) error {
	args, err := r.integratorArguments(loop, m, b)
	if err != nil {
		return err
	}
	values, err := r.reals(args, geom.Vec{})
	if err != nil {
		return err
	} else if i := slices.IndexFunc(values, func(v graph.Value) bool { return v.Varies != [3]bool{} }); i >= 0 {
		return r.errorf(args[i], "this must be the same at all points: a number, a scalar, or arithmetic on those")
	} else if m.adaptive && (values[0].Op != graph.Cell || values[0].Part != 0) {
		return r.errorf(args[0], "the size of an adaptive step is a *stencil.Scalar, which the step changes")
	} else if m.adaptive && values[1].Op == graph.Const && values[1].Number() <= 0 {
		return r.errorf(args[1], "the tolerance must be positive")
	}
	st := &stage{line: r.line, outside: b, dt: values[0]}
	if r.isBound("t") {
		if st.time, err = r.lookup(&ast.Ident{NamePos: loop.Pos(), Name: "t"}, Present); err != nil {
			return err
		}
	}
	if st.time.isTime() && st.time.Kind == Scalar && r.integrated {
		return r.errorf(loop, "an earlier integrator has advanced t already: give all rates in one loop, or compile a step for each")
	}
	r.integrated = true
	var largest Symbol
	for n, rule := range m.stages {
		st.rule, st.rates, r.stage, r.now = rule, nil, st, moment{}
		if rule.at != 0 {
			r.now.after = r.Mul(r.Const(rule.at), st.dt)
		}
		if err := r.run(loop.Body.List, b.inner()); err != nil {
			return err
		} else if len(st.rates) == 0 {
			return r.errorf(loop, `the loop gives no rate: write "ddt(u) = value" in it`)
		}
		r.line++
		if last := n == len(m.stages)-1; last && m.adaptive {
			largest, err = r.measure(loop, values[1])
		} else {
			err = r.advance(last)
		}
		if err != nil {
			return err
		}
	}
	r.stage, r.now = nil, moment{}
	if m.adaptive {
		r.noteJump(loop, r.leaf(largest).re, "an adaptive step is accepted or not, so it has no derivative: take rk4 or ssprk3")
		return r.adapt(st, r.leaf(largest).re)
	} else if st.time.isTime() && st.time.Kind == Scalar {
		return r.setScalar(st.time, number{re: r.Add(r.leaf(st.time).re, st.dt)}, false)
	}
	return nil
}

func (r *reader) integratorArguments(loop *ast.RangeStmt, m *method, b *block) ([]ast.Expr, error) {
	call := loop.X.(*ast.CallExpr)
	usage := map[bool]string{false: "dt", true: "dt, tolerance"}[m.adaptive]
	switch {
	case r.Axes == 0 || r.isFormula || b.inCall() || r.stage != nil:
		return nil, r.errorf(loop, "a time integrator stands among a grid's equations, and in no other integrator or function")
	case loop.Key != nil || m.adaptive != (len(call.Args) == 2) || len(call.Args) == 0 || len(call.Args) > 2:
		return nil, r.errorf(loop, `expected "for range %s(%s)"`, call.Fun.(*ast.Ident).Name, usage)
	}
	return r.expandEach(call.Args, b)
}

// inStage returns the level that a field's name stands for in the turn of an integrator's loop.
func (r *reader) inStage(s Symbol) (Symbol, error) {
	switch {
	case r.stage == nil || s.Kind != Field:
		return s, nil
	case s.Level == Next:
		return s, r.errorf(s.name, "an integrator's loop takes no next level: ddt gives the unknowns theirs")
	case s.Level != Present || !slices.ContainsFunc(r.stage.unknowns, func(u Symbol) bool { return u.Owner == s.Owner }):
		return s, nil
	}
	return r.lookup(s.name, r.stage.reads)
}

const madeBeforeLoop = "a name that reads this was made before the integrator's loop, and so at the start of the step: make it in the loop"

// mayReadTime refuses a t that would not be the stage's.
func (r *reader) mayReadTime(name *ast.Ident) error {
	dt := r.stage.dt
	switch onDevice := slices.ContainsFunc(graph.Nodes(dt), func(n *graph.Node) bool { return n.Op == graph.Cell }); {
	case r.onWall == nil && r.asOf < r.stage.line:
		return r.errorf(name, madeBeforeLoop)
	case r.Tick != nil && onDevice:
		return r.errorf(name, "a clock cannot follow a step whose size is on the device: bind t to a *stencil.Scalar in its place")
	case r.Tick != nil && dt.Op == graph.Const && math.Abs(math.Abs(dt.Number() / *r.Tick)-1) > 1e-6:
		return r.errorf(name, "the clock's Dt is %v, and the integrator's step %v: give both the same", *r.Tick, dt.Number())
	}
	return nil
}

// mayWrite refuses to change what the rest of a stage still reads.
func (r *reader) mayWrite(s Symbol) error {
	st := r.stage
	op, pending := graph.Load, []graph.Value{st.dt}
	if s.Kind == Scalar {
		op = graph.Cell
	}
	for _, rate := range st.rates {
		pending = append(pending, rate.value.parts()...)
	}
	if s.isTime() || graph.Has(op, s.Index, pending...) {
		return r.errorf(s.name, "this changes the time, the step's size or what an earlier ddt reads: set it before those")
	}
	return nil
}

// rates reads equations for ddt(field). The rate is zero outside their regions.
func (r *reader) rates(all []sides) error {
	for _, s := range all {
		args, is := callTo(s.left, "ddt")
		if !is || len(args) != 1 || r.stage == nil {
			return r.errorf(s.left, `ddt takes a field, in the loop of a time integrator, as in "for range rk4(dt) { ddt(u) = ... }"`)
		}
		rate, err := r.rateOf(args[0])
		if err != nil {
			return err
		}
		box, mask, err := r.region(s.region)
		if err != nil {
			return err
		}
		z, err := r.whole(s.right, rate.Stagger)
		if err != nil {
			return err
		} else if !z.real() && !rate.Complex {
			return r.errorf(s.right, "%w", errComplex)
		}
		r.noteUse(z, box.Intersect(r.patch(rate.Symbol).Free()), &rate.Symbol)
		if s.how != token.ASSIGN {
			z = r.combine(compound[s.how], rate.value, z)
		}
		if box != (geom.Box{Hi: r.Shape}) {
			z = r.either(r.Inside(box, r.Shape), z, rate.value)
		} else if mask != nil {
			test, _ := r.realValue(mask, rate.Stagger) // region has read it
			z = r.either(test, z, rate.value)
		}
		rate.value, rate.text = z, s.right
	}
	return nil
}

// rateOf returns the entry of an unknown among the stage's rates.
func (r *reader) rateOf(e ast.Expr) (*assignment, error) {
	st := r.stage
	s, err := r.symbol(e)
	if err != nil {
		return nil, err
	} else if _, isName := e.(*ast.Ident); !isName || s.Kind != Field || s.Level == Previous {
		return nil, r.errorf(e, "ddt takes the name of a field")
	}
	if i := slices.IndexFunc(st.rates, func(a assignment) bool { return a.Owner == s.Owner }); i >= 0 {
		return &st.rates[i], nil
	}
	if st.reads == Present {
		if next, err := r.lookup(s.name, Next); err != nil {
			return nil, err
		} else if !r.isNew(next) {
			return nil, r.errorf(e, "the next level of this has been set already: a step integrates a field once")
		}
		st.unknowns = append(st.unknowns, s)
	}
	st.rates = append(st.rates, assignment{Symbol: s, value: number{re: r.Const(0)}})
	return &st.rates[len(st.rates)-1], nil
}

// combined returns what a stage sets a level of an unknown to.
func (r *reader) combined(rate assignment, c combination) (number, error) {
	scaled := func(by graph.Value, z number) number { return r.times(number{re: by}, z) }
	change := scaled(r.Mul(r.Const(c.weight), r.stage.dt), rate.value)
	if c.base == nothing {
		return change, nil
	}
	base, err := r.lookup(rate.name, c.base)
	if err != nil {
		return none, err
	}
	if c.blends {
		change = r.combine(token.ADD, scaled(r.Const(c.weight), r.combine(token.SUB, r.leaf(rate.Symbol), r.leaf(base))), change)
	}
	return r.combine(token.ADD, r.leaf(base), change), nil
}

// advance stores what a stage sets. The last one's values are at the end of the step.
func (r *reader) advance(last bool) (err error) {
	st := r.stage
	var group []assignment
	for _, rate := range st.rates {
		for _, c := range st.sets {
			a := assignment{text: rate.text, box: geom.Box{Hi: r.Shape}}
			if a.value, err = r.combined(rate, c); err == nil {
				a.Symbol, err = r.lookup(rate.name, c.to)
			}
			if err != nil {
				return err
			}
			if last {
				a.pin = &moment{after: st.dt}
			}
			if last && r.Tick != nil {
				a.pin = &moment{steps: 1}
			}
			group = append(group, a)
		}
	}
	st.rates = nil
	return r.store(group)
}

// measure returns a scalar with the largest error of the step, in units of what the tolerance allows at its point.
func (r *reader) measure(loop ast.Node, tolerance graph.Value) (Symbol, error) {
	worst := r.Const(0)
	for _, rate := range r.stage.rates {
		miss, err := r.combined(rate, r.stage.sets[0])
		if err != nil {
			return Symbol{}, err
		}
		free := r.patch(rate.Symbol).Free()
		allowed := r.Mul(tolerance, r.Add(r.Const(1), r.modulus(r.leaf(rate.Symbol))))
		z, err := r.bound(number{re: r.Div(r.modulus(miss), allowed)}, free)
		if err != nil {
			return Symbol{}, err
		}
		worst = r.Call(graph.Funcs["max"], worst, r.Op(graph.Select, r.Inside(free, r.Shape), z.re, r.Const(0)))
	}
	largest, err := r.newCell(loop)
	r.tally(largest, "max", number{re: worst}, geom.Box{Hi: r.Shape}, false)
	return largest, cmp.Or(err, r.bounded(loop, worst))
}

// adapt ends an adaptive step, given its error. A step that misses the tolerance changes only its size. If that can shrink no
// further, the size and the time become NaN, which ends a loop on them. No factor changes a size of 0 or infinity, so a guess follows it.
func (r *reader) adapt(st *stage, miss graph.Value) error {
	call := func(name string, args ...graph.Value) graph.Value { return r.Call(graph.Funcs[name], args...) }
	accepted, now := r.test(token.LEQ, miss, r.Const(1)), r.Const(0)
	hasTime := st.time.isTime() && st.time.Kind == Scalar
	if hasTime {
		now = r.leaf(st.time).re
	}
	// A fourth root in place of the third has the same bits on every executor.
	factor := call("min", r.Const(5), r.Div(r.Const(0.9), call("sqrt", call("sqrt", miss))))
	factor = call("where", r.test(token.GTR, factor, r.Const(0.2)), factor, r.Const(0.2))
	later := r.Add(now, st.dt)
	lost := call("where", r.test(token.GTR, call("abs", r.Sub(later, now)), r.Const(0)), r.Const(0), r.Const(math.NaN()))
	size := r.Mul(factor, st.dt)
	guess := r.Mul(r.Const(1e-6), r.Add(r.Const(1), call("abs", now)))
	size = call("where", r.test(token.EQL, r.Mul(r.Const(2), st.dt), st.dt), guess, size)
	size = r.Op(graph.Add, size, call("where", accepted, r.Const(0), lost))
	err := r.setScalar(Symbol{Kind: Scalar, Index: st.dt.Index}, number{re: size}, false)
	if hasTime && err == nil {
		err = r.setScalar(st.time, number{re: call("where", accepted, later, r.Add(now, lost))}, true)
	}
	var group []assignment
	for _, rate := range st.rates {
		present, bad := r.lookup(rate.name, Present)
		a := assignment{Symbol: rate.Symbol, text: rate.text, box: geom.Box{Hi: r.Shape}, pin: &moment{}}
		a.value = r.either(accepted, r.leaf(rate.Symbol), r.leaf(present))
		group, err = append(group, a), cmp.Or(err, bad)
	}
	if err != nil {
		return err
	}
	return r.store(group)
}
