package element

import (
	"errors"
	"fmt"
	"slices"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
	"github.com/halogo/halogo/stencil/internal/kernel/lang"
)

// equations is a text with its names bound.
type equations[T stencil.Real] struct {
	backend *Backend[T]
	names   Names
	graph   graph.Graph
	updates []graph.Update

	sources   []Operand[T]
	labels    []string   // a name of each
	variables []variable // the parser's operands
	cells     []*algebra.Scalar[T]
	live      lang.Changing

	folds []fold // if there are any, the kernel has one point for each element

	values  map[string][]int // the operands of each name from ":="
	repeats []int            // of each statement so far: the variables of its names without an index
	current int              // the one that those stand for now
}

// Compile returns the kernel for equations in the language of package fd, without neighbours or time levels. They
// hold at each row and element, in order. A matrix of one row or of one element that is only read serves all.
//
// An equation in which a name with several variables has no index holds for each of them at once, as in "u = u/u[0]".
// A name from ":=" keeps the value that it gets there. A scalar from [Backend.NewScalar] takes sum, max or min over all
// points, and such variables, of all ranks; no equation of the same kernel may read it.
//
// A matrix of one row, or a view, takes sum, max or min over each element's rows, as in "mean = sum(weight*u)".
// A kernel with such equations has no others but ":=", and does not read what they set.
//
// What is written may share no point with another operand, as the result would depend on the order of the points.
func (b *Backend[T]) Compile(equations string, names Names) (*Kernel, error) {
	if err := b.usable(); err != nil {
		return nil, wrap("Backend.Compile", err)
	}
	k := b.newKernel()
	return k.done("Backend.Compile", b.compile(k, equations, names))
}

func (b *Backend[T]) newKernel() *Kernel { return &Kernel{life: newResource(b.home, "kernel")} }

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
	work := algebra.NewWorkspace(b.home)
	k.life.own(work.Close)
	sums, err := e.arrange(work, rows, elements)
	if err == nil && e.folds != nil {
		err = e.checkFolds(rows)
		rows = 1
	}
	if err == nil {
		err = e.checkWrites(rows, elements)
	}
	if err == nil && len(sums) > 0 {
		err = work.Reserve(len(sums))
	}
	if err != nil {
		return err
	}
	t, err := e.task(rows, elements, work)
	if err != nil {
		return err
	}
	for _, t := range append([]*task{t}, sums...) {
		k.add(t)
	}
	return nil
}

func (e *equations[T]) parse(text string) error {
	e.graph.Single = elem.Size[T]() == 4
	system, err := lang.Parse(text, lang.Scope{
		Graph: &e.graph, Partition: geom.Partition{Shape: geom.Vec{1, 1, 1}}, Elements: e, Lookup: e.lookup, Names: lang.Names(e.names),
	})
	e.updates = system.Updates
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
			return 0, 0, fmt.Errorf("mismatched shapes: %s has %s, and the equations are for %d rows and %d elements",
				e.labels[i], describe(o.Shape()), rows, elements)
		}
	}
	return rows, elements, nil
}

// arrange settles what the repeats of each statement write, and returns the tasks that then finish the sums.
func (e *equations[T]) arrange(work *algebra.Workspace, rows, elements int) (sums []*task, err error) {
	var arranged []graph.Update
	rest := e.updates
	for _, n := range e.repeats {
		statement := rest[:n:n]
		if rest = rest[n:]; statement[0].Reduce != "" && statement[0].Cell < 0 {
			statement = e.addFolds(statement)
		} else if statement[0].Reduce != "" {
			var sum *task
			sum, err = e.sum(work, statement[0], rows, elements)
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
func (e *equations[T]) atOnce(repeats []graph.Update) ([]graph.Update, error) {
	if repeats[0].Target == repeats[1].Target {
		return nil, fmt.Errorf("an equation sets one variable from each of %d: give the names on its right an index",
			len(repeats))
	}
	for i, u := range repeats {
		if slices.ContainsFunc(repeats[i+1:], func(later graph.Update) bool { return graph.Has(graph.Load, u.Target.Index, later.Value) }) {
			repeats[i].Target = e.graph.Load(e.temporary(), 0, graph.Everywhere)
			repeats = append(repeats, graph.Update{Target: u.Target, Value: repeats[i].Target})
		}
	}
	return repeats, nil
}

// sum returns the task that finishes one.
func (e *equations[T]) sum(work *algebra.Workspace, sum graph.Update, rows, elements int) (*task, error) {
	if slices.ContainsFunc(e.updates, func(u graph.Update) bool { return graph.Has(graph.Cell, sum.Cell, u.Value) }) {
		return nil, errors.New("a scalar that takes a sum cannot be read by the same kernel: make two")
	}
	if err := e.backend.takesSum(e.cells[sum.Cell]); err != nil {
		return nil, err
	}
	if r, n := e.span(sum.Value); r > 0 && (r != rows || n != elements) {
		return nil, fmt.Errorf("a sum over %d rows and %d elements would count them again in a kernel over %d and %d: make two",
			r, n, rows, elements)
	}
	t := e.backend.summing(sum.Reduce, e.cells[sum.Cell])
	t.writes = append(t.writes, work)
	t.queue = func(s *cuda.Stream) error { return algebra.Finish(work, s, sum, e.cells[sum.Cell].Cell()) }
	return t, nil
}

// span returns the rows and the elements of the operands that a value comes from. A constant has no rows.
func (e *equations[T]) span(value graph.Value) (rows, elements int) {
	values := []graph.Value{value}
	for _, u := range slices.Backward(e.updates) {
		if u.Reduce == "" && e.variables[u.Target.Index].source < 0 && graph.Has(graph.Load, u.Target.Index, values...) {
			values = append(values, u.Value)
		}
	}
	elements = 1
	for operand := range graph.Reads(values...) {
		if source := e.variables[operand].source; source >= 0 {
			r, _, count := e.sources[source].Shape()
			rows = max(rows, r)
			if count != 1 {
				elements = count
			}
		}
	}
	return rows, elements
}

func (e *equations[T]) writes(source int) bool {
	folds := func(f fold) bool { return f.target.source == source }
	sets := func(u graph.Update) bool { return u.Reduce == "" && e.variables[u.Target.Index].source == source }
	return slices.ContainsFunc(e.folds, folds) || slices.ContainsFunc(e.updates, sets)
}

func (e *equations[T]) checkWrites(rows, elements int) error {
	for i, o := range e.sources {
		if !e.writes(i) {
			continue
		}
		if r, _, n := o.Shape(); r != rows || n != elements {
			return fmt.Errorf("mismatched shapes: %s has %s, and is written at %d rows and %d elements",
				e.labels[i], describe(o.Shape()), rows, elements)
		} else if err := checkWritten(o); err != nil {
			return fmt.Errorf("%s %w", e.labels[i], err)
		}
		for j, other := range e.sources {
			if j != i && overlap(o, other) {
				return fmt.Errorf("aliased operands: %s is written, and shares a point with %s",
					e.labels[i], e.labels[j])
			}
		}
	}
	return nil
}
