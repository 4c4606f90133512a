// Package sample computes functions at many points, on either back end, and sums them against tables.
//
// On a tensor grid all sums go an axis at a time. A rank computes its own rows from all the points that
// they reach, so no partial sum travels, and the bits depend neither on the ranks nor on the tiles.
package sample

import (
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

// Work is one collective task. After an error its local steps do nothing.
type Work struct {
	device.Pool // the memory of one step

	grid    *mesh.Grid
	in, out room              // a formula's planes
	between [2]room           // a contraction's sweeps
	spoilt  *kernel.Workspace // whose maximum is NaN once a value was not finite
}

// Run does a task on a grid's back end. It is collective, and fails on all ranks or none.
// If a formula had a value that is not finite, it returns notFinite, unless that is nil.
func Run(g *mesh.Grid, notFinite error, task func(*Work)) error {
	w := &Work{Pool: device.Pool{Device: g.Device()}, grid: g, spoilt: kernel.NewWorkspace(g.Device(), g.Comm(), g.Home().Link)}
	w.Fail(w.spoilt.Reserve(1))
	task(w)
	if notFinite != nil && !w.finite() {
		w.Fail(notFinite)
	}
	w.Fail(errors.Join(w.Free(), w.spoilt.Close(), w.in.Free(), w.out.Free(), w.between[0].Free(), w.between[1].Free()))
	w.agree()
	return w.Err
}

// agree reports whether no rank has failed. It is collective.
func (w *Work) agree() bool {
	w.Fail(mpi.Agree(w.grid.Comm(), w.Err))
	return w.Err == nil
}

// finite reports whether all values so far were, on every rank that has not failed. It is collective.
func (w *Work) finite() bool {
	spoilt := []int{0}
	if w.Err == nil {
		largest, err := w.spoilt.Largest()
		w.Fail(err)
		spoilt[0] = device.Flag(math.IsNaN(largest))
	}
	w.Fail(mpi.Allreduce(w.grid.Comm(), spoilt, spoilt, mpi.Max))
	return spoilt[0] == 0
}

type room = device.Room[float64]

func (w *Work) reserve(r *room, n int) array {
	if max(n, 1) > r.Len() && w.Err == nil {
		w.Fail(r.Reserve(w.Device, n+n/4)) // tiles differ a little
	}
	return r.Array
}

// download returns an array's first values, or zeros after an error.
func (w *Work) download(a array, n int) []float64 {
	if w.Err != nil {
		return make([]float64, n)
	}
	values, err := a.Download(0, n)
	w.Fail(err)
	return values
}

// Program returns the kernel that is the same for all formulas.
func Program() nvrtc.Program {
	return source.Program[float64]("splines.cu", source.Kernel("splines.cu"), "spline_sweep")
}

// launch runs it, with so many operations for each of a GPU's threads.
func (w *Work) launch(name string, threads, operations int, args ...any) {
	kernel := device.Load[float64](&w.Pool, Program(), name)
	if w.Err == nil && threads > 0 {
		w.Fail(kernel.Launch(w.grid.Stream(), device.Spread(cuda.Over(threads), threads*operations), args...))
	}
}
