package symbolic

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/halogo/halogo/stencil/internal/kernel/graph"
	"github.com/halogo/halogo/stencil/internal/kernel/lang"
)

// Scope gives formulas their meaning.
type Scope struct {
	*Graph
	Lookup  func(name string) Tensor
	Inverse Tensor       // of the Jacobian, by which derivatives become physical
	Normals Tensor       // for their fluxes: the Jacobian's adjugate
	Side    *Side        // if the formula is on an interface
	Draw    func() *Node // if it is at a particle: returns a new uniform random number
	across  []*Node      // the row of that whose flux is being made
}

// arguments has the number that each function of tensors takes, or 0 for any.
var arguments = map[string]int{
	"vec": 0, "dot": 2, "inner": 2, "cross": 2, "transpose": 1, "det": 1, "inv": 1,
	"dx": 1, "dy": 1, "dz": 1, "grad": 1, "div": 1, "curl": 1, "laplace": 1,
}

// begin returns the walk through one text, and what its parser needs.
func (s Scope) begin() (here *walk, parser lang.Scope, foreign []string) {
	var names []string
	var named []Tensor
	parser.Graph = &graph.Graph{}
	parser.Lookup = func(name string, _ lang.Level) (lang.Symbol, error) {
		t := s.Lookup(name)
		constant := len(t.Shape) == 0 && t.Nodes[0].Op == graph.Const
		if constant && (s.Side == nil || s.Side.Other().Lookup(name).Nodes[0] == t.Nodes[0]) {
			return lang.Symbol{Kind: lang.Number, Number: t.Nodes[0].Number()}, s.Err
		}
		names, named = append(names, name), append(named, t)
		return lang.Symbol{Kind: lang.Field, Index: len(named) - 1}, s.Err
	}
	here = &walk{Scope: s, values: map[*Node]Tensor{}, named: func(i int) Tensor { return named[i] }}
	if s.Side != nil {
		other := s.Side.Other()
		here.other = &walk{other, map[*Node]Tensor{}, func(i int) Tensor { return other.Lookup(names[i]) }, here}
	}
	further := sided
	if s.Draw != nil {
		further = lang.Draws
	}
	return here, parser, append(slices.Sorted(maps.Keys(arguments)), further...)
}

// Read returns the value of a formula.
func (s Scope) Read(text string) Tensor {
	here, parser, foreign := s.begin()
	var tree graph.Value
	if s.Err == nil {
		tree, s.Err = lang.ParseFormula(text, parser, foreign)
	}
	if s.Err != nil {
		return Scalar(s.Const(0))
	}
	value := here.to(tree)
	s.Explain(strconv.Quote(text))
	return value
}

// Run reads a script, as [lang.ParseScript] does. It may declare none of the names that are taken.
func (s Scope) Run(script string, taken []string, set func(name string, entry int, value Tensor)) {
	here, parser, foreign := s.begin()
	parser.Names = lang.Names{}
	for _, name := range taken {
		parser.Names[name] = nil
	}
	parser.Set = func(name string, entry int, tree graph.Value) error {
		if value := here.to(tree); s.Err == nil {
			set(name, entry, value)
		}
		return s.Err
	}
	if s.Err == nil {
		s.Err = lang.ParseScript(script, parser, foreign)
	}
}

// walk works out the nodes of a text in a scope.
type walk struct {
	Scope
	values map[*Node]Tensor
	named  func(index int) Tensor
	other  *walk // on the other side of an interface
}

// to returns the value of a node.
func (s *walk) to(end graph.Value) Tensor {
	for _, n := range graph.Nodes(end) {
		if _, known := s.values[n]; !known {
			s.values[n] = s.value(n)
		}
	}
	return s.values[end.Node]
}

// value returns that of a node whose arguments have theirs.
func (s *walk) value(n *Node) Tensor {
	var args []Tensor
	for _, arg := range lang.Arguments(n) {
		args = append(args, s.values[arg.Node])
	}
	switch {
	case s.Err != nil || n.Func == lang.List:
		return Scalar(s.Const(0))
	case n.Op == graph.Const:
		return Scalar(s.Written(n.Number()))
	case n.Op == graph.Load:
		return s.named(n.Index)
	case n.Op == graph.Neg:
		return args[0].Map(s.Neg)
	case n.Op == graph.Add:
		return s.add(args[0], args[1])
	case n.Op == graph.Sub:
		return s.add(args[0], args[1].Map(s.Neg))
	case n.Op == graph.Mul:
		return s.mul(args[0], args[1])
	case n.Op == graph.Fma:
		return s.add(s.mul(args[0], args[1]), args[2])
	case n.Op == graph.Div:
		return s.Over(args[0], s.scalar("a divisor", args[1]))
	case n.Op == graph.Select && slices.Equal(args[1].Shape, args[2].Shape):
		condition := s.scalar("a condition", args[0])
		return Build(args[1].Shape, func(i int) *Node { return s.Call("where", condition, args[1].Nodes[i], args[2].Nodes[i]) })
	}
	f := cmp.Or(n.Func, graph.Funcs["where"])
	if slices.Contains(sided, f.Name) {
		return s.combine(f.Name, args, func() Tensor { return s.other.to(lang.Arguments(n)[0]) })
	} else if f.Eval == nil {
		return s.apply(f.Name, args)
	}
	scalars := make([]*Node, len(args))
	for i, t := range args {
		scalars[i] = s.scalar("an argument of "+f.Name, t)
	}
	return Scalar(s.call(f, scalars...))
}

