package multigrid

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/grid/stage"
)

// action queues some work.
type action func(*cuda.Stream) error

func run(actions []action, s *cuda.Stream) (err error) {
	for i := 0; i < len(actions) && err == nil; i++ {
		err = actions[i](s)
	}
	return err
}

// order is a kernel's launch on one level.
type order struct {
	name   string
	key    string // orders with the same name and key share their kernel, unless it is empty
	grid   *mesh.Grid
	arrays []stage.Array
	cells  []algebra.Cell
	write  func(builder)
	outer  bool // it works on the user's vectors, and is bound to them later
	tuned  bool // for its arrays, none of which is a stack

	program *stage.Program
	call    *stage.Call
}

func (o *order) run(s *cuda.Stream) error { return o.call.Run(s) }

// kernels builds and compiles orders, on all cores at once.
type kernels struct {
	single bool
	work   *algebra.Workspace
	groups [][]*order
}

// ask takes an order, which can run once the kernels are built and bound.
func (k *kernels) ask(o *order) action {
	i := slices.IndexFunc(k.groups, func(g []*order) bool { return o.key != "" && g[0].key == o.key && g[0].name == o.name })
	if i < 0 {
		i, k.groups = len(k.groups), append(k.groups, nil)
	}
	k.groups[i] = append(k.groups[i], o)
	return o.run
}

// each calls do for all groups, as many at a time as the rank has cores.
func (k *kernels) each(do func([]*order) error) error {
	errs := make([]error, len(k.groups))
	k.groups[0][0].grid.Share().Each(len(k.groups), func(_, i int) { errs[i] = do(k.groups[i]) })
	return cmp.Or(errs...)
}

// build makes the programs, and gives the arrays room for their ghosts.
func (k *kernels) build() error {
	err := k.each(func(group []*order) error {
		first := group[0]
		b := builder{stage.NewBuilder(fmt.Sprint("multigrid_", first.name), first.grid, k.single, !first.tuned, first.arrays)}
		first.write(b)
		program := b.Program()
		for _, o := range group {
			o.program = program
		}
		return nil
	})
	for _, o := range slices.Concat(k.groups...) {
		err = errors.Join(err, o.program.Deepen(o.arrays))
	}
	return err
}

// compile binds the orders. The outer ones keep only their compiled kernels, which serve vectors of the usual layout.
func (k *kernels) compile() error {
	return k.each(func(group []*order) (err error) {
		for i := 0; i < len(group) && err == nil; i++ {
			o := group[i]
			o.call = o.program.On(o.grid, o.grid.Owned(), o.arrays, o.cells, k.work)
			if err = o.call.Prepare(); o.outer {
				err = errors.Join(err, o.call.Free())
			}
		}
		return err
	})
}

func (k *kernels) free() (err error) {
	for _, group := range k.groups {
		for _, o := range group {
			if !o.outer {
				err = errors.Join(err, o.call.Free())
			}
		}
		if group[0].program != nil {
			err = errors.Join(err, group[0].program.Close())
		}
	}
	return err
}
