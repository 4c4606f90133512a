package expr

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
	"strings"

	"github.com/halogo/halogo/stencil/internal/grid/geom"
)

// Index names the foreign function that a[i] calls.
const Index = "[]"

// ParseFormula reads one expression, which has no neighbours or time levels. It may call the foreign
// functions, with any arguments. What they mean is left to the caller: their Func has a name and no Eval.
func ParseFormula(text string, scope Scope, foreign []string) (*Node, error) {
	if len(text) > maxText {
		return nil, fmt.Errorf("the formula has %d bytes; the limit is %d", len(text), maxText)
	}
	r := &reader{Scope: scope, text: text, foreign: foreign, target: -1}
	if at := strings.Index(text, "//"); at >= 0 {
		return nil, r.errorAt(len(head)+at, errors.New("// would start a comment: for a whole quotient, write floor(a/b)"))
	}
	files := token.NewFileSet()
	e, err := parser.ParseExprFrom(files, "", strings.Repeat(" ", len(head))+text, parser.SkipObjectResolution)
	var syntax scanner.ErrorList
	if errors.As(err, &syntax) {
		syntax[0].Msg = strings.Replace(syntax[0].Msg, "'EOF'", "the end", 1)
		return nil, r.syntaxError(syntax[0])
	} else if err != nil {
		return nil, err
	}
	r.file = files.File(e.Pos())
	return r.whole(e, geom.Vec{})
}

func (r *reader) foreignCall(name string, list []ast.Expr) (*Node, error) {
	args, err := r.values(list, geom.Vec{})
	return &Node{Op: Call, Func: &Func{CUDA: name, Args: len(args)}, Args: args}, err
}
