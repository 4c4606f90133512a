package spline

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/kernel/lang"
	"github.com/halogo/halogo/stencil/internal/kernel/symbolic"
	"github.com/halogo/halogo/stencil/internal/operator/sample"
)

// Names binds the names of a formula. Each is one of:
//
//   - a number, or a *float64 or a func() float64, which each call reads. A new value needs no new kernel;
//   - a string: another formula, which may use the other names;
//   - a func(x []float64) float64 of the physical position, which must not keep x. One goroutine
//     calls it, on the host, perhaps more than once for a point. It has no derivative;
//   - a *[Function] on the same box under the same mapping, or one that the mapping names.
//     Its cells and degrees may differ. It stands for the physical function;
//   - for [Points], a []float64 with a value for each.
type Names map[string]any

// ErrFormula matches the errors of a formula that cannot be read, does not suit its use, or is not finite where it is needed.
var ErrFormula = errors.New("bad formula")

type badFormula struct{ error }

func (badFormula) Is(target error) bool { return target == ErrFormula }
func (e badFormula) Unwrap() error      { return e.error }

// reading is the graph of one call's formulas, and what its leaves stand for.
type reading struct {
	symbolic.Graph
	inputs     sample.Inputs
	named      []named // by the index of a spline among the inputs
	geometries map[*Domain]*geometry
	lists      bool // of values may be bound
	pointwise  bool // the points may lie where a mapping collapses
	depth      int  // of names within names

	derivatives []symbolic.Derivative // that the formulas have taken
	readsNormal bool
	mappings    int         // that are being read
	shaping     []*Function // that those name
	strangers   []*geometry // of other functions, where algebra does not show it to be that of the formula
}

// named is a component of a function.
type named struct {
	*component
	domain *Domain
}

func newReading() *reading { return &reading{geometries: map[*Domain]*geometry{}} }

// scope is the names of one formula.
type scope struct {
	*reading
	symbolic.Scope
	domain *Domain
	names  Names
	own    map[string]symbolic.Tensor // those that the call itself defines
	known  map[string]*symbolic.Tensor
}

// read returns the physical value of a formula on a domain.
func (r *reading) read(d *Domain, text string, names Names, own map[string]symbolic.Tensor) (symbolic.Tensor, error) {
	g, err := r.geometry(d)
	if err != nil {
		return symbolic.Tensor{}, err
	}
	for _, name := range slices.Sorted(maps.Keys(own)) {
		if _, bound := names[name]; bound {
			return symbolic.Tensor{}, fmt.Errorf("the name %s has its own meaning in %q: bind another", name, text)
		}
	}
	s := &scope{reading: r, domain: d, names: names, own: own, known: map[string]*symbolic.Tensor{}}
	s.Scope = symbolic.Scope{Graph: &r.Graph, Inverse: g.inverse, Lookup: s.lookup, Normals: g.adjugate}
	s.Differentiated = func(d symbolic.Derivative) { r.derivatives = append(r.derivatives, d) }
	return s.Read(text)
}

func (s *scope) lookup(name string) (symbolic.Tensor, error) {
	if value, bound := s.names[name]; bound {
		if t, started := s.known[name]; t != nil {
			return *t, nil
		} else if started {
			return symbolic.Tensor{}, fmt.Errorf("%s is defined by itself", name)
		}
		s.known[name] = nil
		t, err := s.bind(value)
		if s.known[name] = &t; err != nil {
			return t, fmt.Errorf("%s: %w", name, err)
		}
		return t, nil
	}
	g := s.geometries[s.domain]
	builtIn := map[string]symbolic.Tensor{"pi": symbolic.Scalar(g.Const(math.Pi)), "s": g.logical, "J": g.jacobian}
	for axis, x := range g.position.Nodes {
		builtIn["xyz"[axis:axis+1]] = symbolic.Scalar(x)
	}
	maps.Copy(builtIn, s.own)
	if t, found := builtIn[name]; found {
		s.readsNormal = s.readsNormal || name == "n"
		return t, nil
	}
	all := slices.AppendSeq(slices.Collect(maps.Keys(builtIn)), maps.Keys(s.names))
	slices.Sort(all)
	return symbolic.Tensor{}, fmt.Errorf("there is no name %s; there are %s", name, strings.Join(slices.Compact(all), ", "))
}

