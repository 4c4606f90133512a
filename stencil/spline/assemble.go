package spline

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/kernel/symbolic"
	"github.com/halogo/halogo/stencil/internal/operator/band"
	"github.com/halogo/halogo/stencil/internal/operator/op"
	"github.com/halogo/halogo/stencil/internal/operator/sample"
	"github.com/halogo/halogo/stencil/linop"
)

// Assemble returns the matrix of the integral of a form over the spaces' domain, which is linear in the
// trial function u and in the test function v: "dot(u, v)" gives the mass matrix of any space.
// Rows belong to test, and columns to trial. The form may be empty if there are terms [On] faces.
//
// The rows and columns of fixed coefficients are zero. If both spaces are the same, they have
// the largest magnitude of the other diagonal entries on theirs, or else 1, so that a solver's tolerance covers them too.
// So have the vectors that the [Space.Projector] of a joined domain takes to zero.
func Assemble(test, trial *Space, form string, names Names, options ...Option) (*linop.Matrix[float64], error) {
	if test.joined() || trial.joined() {
		m, err := assembleJoined(test, trial, form, names, options)
		return m, wrap("Assemble", err)
	}
	f, err := readBilinear(test, trial, form, names, options)
	if err != nil {
		return nil, wrap("Assemble", err)
	}
	m, err := f.assemble()
	return m, wrap("Assemble", err)
}

func readBilinear(test, trial *Space, text string, names Names, options []Option) (*form, error) {
	if err := checkPair(test, trial); err != nil {
		return nil, err
	}
	return readForm(test, trial, text, names, options...)
}

func checkPair(a, b *Space) error {
	if err := errors.Join(a.open(), b.open()); err != nil {
		return err
	} else if a.domain != b.domain {
		return errors.New("mismatched spaces: they must be of one domain, with one mapping")
	}
	return nil
}

func (f *form) assemble() (*matrix, error) {
	rows, columns := len(f.test.components), len(f.trial.components)
	return blocks(rows, columns, func(i, j int) (*matrix, error) {
		// Each row and each column of blocks needs one, to tell its space.
		needed := i == j || i >= columns && j == 0 || j >= rows && i == 0
		if !needed && !slices.ContainsFunc(f.regions, func(in region) bool { return len(in.block(i, j)) > 0 }) {
			return nil, nil
		}
		return f.block(i, j)
	})
}

type matrix = linop.Matrix[float64]

// parts is the operators that were made for another one alone, and the first failure to make one.
type parts struct {
	all []*op.Matrix[float64]
	err error
}

func (p *parts) add(m *matrix, err error) *matrix {
	p.all = append(p.all, (*op.Matrix[float64])(m))
	p.err = cmp.Or(p.err, err)
	return m
}

// giveTo has an operator own the parts, or frees them if anything has failed.
func (p *parts) giveTo(m *matrix, err error) (*matrix, error) {
	if p.err != nil {
		p.add(m, err)
	}
	whole, err := op.Owning((*op.Matrix[float64])(m), cmp.Or(p.err, err), p.all...)
	return (*matrix)(whole), err
}

// blocks returns an operator that owns its blocks, of which a nil one is zero.
func blocks(rows, columns int, block func(i, j int) (*matrix, error)) (*matrix, error) {
	if rows*columns == 1 {
		return block(0, 0)
	}
	var p parts
	all := make([]linop.Operator[float64], rows*columns)
	for n := 0; n < len(all) && p.err == nil; n++ {
		if m := p.add(block(n/columns, n%columns)); m != nil {
			all[n] = m
		}
	}
	return p.giveTo(linop.NewBlock(slices.Collect(slices.Chunk(all, columns))))
}

// blockDiagonal is blocks for an operator on one space that keeps its components apart.
func (s *Space) blockDiagonal(block func(i int) (*matrix, error)) (*matrix, error) {
	return diagonalBlocks(len(s.components), block)
}

