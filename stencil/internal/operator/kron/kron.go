// Package kron applies sums of Kronecker products, an axis at a time, the slowest first.
// One exchange brings the ghosts for all terms. What a sweep leaves for the next keeps them along the axes still to come.
package kron

import (
	"errors"
	"fmt"

	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/operator/op"
)

// term is one product.
type term[T mesh.Number] struct {
	whole  [3]*op.CSR[T] // nil for an identity
	corner geom.Vec      // the first point that it reads, in the domain's local indices
	sweeps []*sweep[T]
}

type sum[T mesh.Number] struct {
	codomain, domain *mesh.Grid
	terms            []*term[T]
	depth            geom.Vec
	between          [2]device.Array[T] // a term's sweeps
	plain            op.StandIn[T]
	pool             device.Pool
}

// New returns the sum of the terms, which each have a factor for every axis, or nil for the identity. It is collective.
func New[T mesh.Number](codomain, domain *mesh.Grid, terms [][]*op.CSR[T]) (*op.Matrix[T], error) {
	if err := op.CheckSpaces(op.Space{codomain, domain}); err != nil {
		return nil, err
	}
	s := &sum[T]{codomain: codomain, domain: domain}
	err := s.read(terms)
	if err == nil {
		err = s.plan()
	}
	if err = mpi.Agree(s.codomain.Comm(), err); err == nil {
		err = mesh.SameEverywhere(s.codomain.Comm(), "factors", "checksum "+s.checksum())
	}
	return op.New(s, op.Space{codomain}, op.Space{domain}, err)
}

// read checks the arguments, and copies the factors.
func (s *sum[T]) read(terms [][]*op.CSR[T]) error {
	to, from := s.codomain.Geometry(), s.domain.Geometry()
	switch {
	case len(terms) == 0:
		return errors.New("there is no term")
	case to.Axes != from.Axes:
		return fmt.Errorf("mismatched spaces: the grids have %d and %d axes", to.Axes, from.Axes)
	case to.Ranks != from.Ranks:
		return fmt.Errorf("the grids arrange their ranks differently, as %v and %v: make one with stencil.Ranks(g.Ranks()...), where g is the other",
			geom.Narrow(to.Ranks, to.Axes), geom.Narrow(from.Ranks, to.Axes))
	}
	for n, factors := range terms {
		if len(factors) != to.Axes {
			return fmt.Errorf("term %d has %d factors, and the grids have %d axes: give nil for an identity", n, len(factors), to.Axes)
		}
		t := &term[T]{}
		for i, axis := range geom.Axes(to.Axes) {
			rows, columns := to.Shape[axis], from.Shape[axis]
			if factors[i] == nil {
				if rows != columns {
					return fmt.Errorf("mismatched spaces: term %d has the identity on axis %d, where the grids have %d and %d points", n, i, rows, columns)
				}
				continue
			}
			entries, err := factors[i].Whole(rows, columns)
			if err != nil {
				return fmt.Errorf("term %d, axis %d: %w", n, i, err)
			}
			t.whole[axis] = op.Compress(rows, columns, 0, rows, entries)
		}
		if t.whole == [3]*op.CSR[T]{} { // one sweep must still write the result
			length := to.Shape[2]
			t.whole[2] = op.Compress(length, length, 0, length, op.Identity[T](length))
		}
		s.terms = append(s.terms, t)
	}
	return nil
}

// checksum covers the factors, which every rank has whole.
func (s *sum[T]) checksum() string {
	var parts []any
	for _, t := range s.terms {
		for axis, m := range t.whole {
			if m != nil {
				parts = append(parts, axis, m.Starts, m.Indices, m.Values)
			}
		}
	}
	return op.Checksum(parts...)
}

func (s *sum[T]) plan() error {
	s.pool.Device = s.codomain.Device()
	var room [2]int
	for _, t := range s.terms {
		var factors [3]*factor
		size := s.codomain.Owned().Size()
		for axis, m := range t.whole {
			if m != nil {
				f := newFactor(&s.pool, s.codomain, s.domain, axis, m)
				factors[axis], s.depth[axis] = f, max(s.depth[axis], f.depth)
				t.corner[axis], size[axis] = f.first, f.end-f.first
			}
		}
		t.cut(factors, size)
		for i, w := range t.sweeps {
			if i < len(t.sweeps)-1 {
				room[i] = max(room[i], w.size[0]*strides(w.size)[0])
			}
			w.prepare(&s.pool)
		}
	}
	for i := 0; i < len(room) && room[i] > 0; i++ {
		s.between[i] = device.Zeros[T](&s.pool, room[i])
	}
	return s.pool.Err
}

// cut lists the sweeps of a term that reads a box of the given size.
func (t *term[T]) cut(factors [3]*factor, size geom.Vec) {
	for axis, f := range factors {
		if f == nil {
			continue
		}
		length := size[2]
		size[axis] = f.rows
		switch n := len(t.sweeps); {
		case axis < 2:
			t.sweeps = append(t.sweeps, &sweep[T]{across: f, axis: axis, size: size})
		case n > 0 && lineBytes[T](length) <= sharedBytes:
			w := t.sweeps[n-1]
			w.along, w.size, w.frame.fromLength = f, size, length
		case size[1] > 1:
			t.sweeps = append(t.sweeps, &sweep[T]{along: f, axis: 1, size: size})
		default:
			t.sweeps = append(t.sweeps, &sweep[T]{along: f, axis: 0, size: size})
		}
	}
}

// strides are those of what lies between two sweeps. Its lines start on whole sectors of a GPU's memory.
func strides(size geom.Vec) geom.Vec {
	size[2] = geom.RoundUp(size[2], 8)
	return size.Dense()
}

func (s *sum[T]) Apply(q op.Queue, dst, src algebra.Vector[T]) error {
	x, err := s.withGhosts(q, src)
	if err != nil {
		return err
	}
	in, err1 := x.Array()
	out, err2 := dst[0].Array()
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	for n, t := range s.terms {
		from := view[T]{in, x.Layout().Index(t.corner), x.Layout().Stride}
		for i, w := range t.sweeps {
			to, adds := view[T]{out, dst[0].Layout().Origin, dst[0].Layout().Stride}, n > 0
			if i < len(t.sweeps)-1 {
				to, adds = view[T]{s.between[i], 0, strides(w.size)}, false
			}
			if err := w.launch(q.Stream, to, from, adds); err != nil {
				return err
			}
			from = to
		}
	}
	return nil
}

// withGhosts returns a field with the input's values, and the ghosts that the terms read.
func (s *sum[T]) withGhosts(q op.Queue, src algebra.Vector[T]) (x *mesh.Field[T], err error) {
	if x, err = s.plain.For(q, src[0], s.depth); err != nil || s.depth == (geom.Vec{}) {
		return x, err
	}
	e, err := x.Exchange(geom.Reach{Depth: s.depth, Corners: true})
	if err != nil {
		return nil, err
	}
	return x, e.Run(q.Stream, mesh.Fill)
}

// Stamp never grows: the factors are fixed, and only grids that send, and so never replay, have ghosts.
func (s *sum[T]) Stamp() (int, bool) { return 0, true }

func (s *sum[T]) Close() error { return errors.Join(s.plain.Close(), s.pool.Free()) }
