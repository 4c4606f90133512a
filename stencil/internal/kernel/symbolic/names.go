package symbolic

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/halogo/halogo/stencil/internal/kernel/lang"
)

// Names is those of one text.
type Names struct {
	Known map[string]Tensor // one without nodes is being read
	Bound map[string]any    // by the user. Each is read on its first use.
}

// NewNames returns the bound names, and those that every text has. Both may have the same one.
func (g *Graph) NewNames(bound map[string]any, logical, position, jacobian Tensor) Names {
	known := map[string]Tensor{"pi": Scalar(g.Const(math.Pi)), "s": logical, "J": jacobian}
	for axis, x := range position.Nodes {
		known["xyz"[axis:axis+1]] = Scalar(x)
	}
	return Names{known, bound}
}

// All returns, in order, those that a user may write.
func (n Names) All() []string {
	all := slices.AppendSeq(slices.Collect(maps.Keys(n.Known)), maps.Keys(n.Bound))
	slices.Sort(all)
	return slices.DeleteFunc(slices.Compact(all), lang.IsKept)
}

// Resolve returns the value of a name. If that is not known yet, read makes it from what is bound.
func (g *Graph) Resolve(n Names, name string, read func(bound any) Tensor) Tensor {
	t, known := n.Known[name]
	value, bound := n.Bound[name]
	switch {
	case known && t.Nodes == nil:
		return g.Wrong("%s is defined by itself", name)
	case known:
		return t
	case !bound:
		return g.Wrong("there is no name %s; there are %s", name, strings.Join(n.All(), ", "))
	}
	n.Known[name] = Tensor{}
	n.Known[name] = read(value)
	g.Explain(name)
	return n.Known[name]
}