func diagonalBlocks(n int, block func(i int) (*matrix, error)) (*matrix, error) {
	return blocks(n, n, func(i, j int) (*matrix, error) {
		if i != j {
			return nil, nil
		}
		return block(i)
	})
}

func (f *form) block(i, j int) (*matrix, error) {
	rows, columns := f.test.components[i], f.trial.components[j]
	pads := make([]int, len(rows.bases))
	for axis := range pads {
		pads[axis] = f.pad(rows.bases[axis], columns.bases[axis])
	}
	one, diagonal := geom.Vec{1, 1, 1}, i == j && f.test.same(f.trial) && !f.rectangular
	m, err := band.NewMap((*mesh.Grid)(rows.grid), (*mesh.Grid)(columns.grid), geom.Widen(pads, 0), one, one)
	if err != nil {
		return nil, err
	}
	a, err := band.New[float64]((*mesh.Grid)(rows.grid), (*mesh.Grid)(columns.grid), m, diagonal && f.symmetric(i))
	if err != nil {
		return nil, err
	}
	add := func(what func(*sample.Work, sample.View)) error {
		var own error // which keeps its cause on all ranks
		err := a.Compute(func(stack *mesh.Field[float64], skipped int) error {
			own = f.run(func(w *sample.Work) { what(w, w.StackOf(stack, m.Slots(), skipped)) })
			return own
		})
		return cmp.Or(own, err)
	}
	if err = add(func(w *sample.Work, to sample.View) { f.add(w, to, i, j) }); err == nil && diagonal && rows.fixed != [3][2]int{} {
		var largest float64
		if largest, err = largestDiagonal((*matrix)(a.Op)); err == nil {
			err = add(func(w *sample.Work, to sample.View) { f.addDiagonal(w, to, rows, cmp.Or(largest, 1)) })
		}
	}
	if err != nil {
		return nil, errors.Join(err, a.Op.Close())
	}
	return (*matrix)(a.Op), nil
}

func largestDiagonal(a *matrix) (largest float64, err error) {
	diagonal, err := stencil.NewBlock[float64](a.Domain())
	if err != nil {
		return 0, err
	}
	if err = inner(a).Diagonal(op.Inner[float64](diagonal)); err == nil {
		largest, err = stencil.Norm[float64](diagonal, math.Inf(1))
	}
	return largest, errors.Join(err, diagonal.Close())
}

// symmetric reports whether a block on the diagonal is, so that half of it need be stored.
func (f *form) symmetric(i int) bool {
	for _, in := range f.regions {
		terms := in.block(i, i)
		for _, t := range terms {
			if !slices.ContainsFunc(terms, func(o term) bool {
				return o.test.Order == t.trial.Order && o.trial.Order == t.test.Order && symbolic.Same(o.weight, t.weight)
			}) {
				return false
			}
		}
	}
	return true
}

// addDiagonal puts a value on that of the fixed rows. Those that an axis fixes, and no axis before it, are a tensor product.
func (f *form) addDiagonal(w *sample.Work, to sample.View, c *component, value float64) {
	for fixing := range c.bases {
		if c.fixed[fixing] == [2]int{} {
			continue
		}
		fixed := sample.Term{Weight: f.Input(symbolic.Leaf{Kind: symbolic.Number})}
		for axis, b := range c.bases {
			fixed.Tables = append(fixed.Tables, c.column(axis, f.pad(b, b), func(i int) float64 {
				if axis > fixing || c.free(axis, i) == (axis < fixing) {
					return 1
				}
				return 0
			}))
		}
		w.Add(to, &sample.Inputs{Numbers: []float64{value}}, f.domain.onePoint(), []sample.Term{fixed})
	}
}

// onePoint returns the lines for tables that have one column.
func (b *box) onePoint() [][]sample.Point { return slices.Repeat([][]sample.Point{{{}}}, b.axes()) }
