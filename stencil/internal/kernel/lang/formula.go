package lang

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
	"slices"
	"strings"

	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
)

// Index names the foreign function that a[i] calls.
const Index = "[]"

// ParseFormula reads one expression, which has no neighbours or time levels. It may call the foreign
// functions, with any arguments. What they mean is left to the caller: their Func has a name and no Eval,
// and [Arguments] lists what they were given.
func ParseFormula(text string, scope Scope, foreign []string) (graph.Value, error) {
	if len(text) > maxText {
		return none, fmt.Errorf("the formula has %d bytes; the limit is %d", len(text), maxText)
	}
	r := newReader(text, scope)
	r.foreign = foreign
	if at := strings.Index(text, "//"); at >= 0 {
		return none, r.errorAt(len(head)+at, errors.New("// would start a comment: "+wholeQuotient))
	}
	files := token.NewFileSet()
	e, err := parser.ParseExprFrom(files, "", strings.Repeat(" ", len(head))+text, parser.SkipObjectResolution)
	var syntax scanner.ErrorList
	if errors.As(err, &syntax) {
		syntax[0].Msg = strings.Replace(syntax[0].Msg, "'EOF'", "the end", 1)
		return none, r.syntaxError(syntax[0])
	} else if err != nil {
		return none, err
	}
	r.file = files.File(e.Pos())
	return r.whole(e, geom.Vec{})
}

// List joins the arguments of a foreign call, which may be more than a node has.
var List = &graph.Func{Name: ","}

func (r *reader) foreignCall(name string, exprs []ast.Expr) (graph.Value, error) {
	args, err := r.values(exprs, geom.Vec{})
	if err != nil {
		return none, err
	}
	rest := r.Const(0)
	for _, arg := range slices.Backward(args) {
		rest = r.Call(List, arg, rest)
	}
	return r.Call(&graph.Func{Name: name}, rest), nil
}

// Arguments returns those of a node of a formula, which may be a foreign call.
func Arguments(n *graph.Node) (args []graph.Value) {
	if n.Func == nil || n.Func.Eval != nil || n.Func == List {
		return n.Arguments()
	}
	for rest := n.Args[0]; rest.Func == List; rest = rest.Args[1] {
		args = append(args, rest.Args[0])
	}
	return args
}
