package element

import (
	"errors"
	"fmt"
	"slices"

	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/expr"
	"github.com/halogo/halogo/stencil/internal/gpu"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
)

// equations is a text with its names bound.
type equations[T stencil.Real] struct {
	backend *Backend[T]
	names   Names
	updates []expr.Update

	sources   []Operand[T]
	labels    []string       // a name of each
	variables []gpu.Variable // the parser's operands
	cells     []*algebra.Scalar[T]
	live      expr.Changing

	values  map[string][]int // the operands of each name from ":="
	repeats []int            // of each statement so far: the variables of its names without an index
	current int              // the one that those stand for now
}

// Compile returns the kernel for equations in the language of package fd, without neighbours or time levels. They
// hold at each row and element, in order. A matrix of one row or of one element that is only read serves all.
//
// An equation in which a name with several variables has no index holds for each of them at once, as in "u = u/u[0]".
// A name from ":=" keeps the value that it gets there. A scalar from [Backend.NewScalar] takes sum, max or min over all points,
// and such variables, of all ranks; no equation of the same kernel may read it.
//
// What is written may share no point with another operand, as the result would depend on the order of the points.
func (b *Backend[T]) Compile(equations string, names Names) (*Kernel, error) {
	if err := b.usable(); err != nil {
		return nil, wrap("Backend.Compile", err)
	}
	k := b.newKernel()
	return k.done("Backend.Compile", b.compile(k, equations, names))
}

func (b *Backend[T]) newKernel() *Kernel { return &Kernel{life: newResource(b.grid, "kernel")} }

// compile adds the equations' tasks to a kernel.
func (b *Backend[T]) compile(k *Kernel, text string, names Names) error {
	e := &equations[T]{backend: b, names: names, values: map[string][]int{}}
	if err := e.parse(text); err != nil {
		return err
	}
	rows, elements, err := e.extent()
	if err != nil {
		return err
	}
	sums, err := e.arrange(k, rows, elements)
	if err == nil {
		err = e.checkWrites(rows, elements)
	}
	if err != nil {
		return err
	}
	t, err := e.task(rows, elements)
	if err != nil {
		return err
	}
	for _, t := range append([]*task{t}, sums...) {
		k.add(t)
	}
	return nil
}

func (e *equations[T]) parse(text string) (err error) {
	e.updates, err = expr.Parse(text, expr.Scope{Shape: geom.Vec{1, 1, 1}, Single: sizeOf[T]() == 4, Elements: e, Lookup: e.lookup})
	return err
}

// extent returns the rows and the elements at which the equations hold.
func (e *equations[T]) extent() (rows, elements int, err error) {
	if len(e.sources) == 0 {
		return 0, 0, errors.New("the equations name no matrix and no view")
	}
	rows, elements = 1, 1
	for _, o := range e.sources {
		r, _, n := o.Shape()
		if rows = max(rows, r); n != 1 {
			elements = n
		}
	}
	for i, o := range e.sources {
		_, isView := o.(*View[T])
		if r, _, n := o.Shape(); r != rows && r != 1 || n != elements && (n != 1 || isView) {
			return 0, 0, fmt.Errorf("mismatched shapes: %s has %s, and the equations are for %d rows and %d elements", e.labels[i], describe(o.Shape()), rows, elements)
		}
	}
	return rows, elements, nil
}

// arrange settles what the repeats of each statement write, and returns the tasks that then add up the terms of sums.
func (e *equations[T]) arrange(k *Kernel, rows, elements int) (sums []*task, err error) {
	var arranged []expr.Update
	rest := e.updates
	for _, n := range e.repeats {
		statement := rest[:n:n]
		if rest = rest[n:]; statement[0].Reduce != "" {
			var sum *task
			sum, err = e.placeTerms(k, statement, rows, elements)
			sums = append(sums, sum)
		} else if n > 1 {
			statement, err = e.atOnce(statement)
		}
		if err != nil {
			return nil, err
		}
		arranged = append(arranged, statement...)
	}
	e.updates = arranged
	return sums, nil
}

