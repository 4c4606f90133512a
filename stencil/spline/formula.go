package spline

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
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
//   - on a joined domain, a [ByPatch];
//   - for [Points], a []float64 with a value for each.
type Names map[string]any

// ErrFormula matches the errors of a formula that cannot be read, does not suit its use, or is not finite where it is needed.
var ErrFormula = errors.New("bad formula")

type badFormula struct{ error }

func (badFormula) Is(target error) bool { return target == ErrFormula }
func (e badFormula) Unwrap() error      { return e.error }

func badf(format string, args ...any) error { return badFormula{fmt.Errorf(format, args...)} }

// purpose is where a call needs its formulas.
type purpose int

const (
	integrals purpose = iota
	pointwise         // at points, which may lie where a mapping collapses
	scattered         // at those of a [Points], for which lists of values may be bound
)

// reading is the graph of one call's formulas on a domain, and what its leaves stand for.
// Its first error stays in the graph until [reading.settle].
type reading struct {
	*symbolic.Graph
	domain     *Domain
	purpose    purpose
	text       string // for messages
	inputs     sample.Inputs
	named      []named           // by the index of a spline among the inputs
	steps      map[int][3]bool   // by the index of a number, the axes along which it stands for a jump between patches
	lists      map[int][]float64 // by the index of an opaque input that is no function, its value at each of the points
	here       *geometry
	geometries map[*Domain]*geometry
	minus      *meeting // if this reads the plus side of an interface; it keeps the numbers and the Go functions

	depth     int         // of names within names
	mappings  int         // that are being read
	shaping   []*Function // that those name
	strangers []*geometry // of other functions, where algebra does not show it to be that of the formula
}

// named is a component of a function.
type named struct {
	*component
	domain *Domain
}

func newReading(d *Domain, p purpose, text string) *reading {
	r := &reading{Graph: &symbolic.Graph{}, domain: d, purpose: p, text: text, steps: map[int][3]bool{},
		lists: map[int][]float64{}, geometries: map[*Domain]*geometry{}}
	r.here = r.geometry(d)
	r.inputs.Position = r.here.position.Nodes
	return r
}

// scope is the names of one formula.
type scope struct {
	*reading
	on    *Domain
	names symbolic.Names
	side  *symbolic.Side
}

// read returns the physical value of a formula on a domain. The call itself defines its own names.
func (r *reading) read(d *Domain, text string, names Names, own map[string]symbolic.Tensor) symbolic.Tensor {
	return r.newScope(d, names, own).read(text)
}

func (r *reading) newScope(d *Domain, names Names, own map[string]symbolic.Tensor) scope {
	g := r.geometry(d)
	all := r.NewNames(names, g.logical, g.position, g.jacobian)
	maps.Copy(all.Known, own)
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if _, taken := own[name]; taken {
			r.Fail("the name %s has its own meaning in %q: bind another", name, r.text)
		}
		delete(all.Known, name)
	}
	return scope{reading: r, on: d, names: all}
}

func (s scope) read(text string) symbolic.Tensor { return s.symbolic().Read(text) }

func (s scope) symbolic() symbolic.Scope {
	g := s.geometry(s.on)
	return symbolic.Scope{Graph: s.Graph, Lookup: s.lookup, Inverse: g.inverse, Normals: g.adjugate, Side: s.side}
}

func (s scope) lookup(name string) symbolic.Tensor { return s.Resolve(s.names, name, s.bind) }

