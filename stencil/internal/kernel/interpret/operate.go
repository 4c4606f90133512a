package interpret

import (
	"cmp"
	"math"

	"github.com/halogo/halogo/stencil/internal/kernel/graph"
)

// operate computes a row of a node from those of its arguments. Each loop has one operation, so Go can fuse none.
func operate(n *graph.Node, y, a, b, c []float64) {
	a, b, c = a[:len(y)], b[:len(y)], c[:len(y)]
	switch {
	case n.Op == graph.Add:
		for k := range y {
			y[k] = a[k] + b[k]
		}
	case n.Op == graph.Sub:
		for k := range y {
			y[k] = a[k] - b[k]
		}
	case n.Op == graph.Mul:
		for k := range y {
			y[k] = a[k] * b[k]
		}
	case n.Op == graph.Div:
		for k := range y {
			y[k] = a[k] / b[k]
		}
	case n.Op == graph.Neg:
		for k := range y {
			y[k] = -a[k]
		}
	case n.Op == graph.Fma && n.Single:
		for k := range y {
			y[k] = addToOdd(float64(a[k]*b[k]), c[k]) // the product is exact
		}
	case n.Op == graph.Fma:
		for k := range y {
			y[k] = math.FMA(a[k], b[k], c[k])
		}
	case n.Op == graph.Convert:
		copy(y, a)
	default:
		eval := cmp.Or(n.Func, where).Eval
		for k := range y {
			y[k] = eval(a[k], b[k], c[k])
		}
	}
	for k := 0; k < len(y) && n.Single; k++ {
		y[k] = float64(float32(y[k]))
	}
}

var where = graph.Funcs["where"]

// addToOdd returns a sum that rounds to float32 as the exact one does. Where rounding it to float64 might have made a
// tie, it moves one place towards the exact sum.
func addToOdd(a, b float64) float64 {
	sum := a + b
	if math.Float64bits(sum)&(1<<28-1) != 0 {
		return sum
	}
	part := sum - a
	if lost := (a - (sum - part)) + (b - part); lost > 0 || lost < 0 {
		return math.Nextafter(sum, math.Copysign(math.Inf(1), lost))
	}
	return sum
}

// Tail is the scalars of one run of a pass.
type Tail struct {
	Cells  []complex128   // the parameters as they were at the start, and then the tail's own
	Memory [][]complex128 // by parameter: from its place on, if it has one
	Totals []Sum
}

// Value computes a scalar.
func (t *Tail) Value(v graph.Value) float64 {
	var x [4][1]float64
	for i, arg := range v.Arguments() {
		x[i][0] = t.Value(arg)
	}
	switch v.Op {
	case graph.Const:
		return v.Number()
	case graph.Cell:
		return partOf(t.Cells[v.Index], v.Part)
	case graph.Entry:
		return partOf(t.Memory[v.Index][int(x[0][0])], v.Part)
	case graph.Total:
		return t.Totals[v.Index].Value()
	}
	operate(v.Node, x[3][:], x[0][:], x[1][:], x[2][:])
	return x[3][0]
}

// Run does some statements, and reports whether it has reached a return.
func (t *Tail) Run(list []graph.Statement) (returned bool) {
	for i := 0; i < len(list) && !returned; i++ {
		switch s := &list[i]; {
		case s.Kind == "=":
			t.assign(s.Sets)
		case s.Kind == "if" && t.Value(s.Value) != 0:
			returned = t.Run(s.Then)
		case s.Kind == "if":
			returned = t.Run(s.Else)
		case s.Kind == "for":
			for turn, turns := 0, int(t.Value(s.Value)); turn < turns && !returned; turn++ {
				t.Cells[s.Counter] = complex(float64(turn), 0)
				returned = t.Run(s.Then)
			}
		default:
			returned = true
		}
	}
	return returned
}

// assign computes all the values before it sets any target.
func (t *Tail) assign(sets []graph.Assignment) {
	if len(sets) == 0 {
		return
	}
	set, entry := &sets[0], 0
	z := complex(t.Value(set.Re), t.Value(set.Im))
	if set.Entry.Node != nil {
		entry = int(t.Value(set.Entry))
	}
	t.assign(sets[1:])
	if set.Entry.Node == nil {
		t.Cells[set.Cell] = z
	}
	if set.Cell < len(t.Memory) {
		t.Memory[set.Cell][entry] = z
	}
}
