package band

import (
	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/operator/op"
)

// follower is a transpose that is taken again whenever its source has changed.
type follower[T mesh.Number] struct {
	source, copy *Matrix[T]
	conjugate    bool
	version      int // of the source, when it was copied
}

// Transposed returns a transpose that follows the matrix.
func (a *Matrix[T]) Transposed(conjugate bool) (*op.Matrix[T], error) {
	if a.half && (conjugate || !elem.IsComplex[T]()) { // it is its own
		return op.Conjugated(a.Op, false)
	}
	t, err := a.Transpose(conjugate)
	if err != nil {
		return nil, err
	}
	return open(&follower[T]{source: a, copy: t, conjugate: conjugate, version: a.version}, a.columns, a.rows, nil)
}

// then calls do with the copy, once that is up to date.
func (f *follower[T]) then(do func(*op.Matrix[T]) error) error {
	err := f.source.Op.Usable()
	if err == nil && f.version != f.source.version {
		if err = f.copy.Op.Usable(); err == nil {
			err = f.copy.setTranspose(f.source, f.conjugate)
		}
	}
	if err != nil {
		return err
	}
	f.version = f.source.version
	return do(f.copy.Op)
}

func (f *follower[T]) Apply(q op.Queue, dst, src algebra.Vector[T]) error {
	return f.then(func(m *op.Matrix[T]) error { return m.Apply(q, dst, src) })
}

func (f *follower[T]) Stamp() (int, bool) {
	stamp, replays := f.source.Op.Stamp()
	return stamp + f.source.version, replays
}

func (f *follower[T]) Transposed(conjugate bool) (*op.Matrix[T], error) {
	return op.Conjugated(f.source.Op, conjugate != f.conjugate)
}

func (f *follower[T]) Entries(yield func(row, column int, value T)) error {
	return f.then(func(m *op.Matrix[T]) error { return m.Entries(yield) })
}

func (f *follower[T]) Diagonal(dst algebra.Vector[T]) error {
	return f.then(func(m *op.Matrix[T]) error { return m.Diagonal(dst) })
}

func (f *follower[T]) Close() error { return op.Release(f.copy.Op) }
