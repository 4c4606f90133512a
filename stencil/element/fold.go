package element

import (
	"errors"
	"fmt"
	"slices"

	"github.com/halogo/halogo/stencil/internal/kernel"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
)

// This file writes reductions over an element's rows out. To the compiler they are pointwise work on one row, whose
// operands have the matrices' rows for variables.

// maxFolded bounds the time of a compile, to some seconds.
const maxFolded = 1 << 15

// fold is a reduction into one variable.
type fold struct {
	function string
	target   variable
	terms    []graph.Value // the temporaries that hold them: several, if the variables on the right have one target
}

// addFolds takes the repeats of a reduction, and returns the updates that keep their terms.
func (e *equations[T]) addFolds(repeats []graph.Update) (updates []graph.Update) {
	for i, u := range repeats {
		if i == 0 || u.Cell != repeats[i-1].Cell {
			e.folds = append(e.folds, fold{function: u.Reduce, target: e.variables[^u.Cell]})
		}
		f, term := &e.folds[len(e.folds)-1], e.graph.Load(e.temporary(), 0, graph.Everywhere)
		f.terms = append(f.terms, term)
		updates = append(updates, graph.Update{Target: term, Value: u.Value})
	}
	return updates
}

// checkFolds reports what cannot be in a kernel with reductions over so many rows.
func (e *equations[T]) checkFolds(rows int) error {
	for _, u := range e.updates {
		if u.Reduce != "" || e.variables[u.Target.Index].source >= 0 {
			return errors.New(`a kernel with a reduction over an element's rows has no other equations but ":=": make two`)
		}
	}
	for i, f := range e.folds {
		if f.target.source < 0 {
			return errors.New(`a name from ":=" cannot take a reduction: set a matrix of one row`)
		}
		name, index := e.labels[f.target.source], slices.Index(e.variables, f.target)
		spanned, _ := e.span(f.terms[0])
		switch own, _, _ := e.sources[f.target.source].Shape(); {
		case own != 1:
			return fmt.Errorf("%s has %d rows, and a reduction goes to a matrix of one, a view or a scalar", name, own)
		case slices.ContainsFunc(e.updates, func(u graph.Update) bool { return graph.Has(graph.Load, index, u.Value) }):
			return fmt.Errorf("%s takes a reduction, and cannot be read by the same kernel: make two", name)
		case slices.ContainsFunc(e.folds[:i], func(other fold) bool { return other.target == f.target }):
			return fmt.Errorf("a variable of %s takes two reductions", name)
		case f.function == "sum" && spanned > 0 && spanned != rows:
			return fmt.Errorf("the sum into %s is over one row, and would count it again in a kernel over %d: make two",
				name, rows)
		}
	}
	return nil
}

// foldRows replaces the stores of a kernel, which has an operand for each source, by those of the folds.
func (e *equations[T]) foldRows(k *graph.Kernel, o *kernel.Operands) error {
	rows, _, _ := e.extent() // it has been checked
	terms := map[graph.Value]graph.Value{}
	for _, s := range k.Stores {
		terms[s.To] = s.Value
	}
	load := e.rowLoader(k, o)
	k.Stores = make([]graph.Store, len(e.folds))
	for row := range rows {
		inRow := k.Substitute(func(leaf graph.Value) graph.Value {
			if leaf.Op != graph.Load {
				return leaf
			}
			return load(e.variables[leaf.Index], row)
		})
		for i, f := range e.folds {
			for n, term := range f.terms {
				value := k.Round(inRow(terms[term]))
				if row > 0 || n > 0 {
					value = f.join(k.Graph, k.Stores[i].Value, value)
				}
				k.Stores[i] = graph.Store{To: load(f.target, 0), Value: value}
			}
		}
		if k.Len() > maxFolded {
			return fmt.Errorf("written out for %d rows, the reductions pass the limit of %d operations: "+
				"set their terms in an earlier kernel", rows, maxFolded)
		}
	}
	if len(k.Operands) > maxSources {
		return fmt.Errorf("with one for each variable that is reduced, there are %d operands, and the limit is %d",
			len(k.Operands), maxSources)
	}
	return nil
}

func (f fold) join(g *graph.Graph, sofar, term graph.Value) graph.Value {
	if f.function == "sum" {
		return g.Add(sofar, term)
	}
	return g.Call(graph.Funcs[f.function], sofar, term)
}

// rowLoader returns the function that loads a variable at a row. It adds an operand for each variable that has several.
func (e *equations[T]) rowLoader(k *graph.Kernel, o *kernel.Operands) func(v variable, row int) graph.Value {
	byRows := map[variable]int{}
	return func(v variable, row int) graph.Value {
		described, place := k.Operands[v.source], o.Places[v.source]
		if !described.Varies[0] {
			return k.Load(v.source, v.index, described.Varies)
		}
		described.Varies[0], described.Step = false, 0
		if _, known := byRows[v]; !known {
			byRows[v] = len(k.Operands)
			k.Operands = append(k.Operands, described)
			first := place.Origin + v.index*Group
			o.Places = append(o.Places, graph.Place{Origin: first, Row: place.Row, Step: place.Plane})
		}
		return k.Load(byRows[v], row, described.Varies)
	}
}
