package gpu

import (
	"math"

	"github.com/halogo/halogo/stencil/internal/kernel/symbolic"
	"github.com/halogo/halogo/stencil/internal/operator/sample"
)

func init() {
	var g symbolic.Graph
	x, number := g.Input(symbolic.Leaf{Kind: symbolic.Coordinate, Index: 1}), g.Input(symbolic.Leaf{Kind: symbolic.Number})
	f := g.Call("where", g.Call("min", x, number), g.Div(g.Call("sin", x), g.Input(symbolic.Leaf{Kind: symbolic.Spline})), g.Const(math.Inf(-1)))
	more = append(more, sample.Program(), sample.FormulaProgram([]*symbolic.Node{f, g.Partial(f, 1)}))
}
