package swarm

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/halogo/halogo/stencil/internal/kernel/lang"
	"github.com/halogo/halogo/stencil/internal/kernel/symbolic"
)

// script is a text with its names bound. Held value n is column n as it was at the start, and after the columns, the result of a step.
type script struct {
	Geometry
	set     *Set
	reading Reading
	names   symbolic.Names
	stale   []string // the names of formulas, which any assignment outdates
	steps   []step
	draws   int
	depth   int // of names within names
}

// step gives one held value.
type step struct {
	node   *symbolic.Node // its value at the point where the particle is then
	column int            // that it sets, or -1

	moves   bool // it is the last of the new coordinates, one an axis, and the particle now takes them
	bounces int  // if it has no node: the axis for which it tells whether the last move was reflected
}

// begin reads no text yet.
func (s *Set) begin(text string, names map[string]any) *script {
	r := s.medium.Read(text)
	c := &script{Geometry: r.Geometry(), set: s, reading: r}
	c.KeepsZeros, c.names = true, c.NewNames(names, c.Logical, c.Position, c.Jacobian)
	for _, a := range s.allAttributes()[1:] {
		first, _ := s.columnsOf(a.Name)
		column := func(entry int) *symbolic.Node { return c.held(symbolic.Held, first+entry) }
		c.names.Known[a.Name] = shaped(a.Entries, column)
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if _, taken := c.names.Known[name]; taken {
			c.Fail("the name %s is the particles' own: bind another", name)
		}
	}
	return c
}

// shaped returns a scalar for one entry, and otherwise a vector.
func shaped(entries int, entry func(int) *symbolic.Node) symbolic.Tensor {
	if entries == 1 {
		return symbolic.Scalar(entry(0))
	}
	return symbolic.Build([]int{entries}, entry)
}

func (c *script) held(kind symbolic.Kind, n int) *symbolic.Node {
	return c.Input(symbolic.Leaf{Kind: kind, Index: n})
}

func (c *script) scope() symbolic.Scope {
	return symbolic.Scope{Graph: c.Graph, Lookup: c.lookup, Inverse: c.Inverse, Normals: c.Normals, Draw: c.draw}
}

func (c *script) draw() *symbolic.Node {
	if c.depth > 0 {
		return c.Fail(`a bound formula has no random numbers, as it could stand for one or for many: write "r := uniform()" in the text`)
	}
	c.draws++
	return c.held(symbolic.Random, c.draws-1)
}

func (c *script) lookup(name string) symbolic.Tensor {
	return c.Resolve(c.names, name, func(value any) symbolic.Tensor { return c.bind(name, value) })
}

func (c *script) bind(name string, value any) symbolic.Tensor {
	const deepest, mostEntries = 64, 64
	c.depth++
	defer func() { c.depth-- }()
	list := reflect.ValueOf(value)
	switch {
	case c.depth > deepest:
		return c.Wrong("names are nested over %d deep", deepest)
	case list.Kind() == reflect.String:
		c.stale = append(c.stale, name)
		return c.scope().Read(list.String())
	case list.Kind() == reflect.Func && list.Type().NumIn() > 0:
		return c.Wrong("a Go function of the position cannot run on the device: bind a formula")
	case list.Kind() != reflect.Slice && list.Kind() != reflect.Array:
		return c.reading.Bind(value)
	case list.Len() == 0 || list.Len() > mostEntries:
		return c.Wrong("a slice is a vector of 1 to %d entries, not %d; a value for each particle is an attribute", mostEntries, list.Len())
	}
	entries := make([]symbolic.Tensor, list.Len())
	for i := range entries {
		entries[i] = c.bind(name, list.Index(i).Interface())
	}
	return c.Stack(entries)
}

// scalar reads a formula whose value is one.
func (c *script) scalar(formula string) *symbolic.Node {
	value := c.scope().Read(formula)
	if len(value.Nodes) != 1 {
		return c.Fail("%q is %v, and must be a scalar", formula, value)
	}
	return value.Nodes[0]
}

// run reads equations.
func (c *script) run(equations string) {
	c.scope().Run(equations, c.names.All(), func(name string, entry int, value symbolic.Tensor) {
		c.assign(name, entry, value)
		for _, formula := range c.stale {
			delete(c.names.Known, formula)
		}
		c.stale = nil
	})
}

func (c *script) assign(name string, entry int, value symbolic.Tensor) {
	first, entries := c.set.columnsOf(name)
	axis := slices.Index([]string{"x", "y", "z"}[:len(c.Logical.Nodes)], name)
	switch {
	case lang.IsKept(name):
		c.names.Known[name] = value
	case axis >= 0 && !slices.Equal(c.Position.Nodes, c.Logical.Nodes):
		c.Fail("under a mapping a particle moves in the box: write \"s += dt*dot(inv(J), velocity)\"")
	case axis >= 0 && entry == lang.Whole:
		c.move(c.replaced(c.Logical, axis, value))
	case name == "s":
		c.move(c.replaced(c.Logical, entry, value))
	case entries == 0 || name == "id":
		c.Fail("%s cannot be set: only the position and the attributes can, and \":=\" declares a new name", name)
	default:
		c.setAttribute(name, first, c.replaced(c.names.Known[name], entry, value))
	}
}

// replaced returns the entries of a value once one of them, or the whole, is set. A scalar serves all entries.
func (c *script) replaced(old symbolic.Tensor, entry int, value symbolic.Tensor) []*symbolic.Node {
	nodes := slices.Clone(old.Nodes)
	switch {
	case entry >= len(nodes):
		c.Fail("this is %v, and has no entry %d", old, entry)
	case entry == lang.Whole && value.Matches(old):
		copy(nodes, value.Nodes)
	case len(value.Nodes) != 1:
		c.Fail("the right side is %v, which does not suit the left", value)
	case entry == lang.Whole && symbolic.Leaves(value.Nodes, symbolic.Random) != nil:
		c.Fail("all entries would get one random number: draw each in vec(...)")
	case entry == lang.Whole:
		nodes = slices.Repeat(value.Nodes, len(nodes))
	default:
		nodes[entry] = value.Nodes[0]
	}
	return nodes
}

// add returns the leaf for a new step's value.
func (c *script) add(kind symbolic.Kind, s step) *symbolic.Node {
	c.steps = append(c.steps, s)
	return c.held(kind, c.set.width()+len(c.steps)-1)
}

func (c *script) setAttribute(name string, first int, nodes []*symbolic.Node) {
	old := c.names.Known[name].Nodes
	c.names.Known[name] = shaped(len(nodes), func(entry int) *symbolic.Node {
		if nodes[entry] == old[entry] {
			return old[entry]
		}
		return c.add(symbolic.Held, step{node: nodes[entry], column: first + entry})
	})
}

// nodes returns those of the steps, and a description of the rest of them.
func (c *script) nodes() (nodes []*symbolic.Node, facts string) {
	var text strings.Builder
	for _, s := range c.steps {
		fmt.Fprint(&text, s.column, s.moves, s.node == nil, " ")
		if s.node != nil {
			nodes = append(nodes, s.node)
		}
	}
	return nodes, text.String()
}