func (s *scope) bind(value any) (symbolic.Tensor, error) {
	r, in := s.reading, &s.inputs
	leaf := func(kind symbolic.Kind, count int) (symbolic.Tensor, error) {
		return symbolic.Scalar(r.Input(symbolic.Leaf{Kind: kind, Index: count - 1})), nil
	}
	const deepest = 64
	if r.depth++; r.depth > deepest { // a mapping may name a function on its own image
		return symbolic.Tensor{}, fmt.Errorf("names are nested over %d deep", deepest)
	}
	defer func() { r.depth-- }()
	var live lang.Changing
	if number, is, err := live.Bind("", value); is {
		x := []float64{number.Number}
		if live.Sample(x); err == nil && math.IsNaN(x[0]-x[0]) {
			err = fmt.Errorf("%v is not finite", x[0])
		}
		return symbolic.Scalar(r.number(x[0])), err
	}
	switch v := value.(type) {
	case string:
		return s.Read(v)
	case *Function:
		return r.function(s.domain, v)
	case func([]float64) float64:
		if v != nil {
			in.Opaques = append(in.Opaques, sample.Opaque{Func: v})
			return leaf(symbolic.Opaque, len(in.Opaques))
		}
	case []float64:
		if r.lists {
			in.Opaques = append(in.Opaques, sample.Opaque{Values: v})
			return leaf(symbolic.Opaque, len(in.Opaques))
		}
	}
	return symbolic.Tensor{}, fmt.Errorf("this %T is no number, formula, func([]float64) float64 or *spline.Function", value)
}

// number returns a leaf for a value that needs no kernel of its own.
func (r *reading) number(x float64) *symbolic.Node {
	r.inputs.Numbers = append(r.inputs.Numbers, x)
	return r.Input(symbolic.Leaf{Kind: symbolic.Number, Index: len(r.inputs.Numbers) - 1})
}

func (r *reading) function(d *Domain, f *Function) (symbolic.Tensor, error) {
	if err := f.usable(); err != nil {
		return symbolic.Tensor{}, err
	} else if !d.sameBox(f.Space.domain.box) {
		return symbolic.Tensor{}, errors.New("it is on another box, or of another job")
	}
	g, err := r.geometry(f.Space.domain)
	if err != nil {
		return symbolic.Tensor{}, err
	}
	here := slices.EqualFunc(g.position.Nodes, r.geometries[d].position.Nodes, symbolic.Same)
	if r.mappings > 0 {
		r.shaping = append(r.shaping, f)
	} else if !here && !slices.Contains(r.shaping, f) {
		r.strangers = append(r.strangers, g)
	}
	var logical []*symbolic.Node
	for i, c := range f.Space.components {
		spline := c.spline(f.Block[i])
		index := slices.IndexFunc(r.inputs.Splines, func(o sample.Spline) bool {
			return o.Coefficients == spline.Coefficients && slices.Equal(o.Bases, spline.Bases)
		})
		if index < 0 {
			index, r.inputs.Splines = len(r.inputs.Splines), append(r.inputs.Splines, spline)
			r.named = append(r.named, named{c, f.Space.domain})
		}
		logical = append(logical, r.Input(symbolic.Leaf{Kind: symbolic.Spline, Index: index}))
	}
	return g.push(f.Space.kind, logical), nil
}

// argument returns the trial or the test function of a form.
func (r *reading) argument(s *Space, role symbolic.Kind) (symbolic.Tensor, error) {
	g, err := r.geometry(s.domain)
	if err != nil {
		return symbolic.Tensor{}, err
	}
	var logical []*symbolic.Node
	for i := range s.components {
		logical = append(logical, r.Input(symbolic.Leaf{Kind: role, Index: i}))
	}
	return g.push(s.kind, logical), nil
}

// settle ends the reading, with what has gone wrong in it. It fails on all ranks unless they want the same nodes for the same purpose.
func (r *reading) settle(d *Domain, err error, nodes []*symbolic.Node, purpose any) error {
	if err == nil {
		err = r.Err
	}
	if err != nil {
		err = badFormula{err}
	}
	if err := agree(d.home().Comm(), err); err != nil {
		return err
	}
	r.inputs.Position = r.geometries[d].position.Nodes
	what := fmt.Sprintf("checksum %x with the numbers %v and %d derivatives for %v", symbolic.Digest(nodes),
		r.inputs.Numbers, len(r.derivatives), purpose)
	if err := mesh.SameEverywhere(d.home().Comm(), "formulas", what); err != nil {
		return err
	}
	return r.checkStrangers(d)
}

// finish ends the work on a formula, whose values must have been finite unless it has no text.
func finish(w *sample.Work, text string) error {
	if text != "" && !w.Finite() {
		w.Fail(badFormula{fmt.Errorf("%q, or a function or a mapping in it, is not finite at a point where it is "+
			"needed (a derivative, a vector or a density has no value at a pole of the mapping)", text)})
	}
	return w.Finish()
}
