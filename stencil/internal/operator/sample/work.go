// Package sample computes functions at many points, on either back end, and sums them against tables.
//
// On a tensor grid all sums go an axis at a time. A rank computes its own rows from all the points that
// they reach, so no partial sum travels, and the bits depend neither on the ranks nor on the tiles.
package sample

import (
	"cmp"
	"errors"
	"math"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/internal/source"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/kernel"
)

type array = device.Array[float64]

// Work is one collective task, with the memory that it borrows. After an error its local steps do nothing.
type Work struct {
	grid     *mesh.Grid
	err      error
	borrowed []func() error
	between  [2]room           // a contraction's sweeps
	spoilt   *kernel.Workspace // whose maximum is NaN once a value was not finite
}

// NewWork starts a task on a grid's back end. The caller ends it with Finish.
func NewWork(g *mesh.Grid) *Work {
	w := &Work{grid: g, spoilt: kernel.NewWorkspace(g.Device(), g.Comm())}
	w.Fail(w.spoilt.Reserve(1))
	w.borrowed = append(w.borrowed, w.spoilt.Close)
	return w
}

// Fail records an error, unless it is nil or there is one.
func (w *Work) Fail(err error) { w.err = cmp.Or(w.err, err) }

// agree reports whether no rank has failed. It is collective.
func (w *Work) agree() bool {
	w.Fail(mpi.Agree(w.grid.Comm(), w.err))
	return w.err == nil
}

// Finite reports whether all values so far were, on every rank. It is collective, and true after an error.
func (w *Work) Finite() bool {
	spoilt := []float64{0}
	if w.err == nil {
		largest, err := w.spoilt.Largest()
		w.Fail(err)
		if math.IsNaN(largest) {
			spoilt[0] = 1
		}
	}
	w.Fail(mpi.Allreduce(w.grid.Comm(), spoilt, spoilt, mpi.Max))
	return spoilt[0] == 0
}

// Finish frees the memory, and returns the first error. It is collective, and fails on all ranks or none.
func (w *Work) Finish() error {
	w.release(0)
	for i := range w.between {
		w.Fail(w.between[i].Free())
	}
	w.agree()
	return w.err
}

// release frees all but the first n things borrowed.
func (w *Work) release(n int) {
	for _, free := range w.borrowed[n:] {
		w.Fail(free())
	}
	w.borrowed = w.borrowed[:n]
}

// zeros borrows n of them, or one, so that a kernel has something to point to.
func zeros[T any](w *Work, n int) device.Array[T] {
	a, err := device.NewArray[T](w.grid.Device(), max(1, n))
	w.Fail(err)
	w.borrowed = append(w.borrowed, a.Free)
	return a
}

// upload borrows a copy of the values.
func upload[T any](w *Work, values []T) device.Array[T] {
	a := zeros[T](w, len(values))
	if w.err == nil && len(values) > 0 {
		w.Fail(a.Assign(values))
	}
	return a
}

// room is scratch memory that grows.
type room struct {
	array
	len int
}

func (w *Work) reserve(r *room, n int) array {
	if n = max(n, 1); n > r.len && w.err == nil {
		r.len = n + n/4 // tiles differ a little
		err := r.Free()
		var more error
		r.array, more = device.NewArray[float64](w.grid.Device(), r.len)
		w.Fail(errors.Join(err, more))
	}
	return r.array
}

func (w *Work) newRoom() *room {
	r := &room{}
	w.borrowed = append(w.borrowed, func() error { return r.Free() })
	return r
}

// Program returns the kernels that are the same for all formulas.
func Program() nvrtc.Program {
	return source.Program[float64]("splines.cu", source.Kernel("splines.cu"), "spline_sweep", "spline_basis", "spline_gather", "spline_deposit")
}

// launch runs one of those, with so many operations for each of a GPU's threads.
func (w *Work) launch(name string, threads, operations int, args ...any) {
	kernel, err := device.Written[float64](w.grid.Device(), Program(), name)
	w.Fail(err)
	if w.err == nil && threads > 0 {
		w.Fail(kernel.Launch(w.grid.Stream(), device.Spread(cuda.Over(threads), threads*operations), args...))
	}
}
