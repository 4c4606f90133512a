// Package emit writes scheduled kernels as CUDA C++ or as C. Values are spelt by one piece of code, so both have the
// same bits. Each device has its own frame of loops around them, in csrc/frames. Nothing of a
// user's text reaches the source.
package emit

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"github.com/halogo/halogo/internal/source"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
)

// Lines is source text.
type Lines []string

// Add appends a line.
func (l *Lines) Add(format string, args ...any) { *l = append(*l, fmt.Sprintf(format, args...)) }

// Block appends lines within braces.
func (l *Lines) Block(head string, inner Lines) {
	*l = append(*l, strings.TrimSpace(head+" {"))
	for _, line := range inner {
		*l = append(*l, "  "+line)
	}
	*l = append(*l, "}")
}

// Leaf spells what a frame provides: loads, kept values, numbers, scalars, the tests of regions,
// and for a Coord its index.
// Only an Entry has an argument.
type Leaf func(v graph.Value, argument string) string

// The nesting of an expression, and the bytes of one that is repeated, are bounded for the compiler's sake.
const deepest, longest = 32, 512

// Spell adds the statements that compute some values, and returns an expression for each.
// A value that is used once stands inline, so a choice calls a library's function only on the side that it takes.
// The others get a name.
func (l *Lines) Spell(values []graph.Value, leaf Leaf) []string {
	return l.spellLanes(values, 1, false, leaf)[0]
}

// spellLanes is Spell for some adjacent points of a row, which share what they can. If ordered is set, each operation
// outside a choice is a statement, for all points in turn. A leaf that adds its load on first need
// then holds its registers briefly.
func (l *Lines) spellLanes(values []graph.Value, lanes int, ordered bool, leaf Leaf) (results [][]string) {
	base := graph.Inline(values...)
	uses, certain, costly, chooses := map[graph.Value]int{}, map[graph.Value]bool{}, map[*graph.Node]bool{}, false
	var steps []graph.Value
	for _, v := range base {
		chooses = chooses || v.Op == graph.Select
		costly[v.Node] = v.Op == graph.Call && v.Func.Library ||
			slices.ContainsFunc(v.Inputs(), func(arg graph.Value) bool { return costly[arg.Node] })
		for lane := range lanes {
			if at := v.Shift(geom.Vec{2: lane}); uses[at] == 0 {
				steps, uses[at] = append(steps, at), -1
			}
		}
	}
	clear(uses)
	for n := range lanes * len(values) {
		v := values[n/lanes].Shift(geom.Vec{2: n % lanes})
		uses[v], certain[v] = uses[v]+1, true
	}
	for _, v := range slices.Backward(steps) {
		for i, arg := range v.Inputs() {
			uses[arg]++
			if negatedFma(v) == i { // which is spelt twice
				uses[arg]++
			}
			certain[arg] = certain[arg] || certain[v] && (v.Op != graph.Select || i == 0 || !costly[v.Node])
		}
	}
	text, depth := map[graph.Value]string{}, map[graph.Value]int{}
	for _, v := range steps {
		var args []string
		for _, arg := range v.Inputs() {
			args, depth[v] = append(args, text[arg]), max(depth[v], depth[arg]+1)
		}
		text[v] = spell(v, args, leaf)
		if v.Op == graph.Select && costly[v.Node] {
			text[v] = "(" + args[0] + " != 0 ? " + args[1] + " : " + args[2] + ")"
		}
		// A load on one side of a choice would keep a loop from being vectorised.
		loads := v.Op == graph.Load || v.Op == graph.Keep
		// A library's function that only choices take is written out for each, or all points would pay for a wall's formula.
		waits := costly[v.Node] && !certain[v] && len(text[v]) < longest
		if loads && chooses || args != nil && (uses[v] > 1 && !waits || ordered && certain[v]) || depth[v] > deepest {
			name := fmt.Sprint("t", len(*l))
			l.Add("const %s %s = %s;", typeOf(v.Single), name, text[v])
			text[v], depth[v] = name, 0
		}
	}
	results = make([][]string, lanes)
	for lane := range results {
		for _, v := range values {
			results[lane] = append(results[lane], text[v.Shift(geom.Vec{2: lane})])
		}
	}
	return results
}

func typeOf(single bool) string {
	if single {
		return "float"
	}
	return "double"
}

// suffixed names a function for a precision, as C's library does.
func suffixed(name string, single bool) string {
	if single {
		return name + "f"
	}
	return name
}

var operators = map[graph.Op]string{graph.Add: " + ", graph.Sub: " - ", graph.Mul: " * ", graph.Div: " / "}

// negatedFma returns which argument is a multiply-add that the value only negates, or else -1.
func negatedFma(v graph.Value) int {
	a, b := v.Args[0], v.Args[1]
	switch {
	case v.Op == graph.Neg && a.Op == graph.Fma, (v.Op == graph.Mul || v.Op == graph.Div) && a.Op == graph.Fma && b.Is(-1):
		return 0
	case v.Op == graph.Mul && a.Is(-1) && b.Op == graph.Fma:
		return 1
	}
	return -1
}

