// Package sparse holds matrices that list their entries. A rank stores only the rows that have
// any, and is sent only the points that these read, so the two spaces may be cut in any way.
// Ghosts play no part. While those points travel, the rank computes the rows that read only its own.
package sparse

import (
	"errors"
	"slices"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/internal/source"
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
	inner, rim       part[T] // the rows that read only this rank's points, and the others
	gather, multiply device.Kernel
	pool             *device.Pool
}

// New returns the matrix with the given entries in this rank's rows, and reorders them. The spaces
// have passed op.CheckSpaces. It is collective, and fails on all ranks if any passes an error.
func New[T mesh.Number](codomain, domain op.Space, entries []op.Entry[T], err error) (*op.Matrix[T], error) {
	m := &matrix[T]{
		codomain: slices.Clone(codomain), domain: slices.Clone(domain), home: codomain[0],
		pool: &device.Pool{Device: codomain[0].Device()},
	}
	if err := mesh.Agree(m.home.Comm(), err); err != nil {
		return nil, err
	}
	return op.New(m, codomain, domain, m.store(op.Merge(entries)))
}

// store is collective.
func (m *matrix[T]) store(entries []op.Entry[T]) error {
	inner, rim := m.divide(entries)
	if err := errors.Join(m.rim.plan(m.domain, rim, true), m.inner.plan(m.domain, inner, false)); err != nil {
		return err
	}
	m.rim.store(m.pool, m.codomain, rim)
	m.inner.store(m.pool, m.codomain, inner)
	m.gather = device.Load[T](m.pool, Program[T](), "sparse_gather")
	m.multiply = device.Load[T](m.pool, Program[T](), "sparse_multiply")
	return m.pool.Err
}

// divide sorts merged entries by whether their row reads another rank's point. The inner ones take the list's memory.
func (m *matrix[T]) divide(entries []op.Entry[T]) (inner, rim []op.Entry[T]) {
	numbers, rank := op.Number(m.domain), m.home.Comm().Rank()
	if m.home.Comm().Size() == 1 {
		return entries, nil
	}
	inner = entries[:0]
	for len(entries) > 0 {
		n := 1
		for n < len(entries) && entries[n].Row == entries[0].Row {
			n++
		}
		if slices.ContainsFunc(entries[:n], func(e op.Entry[T]) bool { return numbers.Owner(e.Column) != rank }) {
			rim = append(rim, entries[:n]...)
		} else {
			inner = append(inner, entries[:n]...)
		}
		entries = entries[n:]
	}
	return inner, rim
}

func (m *matrix[T]) Apply(q op.Queue, dst, src algebra.Vector[T]) error {
	return m.run(q.Stream, dst, src, false)
}

func (m *matrix[T]) Add(q op.Queue, dst, src algebra.Vector[T]) error {
	return m.run(q.Stream, dst, src, true)
}

func (m *matrix[T]) run(s *cuda.Stream, dst, src algebra.Vector[T], adds bool) error {
	mails, err := m.send(s, src)
	if err == nil {
		err = m.runInner(s, dst, src, adds)
	}
	for _, mail := range mails { // also after a failure, as they hold the slots
		err = errors.Join(err, mail.Wait())
	}
	if err != nil {
		return err
	}
	return m.rim.multiply(s, m.multiply, dst, adds)
}

// send gathers the points for the rims of all ranks, and returns the mail that it has started.
func (m *matrix[T]) send(s *cuda.Stream, src algebra.Vector[T]) (started []*mesh.Mail, err error) {
	if err := m.rim.gather(s, m.gather, src); err != nil {
		return nil, err
	}
	for field, f := range src {
		mail, err := m.rim.gathers[field].mailFor(f)
		if err != nil {
			return started, err
		}
		if err := mail.Start(s); err != nil {
			return started, errors.Join(err, mail.Land())
		}
		started = append(started, mail)
	}
	return started, nil
}

// runInner does all that needs no message.
func (m *matrix[T]) runInner(s *cuda.Stream, dst, src algebra.Vector[T], adds bool) error {
	for field, f := range dst {
		stored := len(m.inner.rows[field].numbers) + len(m.rim.rows[field].numbers)
		if !adds && stored < f.Grid().Owned().Size().Count() {
			if err := algebra.Do(s, algebra.Fill, dst[field:field+1], 0); err != nil {
				return err
			}
		}
	}
	if err := m.inner.gather(s, m.gather, src); err != nil {
		return err
	}
	return m.inner.multiply(s, m.multiply, dst, adds)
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
	return errors.Join(m.inner.entries(yield), m.rim.entries(yield))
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