func (s Scope) scalar(what string, t Tensor) *Node {
	if len(t.Nodes) != 1 {
		return s.Fail("%s is %v, and must be a scalar", what, t)
	}
	return t.Nodes[0]
}

func (s Scope) apply(name string, args []Tensor) Tensor {
	if want := arguments[name]; len(args) == 0 || want > 0 && len(args) != want {
		return s.Wrong("%s takes %d arguments, not %d", name, max(want, 1), len(args))
	}
	a, axes := args[0], s.Inverse.Shape[0]
	s.report(name, a)
	switch name {
	case lang.Index:
		return s.index(a, args[1])
	case "uniform":
		return Scalar(s.Draw())
	case "normal":
		return Scalar(s.normal())
	case "vec":
		return s.Stack(args)
	case "dot":
		return s.Dot(a, args[1])
	case "inner":
		return Scalar(s.Inner(a, args[1]))
	case "cross":
		return s.Cross(a, args[1])
	case "transpose":
		return s.Transpose(a)
	case "det":
		_, det := s.Adjugate(a)
		return Scalar(det)
	case "inv":
		return s.Over(s.Adjugate(a))
	case "grad":
		return s.grad(a)
	case "div":
		return s.div(a)
	case "laplace":
		return s.div(s.grad(a))
	case "curl":
		return s.curl(a)
	}
	axis := strings.Index("xyz", name[1:])
	if axis >= axes {
		return s.Wrong("there is no %s in %d-D", name, axes)
	}
	all := s.grad(a)
	return Build(a.Shape, func(i int) *Node { return all.Nodes[i*axes+axis] })
}

// normal returns a random number of mean 0 and variance 1, by Box and Muller's transform.
func (s Scope) normal() *Node {
	radius := s.Call("sqrt", s.Mul(s.Const(-2), s.Call("log", s.Sub(s.Const(1), s.Draw()))))
	return s.Mul(radius, s.Call("cos", s.Mul(s.Const(2*math.Pi), s.Draw())))
}

func (s Scope) index(t, index Tensor) Tensor {
	i := s.scalar("an index", index)
	if x := i.Number(); i.Op != graph.Const || len(t.Shape) == 0 || x != math.Floor(x) || x < 0 ||
		x >= float64(t.Shape[0]) {
		return s.Wrong("%v has no such index: they are whole numbers, written out, from 0 on", t)
	}
	n := len(t.Nodes) / t.Shape[0]
	return Tensor{t.Shape[1:], t.Nodes[int(i.Number())*n:][:n]}
}

// grad appends an index, for the physical axis. It has that shape even if it fails.
func (s Scope) grad(t Tensor) Tensor {
	if len(t.Shape) > 3 {
		s.Fail("%v has too many indices for a derivative", t)
	}
	if s.across != nil {
		return s.outer(t)
	}
	own := s.ownGrad(t)
	if s.Side == nil || !Crosses(t.Nodes...) {
		return own
	}
	return s.add(own, s.Flip(s.Side.Other().ownGrad(s.Flip(t))))
}

func (s Scope) div(t Tensor) Tensor {
	n, last := s.Inverse.Shape[0], len(t.Shape)-1
	if n == 1 && last < 0 {
		t, last = Vector(t.Nodes...), 0
	}
	if last < 0 || t.Shape[last] != n {
		return s.Wrong("%v has no divergence in %d-D", t, n)
	}
	all := s.grad(t)
	return Build(t.Shape[:last], func(i int) *Node { return s.sum(n, func(k int) *Node { return all.Nodes[(i*n+k)*n+k] }) })
}

// curl is, in 2-D, a scalar for a vector and a vector for a scalar.
func (s Scope) curl(t Tensor) Tensor {
	n, all := s.Inverse.Shape[0], s.grad(t)
	switch {
	case n == 2 && len(t.Shape) == 0:
		return Vector(all.Nodes[1], s.Neg(all.Nodes[0]))
	case n == 1 || !slices.Equal(t.Shape, []int{n}):
		return s.Wrong("%v has no curl in %d-D", t, n)
	}
	return s.crossed(n, func(axis, component int) *Node { return all.Nodes[component*n+axis] })
}
