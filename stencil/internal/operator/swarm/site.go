package swarm

import (
	"go/token"
	"slices"

	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/kernel"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
	"github.com/halogo/halogo/stencil/internal/kernel/symbolic"
)

type value = graph.Value

// site is a particle within one kernel. It turns a call's symbolic values into the kernel's.
type site struct {
	graph.Sparse
	call    *call
	columns []value       // as they are now
	held    map[int]value // by the number of a script's held value
	lower   func(value) value
	tables  []float64
	placed  []span // each table
}

// A kernel's buffers are its tables, the further numbers, its results, the sources and the columns.
// Its operands are the results and the columns.
const (
	tablesBuffer = iota
	numbersBuffer
	resultsBuffer
	firstSource
)

var alongParticles = [3]bool{true, false, true}

// newSite returns one at the start of a kernel that has so many columns.
func (c *call) newSite(columns int) *site {
	t := &site{Sparse: graph.Sparse{Graph: &graph.Graph{}}, call: c, held: map[int]value{}}
	for column := range columns {
		t.columns = append(t.columns, t.stored(column))
	}
	t.arrive()
	return t
}

// observer returns a site for formulas, in which the attributes are as they are stored.
func (c *call) observer() *site {
	t := c.newSite(c.set.width() + c.lists)
	for column, v := range t.columns {
		t.held[column] = v
	}
	return t
}

// stored returns a column as it is in memory.
func (t *site) stored(column int) value { return t.Load(1+column, 0, alongParticles) }

// result returns a row of the results.
func (t *site) result(row int) value { return t.Load(0, row, alongParticles) }

func (t *site) number(n int) value { return t.Make(graph.Recipe{Op: graph.Live, Index: n}) }

func (t *site) position() []value { return t.columns[:len(t.call.set.axes)] }

// arrive follows each change of the position.
func (t *site) arrive() { t.lower = t.Substitute(t.leaf) }

// value returns that of a node at the particle's present position.
func (t *site) value(n *symbolic.Node) value { return t.lower(value{Node: n}) }

func (t *site) leaf(v value) value {
	if v.Op == graph.Const {
		return t.Const(v.Number())
	}
	switch l := symbolic.LeafOf(v.Node); l.Kind {
	case symbolic.Coordinate:
		return t.columns[l.Index]
	case symbolic.Spline:
		return t.gather(l.Index, l.Order)
	case symbolic.Random:
		sequence := t.Add(t.number(drawnNumber), t.Const(float64(l.Index)))
		return t.Call(graph.Draw, t.columns[t.call.set.idColumn()], sequence, t.number(seedNumber))
	case symbolic.Opaque:
		return t.columns[t.call.set.width()+l.Index]
	case symbolic.Number:
		if further := textNumbers + l.Index - len(graph.Numbers{}); further >= 0 {
			return t.Entry(numbersBuffer, t.Const(0), further)
		}
		return t.number(textNumbers + l.Index)
	default:
		return t.held[l.Index]
	}
}

func (t *site) is(a value, op token.Token, b value) value { return t.Call(graph.Tests[op], a, b) }

func (t *site) where(test, a, b value) value { return t.Call(graph.Funcs["where"], test, a, b) }

func (t *site) apply(function string, args ...value) value {
	return t.Call(graph.Funcs[function], args...)
}

// clamp returns a number from lo to hi, even for a NaN.
func (t *site) clamp(x value, lo, hi float64) value {
	x = t.where(t.is(x, token.GTR, t.Const(lo)), x, t.Const(lo))
	return t.where(t.is(x, token.LSS, t.Const(hi)), x, t.Const(hi))
}

// compile adds a kernel to a program. The site may be used for further ones.
func (t *site) compile(p *program, name string, stores []graph.Store, sums ...graph.Sum) {
	k := &graph.Kernel{Graph: t.Graph, Name: name, Stores: stores, Sums: slices.Clone(sums)}
	for n := range k.Sums {
		k.Sums[n].Tally = n
	}
	k.Operands = []graph.Operand{{Buffers: []int{resultsBuffer}, Varies: alongParticles}}
	for column := range t.columns {
		k.Operands = append(k.Operands, graph.Operand{Buffers: []int{firstSource + len(t.call.sources) + column}, Varies: alongParticles})
	}
	// On the host a schedule hardly matters, as these kernels are bound by their arithmetic.
	sweep := kernel.New(p.Device, k, kernel.Setting{Tuned: p.Device.Traits().Queues})
	p.Defer(sweep.Close)
	p.kernels = append(p.kernels, &compiled{
		Sweep: sweep, sums: k.Sums, tables: device.Upload(&p.Pool, t.tables), columns: len(t.columns), launches: map[int]kernel.Launch{},
	})
}
