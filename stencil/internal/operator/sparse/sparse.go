// Package sparse holds matrices that list their entries. A rank stores only the rows that have
// any, and is sent only the points that these read, so the two spaces may be cut in any way.
// Ghosts play no part.
package sparse

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/internal/source"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/operator/op"
)

// Program returns the kernels.
func Program[T mesh.Number]() nvrtc.Program {
	return source.Program[T]("sparse.cu", source.Kernel("sparse.cu"), "sparse_gather", "sparse_multiply")
}

type matrix[T mesh.Number] struct {
	codomain, domain op.Space
	home             *mesh.Grid
	rows             []rows[T]   // by field of the codomain
	gathers          []gather[T] // by field of the domain
	columns          []int       // the number of the point in each slot
	slots            device.Array[T]
	gather, multiply device.Kernel
	pool             *device.Pool
}

// New returns the matrix with the given entries in this rank's rows, and reorders them. The spaces
// have passed op.CheckSpaces. It is collective, and fails on all ranks if any passes an error.
func New[T mesh.Number](codomain, domain op.Space, entries []op.Entry[T], err error) (*op.Matrix[T], error) {
	m := &matrix[T]{
		codomain: slices.Clone(codomain), domain: slices.Clone(domain), home: codomain[0],
		rows: make([]rows[T], len(codomain)), gathers: make([]gather[T], len(domain)),
		pool: &device.Pool{Device: codomain[0].Device()},
	}
	if err := cmp.Or(err, mpi.Agree(m.home.Comm(), err)); err != nil {
		return nil, err
	}
	entries = op.Merge(entries)
	if err = m.plan(entries); err == nil {
		err = m.store(entries)
	}
	return op.New(m, codomain, domain, err)
}

func (m *matrix[T]) plan(entries []op.Entry[T]) (err error) {
	wanted := make([]int, len(entries))
	for i, e := range entries {
		wanted[i] = e.Column
	}
	slices.Sort(wanted)
	wanted = slices.Compact(wanted)
	for field, g := range m.domain {
		n, _ := slices.BinarySearch(wanted, op.Number(m.domain[:field+1]).Len())
		if m.columns, err = m.gathers[field].plan(g, op.Number(m.domain), wanted[:n], m.columns); err != nil {
			return err
		}
		wanted = wanted[n:]
	}
	if len(m.columns) > math.MaxInt32 {
		return errors.New("a rank's rows read more than 2^31 points")
	}
	return nil
}

func (m *matrix[T]) store(entries []op.Entry[T]) error {
	m.slots = device.Zeros[T](m.pool, len(m.columns))
	slotOf := make(map[int]int32, len(m.columns))
	for slot, number := range m.columns {
		slotOf[number] = int32(slot)
	}
	for field := range m.gathers {
		m.gathers[field].place(m.pool, m.home, m.slots)
	}
	for field, g := range m.codomain {
		n, _ := slices.BinarySearchFunc(entries, op.Number(m.codomain[:field+1]).Len(), func(e op.Entry[T], row int) int { return e.Row - row })
		m.rows[field].fill(m.pool, g, op.Number(m.codomain), entries[:n], slotOf)
		entries = entries[n:]
	}
	m.gather = device.Load[T](m.pool, Program[T](), "sparse_gather")
	m.multiply = device.Load[T](m.pool, Program[T](), "sparse_multiply")
	return m.pool.Err
}

func (m *matrix[T]) Apply(q op.Queue, dst, src algebra.Vector[T]) error {
	for field, f := range dst {
		if len(m.rows[field].numbers) < f.Grid().Owned().Size().Count() {
			if err := algebra.Do(q.Stream, algebra.Fill, dst[field:field+1], 0); err != nil {
				return err
			}
		}
	}
	return m.run(q.Stream, dst, src, false)
}

func (m *matrix[T]) Add(q op.Queue, dst, src algebra.Vector[T]) error {
	return m.run(q.Stream, dst, src, true)
}

func (m *matrix[T]) run(s *cuda.Stream, dst, src algebra.Vector[T], adds bool) error {
	for field, f := range src {
		if err := m.gathers[field].run(s, m.gather, f); err != nil {
			return err
		}
	}
	for field, f := range dst {
		if err := m.rows[field].multiply(s, m.multiply, f, m.slots, adds); err != nil {
			return err
		}
	}
	return nil
}

func (m *matrix[T]) Stamp() (int, bool) { return 0, true }

func (m *matrix[T]) Transposed(conjugate bool) (*op.Matrix[T], error) {
	if err := op.CheckSpaces(m.domain); err != nil {
		return nil, err
	}
	var entries []op.Entry[T]
	err := m.Entries(func(row, column int, value T) {
		entries = append(entries, op.Entry[T]{Row: row, Column: column, Value: value})
	})
	numbers := op.Number(m.domain)
	mine, failed := op.Deliver(m.home.Comm(), op.Transpose(entries, conjugate), func(e op.Entry[T]) int { return numbers.Owner(e.Row) })
	return New(m.domain, m.codomain, slices.Concat(mine...), errors.Join(err, failed))
}

func (m *matrix[T]) Entries(yield func(row, column int, value T)) error {
	for field := range m.rows {
		if err := m.rows[field].entries(m.columns, yield); err != nil {
			return err
		}
	}
	return nil
}

func (m *matrix[T]) Diagonal(dst algebra.Vector[T]) error {
	diagonal := map[int]T{}
	err := m.Entries(func(row, column int, value T) {
		if row == column {
			diagonal[row] = value
		}
	})
	if err != nil {
		return err
	}
	return op.VisitPoints(m.domain, dst, mesh.Write, func(n int, value *T) { *value = diagonal[n] })
}

func (m *matrix[T]) Close() error { return m.pool.Free() }
