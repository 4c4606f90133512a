package algebra

import (
	"fmt"
	"strconv"
	"strings"
	"text/template"

	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/internal/source"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

var skeleton = template.Must(template.New("pass").Parse(source.Kernel("pass.cu.tmpl")))

// Program returns the pass's kernel, with reproducible sums if exact is set.
func Program[T mesh.Number](p *Pass, exact bool) nvrtc.Program {
	type parameter struct {
		Name, Kind    string
		Read, Written bool
	}
	data := struct {
		Name, Guard  string
		Params       []parameter
		Body, Tail   []string
		Sums, Locals int
		Maxima       uint
	}{Name: p.name, Guard: "0", Body: lines(p.body), Tail: lines(p.tail), Sums: len(p.sums), Locals: p.locals}
	if p.guard != nil {
		data.Guard = text(p.guard)
	}
	for i, q := range p.params {
		data.Params = append(data.Params, parameter{fmt.Sprint("p", i), q.kind, q.read, q.written})
	}
	for i, s := range p.sums {
		if s.isMaximum() {
			data.Maxima |= 1 << i
		}
	}
	var b strings.Builder
	if err := skeleton.Execute(&b, data); err != nil {
		panic(err) // the template and its data are both fixed here
	}
	program := source.Program[T]("pass.cu", b.String(), p.name)
	program.Headers["sums.h"] = source.Kernel("sums.h")
	program.Options = append(program.Options, "-DPASS="+p.name, fmt.Sprint("-DEXACT=", flag(exact)))
	return program
}

func lines(list []statement) (all []string) {
	for _, s := range list {
		switch s.kind {
		case "sum":
			n := s.values[0]
			all = append(all, fmt.Sprintf("add_%s(sums + %d, %s);", n.op, n.index, arguments(n, n.op == "dot")))
		case "=":
			all = append(all, assignment(s))
		case "if":
			all = append(all, fmt.Sprintf("if (%s != 0) { %s } else { %s }", text(s.values[0]), block(s.then), block(s.otherwise)))
		case "for":
			all = append(all, fmt.Sprintf("for (int k = 0, n = re(%s); k < n; k++) { %s = k; %s }", text(s.values[0]), text(s.targets[0]), block(s.then)))
		default:
			all = append(all, "return;")
		}
	}
	return all
}

func block(list []statement) string { return strings.Join(lines(list), " ") }

func assignment(s statement) string {
	if s.targets[0].vector {
		return fmt.Sprintf("%s = %s;", text(s.targets[0]), asElement(s.values[0]))
	}
	var values, stores strings.Builder
	for i, target := range s.targets {
		fmt.Fprintf(&values, "const S t%d = %s; ", i, text(s.values[i]))
		switch target.op {
		case element:
			fmt.Fprintf(&stores, "p%d_at.write(p%[1]d_cells, re(%s), t%d); ", target.index, text(target.args[0]), i)
		case scalar:
			fmt.Fprintf(&stores, "p%d_at.write(p%[1]d_cells, 0, p%[1]d = t%d); ", target.index, i)
		default:
			fmt.Fprintf(&stores, "%s = t%d; ", text(target), i)
		}
	}
	return "{ " + values.String() + stores.String() + "}"
}

// asElement rounds a scalar operand to the vectors' type.
func asElement(n *node) string {
	if n.vector {
		return text(n)
	}
	return "T(" + text(n) + ")"
}

func arguments(n *node, asElements bool) string {
	args := make([]string, len(n.args))
	for i, arg := range n.args {
		if args[i] = text(arg); asElements {
			args[i] = asElement(arg)
		}
	}
	return strings.Join(args, ", ")
}

func text(n *node) string {
	switch n.op {
	case constant:
		return "S(" + strconv.FormatFloat(n.value, 'x', -1, 64) + ")"
	case vector:
		return fmt.Sprintf("p%d[l]", n.index)
	case scalar:
		return fmt.Sprint("p", n.index)
	case local:
		return fmt.Sprintf("local[%d]", n.index)
	case element:
		return fmt.Sprintf("p%d_at.read(p%[1]d_cells, re(%s))", n.index, text(n.args[0]))
	case "dot":
		return fmt.Sprintf("scalar(complex(sums[%d].value(), sums[%d].value()))", n.index, n.index+1)
	case "squares", "sumabs", "maxabs", "total", "largest":
		return fmt.Sprintf("S(sums[%d].value())", n.index)
	case "conj":
		return "conj(" + text(n.args[0]) + ")"
	case "negate":
		return "(-" + text(n.args[0]) + ")"
	case "not":
		return "S(" + text(n.args[0]) + " == 0)"
	}
	if len(n.args) == 1 || scalarArity[n.op] > 0 {
		return "scalar_" + n.op + "(" + arguments(n, false) + ")"
	}
	a, b := text(n.args[0]), text(n.args[1])
	switch n.op {
	case "==", "!=":
		return "S(" + a + " " + n.op + " " + b + ")"
	case "<", "<=", ">", ">=":
		return "S(re(" + a + ") " + n.op + " re(" + b + "))"
	case "&&", "||":
		return "S(" + a + " != 0 " + n.op + " " + b + " != 0)"
	}
	if n.vector {
		a, b = asElement(n.args[0]), asElement(n.args[1])
	}
	return "(" + a + " " + n.op + " " + b + ")"
}
