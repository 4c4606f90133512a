package lang

import (
	"errors"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
	"regexp"
	"strings"
	"unicode"
)

// lineEnds makes every line end with a line feed. Go ends a comment there alone.
var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u2028", "\n", "\u2029", "\n", "\u0085", "\n", "\f", "\n", "\v", "\n")

const wholeQuotient = "for a whole quotient, write floor(a/b)"

// checkComments refuses a comment that may be meant as Python's whole quotient: one that follows a value and either
// touches it, or goes on with what reads as a number, a bound name or arithmetic on those.
func (r *reader) checkComments() error {
	var s scanner.Scanner
	file := token.NewFileSet().AddFile("", -1, len(r.text))
	s.Init(file, []byte(r.text), nil, scanner.ScanComments)
	end := -1 // of the last token, if that ends a value
	for {
		pos, kind, text := s.Scan()
		at := file.Offset(pos)
		rest, isComment := strings.CutPrefix(text, "//")
		switch {
		case kind == token.EOF:
			return nil
		case kind == token.COMMENT && isComment && end >= 0 && !strings.Contains(r.text[end:at], "\n"):
			if at == end && strings.TrimLeftFunc(rest, unicode.IsSpace) == rest && rest != "" || r.isDivisor(rest) {
				return r.errorAt(len(head)+at, errors.New("// starts a comment, which here reads like a divisor: "+
					wholeQuotient+"; for a comment, reword it or give it a line of its own"))
			}
		case kind.IsLiteral():
			end = at + len(text)
		case kind == token.RPAREN || kind == token.RBRACK:
			end = at + 1
		case kind != token.COMMENT && text != "\n":
			end = -1
		}
	}
}

// isDivisor reports whether a comment's first statement would be a value, were it no comment.
func (r *reader) isDivisor(comment string) bool {
	first, _, _ := strings.Cut(comment, ";")
	e, err := parser.ParseExpr(first)
	if err != nil {
		return false
	}
	callees, valid := map[ast.Node]bool{}, true
	ast.Inspect(e, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.CallExpr:
			callees[n.Fun] = true
		case *ast.Ident:
			valid = valid && (callees[n] || r.means(n.Name))
		}
		return valid
	})
	return valid
}

// means reports whether a name has a value: it is bound, the language's own, or an abbreviation somewhere in the text.
func (r *reader) means(name string) bool {
	abbreviates := regexp.MustCompile(`(^|[^\pL\d_])` + name + `\s*:=`)
	return r.Bound(name) || name == "pi" || r.axisNamed(name) >= 0 || abbreviates.MatchString(r.text)
}
