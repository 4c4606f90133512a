package emit

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
)

var passFrame = frame("pass.cu.tmpl")

// pass is the data of csrc/frames/pass.cu.tmpl.
type pass struct {
	*graph.Pass
	Reads            []bool // by parameter
	Skip, Body, Last Lines
	Maxima           uint // bit n says that sum n is one
}

// Passes returns one program with a kernel for each of some passes over one type. If exact is set,
// their sums are reproducible.
func Passes(passes []*graph.Pass, exact bool) nvrtc.Program {
	text := fmt.Sprintf("#define EXACT %t\n", exact)
	var names []string
	for _, p := range passes {
		text += fill(passFrame, newPass(p))
		names = append(names, p.Name)
	}
	return program(&passes[0].Kernel, passFrame.Name(), text, names...)
}

func newPass(p *graph.Pass) *pass {
	data := &pass{Pass: p}
	if p.Guard.Node != nil {
		guard := data.Skip.Spell([]graph.Value{p.Guard}, data.leaf)
		data.Skip.Add("if (%s != 0) return;", guard[0])
	}
	roots := slices.DeleteFunc(p.Results(), func(v graph.Value) bool { return v.Node == nil })
	for n := range p.Params {
		data.Reads = append(data.Reads, graph.Has(graph.Load, n, roots...))
	}
	results := data.Body.Spell(roots, data.leaf)
	for n, result := range results {
		if n < len(p.Stores) { // the stores wait, as other results may read what they replace
			data.Body.Add("const auto out%d = %s;", n, result)
		} else {
			data.Body.Add("sums.add(%d, %s);", n-len(p.Stores), result)
		}
	}
	for n, s := range p.Stores {
		data.Body.Add("%s = out%d;", data.leaf(s.To, ""), n)
	}
	for n, sum := range p.Sums {
		if sum.Max {
			data.Maxima |= 1 << n
		}
	}
	data.Last = data.statements(p.Tail)
	return data
}

func (p *pass) leaf(v graph.Value, argument string) string {
	part := []string{".re", ".im"}[v.Part]
	switch {
	case v.Op == graph.Total:
		return fmt.Sprintf("sums.of[%d].value()", v.Index)
	case v.Op == graph.Entry:
		return fmt.Sprintf("at%d.read(b%[1]d, %s)%s", v.Index, argument, part)
	case v.Op == graph.Cell:
		return fmt.Sprintf("cell[%d]%s", v.Index, part)
	case p.Operands[v.Index].Complex:
		return fmt.Sprintf("v%d[l]%s", v.Index, part)
	}
	return fmt.Sprintf("v%d[l]", v.Index)
}

func (p *pass) statements(list []graph.Statement) (all Lines) {
	for _, s := range list {
		var own Lines
		switch s.Kind {
		case "=":
			own = p.assignments(s.Sets)
		case "if":
			test := own.Spell([]graph.Value{s.Value}, p.leaf)
			own.Block(fmt.Sprintf("if (%s != 0)", test[0]), p.statements(s.Then))
			own.Block("else", p.statements(s.Else))
		case "for":
			turns := own.Spell([]graph.Value{s.Value}, p.leaf)
			body := append(Lines{fmt.Sprintf("cell[%d] = turn;", s.Counter)}, p.statements(s.Then)...)
			own.Block(fmt.Sprintf("for (int turn = 0, turns = %s; turn < turns; turn++)", turns[0]), body)
		default:
			own.Add("return;")
		}
		all.Block("", own)
	}
	return all
}

func (p *pass) assignments(sets []graph.Assignment) (all Lines) {
	var values []graph.Value
	for _, set := range sets {
		values = append(values, set.Re, set.Im, cmp.Or(set.Entry, set.Re))
	}
	results := all.Spell(values, p.leaf)
	for n := range sets {
		all.Add("const complex z%d(%s, %s);", n, results[3*n], results[3*n+1])
		if sets[n].Entry.Node == nil {
			results[3*n+2] = "0"
		}
		all.Add("const int entry%d = %s;", n, results[3*n+2])
	}
	for n, set := range sets {
		if set.Entry.Node == nil {
			all.Add("cell[%d] = z%d;", set.Cell, n)
		}
		if set.Cell < len(p.Params) {
			all.Add("at%d.write(b%[1]d, entry%d, z%[2]d);", set.Cell, n)
		}
	}
	return all
}