// atOnce has all repeats read before any writes, where that matters.
func (e *equations[T]) atOnce(repeats []expr.Update) ([]expr.Update, error) {
	if repeats[0].Target == repeats[1].Target {
		return nil, fmt.Errorf("an equation sets one variable from each of %d: give the names on its right an index", len(repeats))
	}
	for i, u := range repeats {
		if slices.ContainsFunc(repeats[i+1:], func(later expr.Update) bool { return later.Value.Uses(expr.Load, u.Target) }) {
			repeats[i].Target = e.temporary()
			repeats = append(repeats, expr.Update{Target: u.Target, Value: &expr.Node{Op: expr.Load, Operand: repeats[i].Target}})
		}
	}
	return repeats, nil
}

// placeTerms has a sum write its terms to a matrix of the kernel's own.
func (e *equations[T]) placeTerms(k *Kernel, repeats []expr.Update, rows, elements int) (*task, error) {
	sum := repeats[0]
	if slices.ContainsFunc(e.updates, func(u expr.Update) bool { return u.Value.Uses(expr.Cell, sum.Cell) }) {
		return nil, errors.New("a scalar that takes a sum cannot be read by the same kernel: make two")
	}
	if err := e.backend.takesSum(e.cells[sum.Cell]); err != nil {
		return nil, err
	}
	if r, n := e.span(sum.Value); r > 0 && (r != rows || n != elements) {
		return nil, fmt.Errorf("a sum over %d rows and %d elements would count them again in a kernel over %d and %d: make two", r, n, rows, elements)
	}
	terms, err := e.backend.matrix(rows, len(repeats), elements)
	if err != nil {
		return nil, err
	}
	k.life.adopt(terms.life)
	e.sources, e.labels = append(e.sources, terms), append(e.labels, sum.Reduce)
	for v := range repeats {
		repeats[v].Target = expr.Place(&e.variables, gpu.Variable{Source: len(e.sources) - 1, Index: v})
	}
	return e.backend.reduction(sum.Reduce, algebra.Reductions[sum.Reduce], e.cells[sum.Cell], terms), nil
}

// span returns the rows and the elements of the operands that a value comes from. A constant has no rows.
func (e *equations[T]) span(value *expr.Node) (rows, elements int) {
	elements = 1
	seen := map[int]bool{}
	var visit func(*expr.Node)
	visit = func(n *expr.Node) {
		if n.Op != expr.Load || seen[n.Operand] {
			return
		}
		seen[n.Operand] = true
		if source := e.variables[n.Operand].Source; source >= 0 {
			r, _, count := e.sources[source].Shape()
			if rows = max(rows, r); count != 1 {
				elements = count
			}
			return
		}
		for _, u := range e.updates {
			if u.Reduce == "" && u.Target == n.Operand {
				u.Value.Walk(visit)
			}
		}
	}
	value.Walk(visit)
	return rows, elements
}

func (e *equations[T]) writes(source int) bool {
	return slices.ContainsFunc(e.updates, func(u expr.Update) bool { return e.variables[u.Target].Source == source })
}

func (e *equations[T]) checkWrites(rows, elements int) error {
	for i, o := range e.sources {
		if !e.writes(i) {
			continue
		}
		if r, _, n := o.Shape(); r != rows || n != elements {
			return fmt.Errorf("mismatched shapes: %s has %s, and is written at %d rows and %d elements", e.labels[i], describe(o.Shape()), rows, elements)
		} else if err := checkWritten(o); err != nil {
			return fmt.Errorf("%s %w", e.labels[i], err)
		}
		for j, other := range e.sources {
			if j != i && overlap(o, other) {
				return fmt.Errorf("aliased operands: %s is written, and shares a point with %s", e.labels[i], e.labels[j])
			}
		}
	}
	return nil
}