func (s scope) bind(value any) symbolic.Tensor {
	const deepest = 64
	s.depth++
	defer func() { s.depth-- }()
	if s.depth > deepest { // a mapping may name a function on its own image
		return s.Wrong("names are nested over %d deep", deepest)
	}
	if x, is, err := lang.NumberOf(value); err != nil {
		return s.Wrong("%w", err)
	} else if is {
		return symbolic.Scalar(s.number(x))
	}
	switch v := value.(type) {
	case string:
		return s.read(v)
	case *Function:
		return s.function(v)
	case piece:
		return s.piece(v)
	case ByPatch:
		return s.Wrong("a ByPatch is for a joined domain: on one patch, bind that patch's value")
	case func([]float64) float64:
		if v != nil {
			return s.opaque(v)
		}
	case []float64:
		if s.purpose == scattered {
			s.lists[len(s.inputs.Opaques)] = v
			return s.opaque(nil)
		}
	}
	return s.Wrong("this %T is no number, formula, func([]float64) float64 or *spline.Function", value)
}

// number returns a leaf for a value that needs no kernel of its own.
func (r *reading) number(x float64) *symbolic.Node {
	if r.minus != nil {
		return r.minus.number(x)
	}
	r.inputs.Numbers = append(r.inputs.Numbers, x)
	return r.Input(symbolic.Leaf{Kind: symbolic.Number, Index: len(r.inputs.Numbers) - 1})
}

func (r *reading) opaque(o func([]float64) float64) symbolic.Tensor {
	if r.minus != nil {
		return r.minus.opaque(o)
	}
	r.inputs.Opaques = append(r.inputs.Opaques, o)
	return symbolic.Scalar(r.Input(symbolic.Leaf{Kind: symbolic.Opaque, Index: len(r.inputs.Opaques) - 1}))
}

func (s scope) function(f *Function) symbolic.Tensor {
	if f.joined() {
		patch := slices.Index(f.Space.domain.union.patches, s.on)
		if patch < 0 {
			return s.Wrong("it is on a joined domain that has other patches")
		} else if err := f.open(); err != nil {
			return s.Wrong("%w", err)
		}
		f = f.Patch(patch)
	}
	if err := f.usable(); err != nil {
		return s.Wrong("%w", err)
	} else if !s.on.sameBox(f.Space.domain.box) {
		return s.Wrong("it is on another box, or of another job")
	}
	g := s.geometry(f.Space.domain)
	here := slices.EqualFunc(g.position.Nodes, s.geometry(s.on).position.Nodes, symbolic.Same)
	if s.mappings > 0 {
		s.shaping = append(s.shaping, f)
	} else if !here && !slices.Contains(s.shaping, f) {
		s.strangers = append(s.strangers, g)
	}
	return g.push(f.Space, func(i int) *symbolic.Node {
		c := f.Space.components[i]
		spline := c.spline(f.Block[i])
		index := slices.IndexFunc(s.inputs.Splines, func(o sample.Spline) bool {
			return o.Coefficients == spline.Coefficients && slices.Equal(o.Bases, spline.Bases)
		})
		if index < 0 {
			index = len(s.named)
			s.named = append(s.named, named{c, f.Space.domain})
			s.inputs.Splines = append(s.inputs.Splines, spline)
		}
		return s.Input(symbolic.Leaf{Kind: symbolic.Spline, Index: index})
	})
}

// settle ends the reading. It fails on all ranks unless they want the same nodes, and agree on the other facts.
func (r *reading) settle(nodes []*symbolic.Node, facts ...any) error {
	var err error
	if r.Err != nil {
		err = badFormula{r.Err}
	}
	what := fmt.Sprintf("checksum %s with the numbers %v and %d derivatives for %s",
		graph.Digest(symbolic.Values(nodes)...), r.inputs.Numbers, len(r.Derivatives), fmt.Sprint(facts...))
	if err := mesh.AgreeOn(r.domain.home().Comm(), err, "formulas", what); err != nil {
		return err
	}
	return r.checkStrangers()
}

func (r *reading) notFinite() error {
	return badf("%q, or a function or a mapping in it, is not finite at a point where it is "+
		"needed (a derivative, a vector or a density has no value at a pole of the mapping)", r.text)
}

// run does some work on the formulas, whose values must be finite.
func (r *reading) run(task func(*sample.Work)) error {
	return sample.Run(r.domain.home(), r.notFinite(), task)
}
