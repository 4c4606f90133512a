package swarm

import (
	"fmt"
	"go/token"
	"maps"
	"slices"

	"github.com/halogo/halogo/stencil/internal/kernel/graph"
	"github.com/halogo/halogo/stencil/internal/kernel/symbolic"
)

// A particle that has moved may be on another rank's ground. So a script is cut where it reads a field after a move: one
// kernel ends, the particles settle, and the next goes on. The values that it still needs travel in further columns.

// A kernel that moves particles gives the largest of their statuses. From faults on, a status is faults*(id + 1) + its cause.
const (
	stays = iota
	leaves
	faults
)

// The causes.
const (
	notFinite = iota
	outside
)

// stage is one kernel of a script, while it is being made.
type stage struct {
	*site
	start   []value // the columns
	moved   bool
	bounces []value // by axis, of the last move

	gone, notFinite, outside value
}

// stages compiles a script. Fresh particles start at the low corner with attributes of 0, on any rank.
func (c *call) stages(p *program, fresh bool) {
	width := c.set.width()
	g := &stage{site: c.observer(), moved: fresh}
	if fresh {
		g.create()
	}
	g.start, p.columns = slices.Clone(g.columns), width
	lastUse := c.lastUses()
	for i, s := range c.steps {
		if _, used := lastUse[width+i]; !used {
			continue
		} else if g.moved && s.node != nil && symbolic.Leaves([]*symbolic.Node{s.node}, symbolic.Spline) != nil {
			g = g.next(p, func(held int) bool { return lastUse[held] >= i })
		}
		g.step(i)
	}
	g.columns = g.columns[:width]
	g.end(p)
	if p.columns > mostColumns {
		p.Fail(fmt.Errorf("with the values that last across a move, a particle has %d entries, and the limit is %d", p.columns, mostColumns))
	}
}

// lastUses returns the last step that needs each held value, for those that have an effect.
func (c *call) lastUses() map[int]int {
	width, last := c.set.width(), map[int]int{}
	use := func(held, by int) { last[held] = max(last[held], by) }
	for i, s := range slices.Backward(c.steps) {
		if s.column >= 0 {
			use(width+i, i)
		}
		for axis := 0; s.moves && axis < len(c.set.axes); axis++ {
			use(width+i-axis, i)
		}
		if _, used := last[width+i]; used && s.node != nil {
			for _, leaf := range symbolic.Leaves([]*symbolic.Node{s.node}, symbolic.Held, symbolic.Earlier) {
				use(leaf.Index, i)
			}
		}
	}
	return last
}

func (g *stage) create() {
	s := g.call.set
	for column := range g.columns {
		g.columns[column] = g.Const(0)
	}
	for axis, a := range s.axes {
		g.columns[axis] = g.Const(a.Breaks[0])
	}
	g.columns[s.idColumn()] = g.Add(g.number(firstIDNumber), g.Add(g.Mul(g.Const(rowLength), g.Index(0)), g.Index(2)))
	for column, v := range g.columns {
		g.held[column] = v
	}
}

func (g *stage) step(i int) {
	s, held := g.call.steps[i], g.call.set.width()+i
	if s.node == nil {
		g.held[held] = g.Or(g.bounces[s.bounces])
		return
	}
	g.held[held] = g.value(s.node)
	if s.column >= 0 {
		g.columns[s.column] = g.held[held]
	}
	if !s.moves {
		return
	}
	var now landing
	var broken value
	g.moved, g.bounces = true, make([]value, len(g.position()))
	for axis, old := range g.position() {
		x := g.held[held+1-len(g.bounces)+axis]
		if x == old {
			continue
		}
		l := g.land(axis, x)
		g.columns[axis], g.bounces[axis] = l.x, l.bounces
		now.gone, now.outside = g.or(now.gone, l.gone), g.or(now.outside, l.outside)
		broken = g.or(broken, g.is(g.Op(graph.Sub, x, x), token.NEQ, g.Const(0)))
	}
	g.notFinite = g.or(g.notFinite, g.unless(broken, g.gone))
	g.gone = g.or(g.gone, now.gone)
	g.outside = g.or(g.outside, g.unless(now.outside, g.gone))
	g.arrive()
}

// next ends the stage, and returns the one after it.
func (g *stage) next(p *program, needed func(held int) bool) *stage {
	width, columnOf := g.call.set.width(), map[int]int{}
	g.columns = g.columns[:width]
	for _, held := range slices.Sorted(maps.Keys(g.held)) {
		if !needed(held) {
			continue
		} else if !slices.Contains(g.columns, g.held[held]) {
			g.columns = append(g.columns, g.held[held])
		}
		columnOf[held] = slices.Index(g.columns, g.held[held])
	}
	next := &stage{site: g.call.newSite(len(g.columns))}
	next.start, next.bounces = slices.Clone(next.columns), make([]value, len(g.bounces))
	for held, column := range columnOf {
		next.held[held] = next.columns[column]
	}
	p.columns = max(p.columns, len(g.columns))
	g.end(p)
	return next
}

// end compiles the stage. A particle with a fault keeps all the values that it came with.
func (g *stage) end(p *program) {
	var stores []graph.Store
	fault, final := g.or(g.notFinite, g.outside), slices.Clone(g.columns)
	for column, v := range g.columns {
		if column < g.call.set.width() {
			final[column] = g.choose(fault, g.start[column], v)
		}
		if final[column] != g.stored(column) {
			stores = append(stores, graph.Store{To: g.stored(column), Value: final[column]})
		}
	}
	kept := len(g.columns)
	g.columns = slices.Concat(final, g.start[min(kept, len(g.start)):]) // so that all which it reads are its operands
	var sums []graph.Sum
	if g.moved {
		key := g.choose(g.unless(g.gone, fault), g.goneKey(), g.key(g.position()))
		stores = append(stores, graph.Store{To: g.result(0), Value: key})
		sums = []graph.Sum{{Terms: g.status(key), Max: true}, {Terms: g.changesCell(g.start)}}
	}
	g.compile(p, "particle_push", stores, sums...)
	p.kernels[len(p.kernels)-1].kept = kept
}

// status returns that of a particle with a key.
func (g *stage) status(key value) value {
	s := g.call.set
	code := g.Mul(g.Const(faults), g.Add(g.start[s.idColumn()], g.Const(1)))
	status := g.choose(g.outside, g.Add(code, g.Const(outside)), g.is(key, token.GEQ, g.parameter(s.cells())))
	return g.choose(g.notFinite, g.Add(code, g.Const(notFinite)), status)
}