// negated flips the sign bit of a multiply-add. GCC would negate its operands instead, which gives +0 where they cancel.
func negated(name string, single bool) string {
	sign := "-0x7fffffffffffffffLL - 1"
	if single {
		sign = "-0x7fffffff - 1"
	}
	return fmt.Sprintf("%s(%s, -%[2]s, %s)", suffixed("blend", single), name, sign)
}

func spell(v graph.Value, args []string, leaf Leaf) string {
	if i := negatedFma(v); i >= 0 {
		return negated(args[i], v.Single)
	}
	switch v.Op {
	case graph.Const:
		return constant(v.Number(), v.Single)
	case graph.Coord:
		return fmt.Sprintf("(%s + (%s + %s) * %s)",
			constant(v.Line[0], false), leaf(v, ""), constant(v.Number(), false), constant(v.Line[1], false))
	case graph.Add, graph.Sub, graph.Mul, graph.Div:
		return "(" + strings.Join(args, operators[v.Op]) + ")"
	case graph.Neg:
		return "(-" + args[0] + ")"
	case graph.Fma:
		return suffixed("fma", v.Single) + "(" + strings.Join(args, ", ") + ")"
	case graph.Select:
		return suffixed("where", v.Single) + "(" + args[0] + " != 0, " + args[1] + ", " + args[2] + ")"
	case graph.Call:
		return suffixed(v.Func.Name, v.Single) + "(" + strings.Join(args, ", ") + ")"
	case graph.Convert:
		return "((" + typeOf(v.Single) + ")" + args[0] + ")"
	}
	return leaf(v, strings.Join(args, ""))
}

func constant(x float64, single bool) string {
	switch {
	case single && !math.IsNaN(float64(float32(x)-float32(x))):
		return "(" + strconv.FormatFloat(x, 'x', -1, 32) + "f)"
	case single || math.IsNaN(x-x):
		return fmt.Sprintf("((%s)from_bits(%#xULL))", typeOf(single), math.Float64bits(x))
	}
	return "(" + strconv.FormatFloat(x, 'x', -1, 64) + ")"
}

// within spells the test of a region, from the point's global index.
func within(test graph.Value, index [3]string) string {
	terms := []string{"1"}
	for axis, varies := range test.Varies {
		if varies {
			terms = append(terms, fmt.Sprintf("between(%s, %d, %d)",
				plus(index[axis], test.At[axis]), test.Box.Lo[axis], test.Box.Hi[axis]))
		}
	}
	return "(" + strings.Join(terms[min(1, len(terms)-1):], " && ") + ")"
}

func plus(text string, n int) string {
	if n == 0 {
		return text
	}
	return fmt.Sprintf("%s%+d", text, n)
}

// global spells the index in the grid of a local one along an axis.
func global(k *graph.Kernel, axis int, local string) string {
	if k.Periodic[axis] {
		return fmt.Sprintf("wrapped(origin[%d] + %s, %d)", axis, local, k.Shape[axis])
	}
	return fmt.Sprintf("(origin[%d] + %s)", axis, local)
}

// part spells the distance from an operand's first variable to the one that a load reads.
func part(k *graph.Kernel, load graph.Value) string {
	if step := k.Operands[load.Index].Step; step > 0 || load.Part == 0 {
		return fmt.Sprint(step * load.Part)
	}
	return fmt.Sprintf("%d * at%d.step", load.Part, load.Index)
}

// lookedUp spells an operand's index along an axis, from the kernel's.
func lookedUp(o graph.Operand, axis int, index string) string {
	if o.LooksUp(axis) {
		return fmt.Sprintf("b%d[%s]", o.Table, index)
	}
	return index
}

// gathered spells the address of a view's point, from its index and the names of the buffers.
func gathered(o graph.Operand, index string) string {
	var choice strings.Builder
	for i, b := range o.Buffers[1:] {
		fmt.Fprintf(&choice, "(%s & 255) == %d ? b%d : ", index, i+1, b)
	}
	return fmt.Sprintf("(%sb%d) + (%s >> 8)", choice.String(), o.Buffers[0], index)
}

// blended has a dry run store back what it has read. The old values follow the results.
func blended(k *graph.Kernel, roots []graph.Value, results []string, dry string) {
	first := len(k.Stores) + len(k.Sums)
	for n, s := range k.Stores {
		if i := slices.Index(roots[first:], s.To); i >= 0 {
			results[n] = fmt.Sprintf("%s(%s, %s, %s)", suffixed("blend", k.Single), results[n], results[first+i], dry)
		}
	}
}

func frame(name string) *template.Template {
	return template.Must(template.New(name).Parse(source.Frame(name)))
}

func fill(frame *template.Template, data any) string {
	var text strings.Builder
	if err := frame.Execute(&text, data); err != nil {
		panic(err) // the template and its data are both fixed here
	}
	return text.String()
}
