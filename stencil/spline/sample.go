package spline

import (
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/operator/op"
	"github.com/halogo/halogo/stencil/internal/operator/sample"
)

// Sample sets dst to a formula on a tensor grid, which has a list of logical coordinates for each axis.
// Dst has a field for each entry of the formula's value, on any grid of the job that has the lists' lengths as its shape.
// Least data travels if the lists rise, and the grid has the Ranks of the spaces' grids. It is an error if a value is
// not finite.
func (d *Domain) Sample(dst stencil.Vector[float64], formula string, names Names, coordinates ...[]float64) error {
	return wrap("Domain.Sample", d.sample(op.Inner[float64](dst), formula, names, coordinates))
}

func (d *Domain) sample(dst []*mesh.Field[float64], text string, names Names, coordinates [][]float64) error {
	if err := d.usable(); err != nil {
		return err
	}
	points, digest, err := d.tensorPoints(dst, coordinates)
	if err := agree(d.home().Comm(), err); err != nil {
		return err
	}
	r := newReading()
	r.pointwise = true
	value, err := r.read(d, text, names, nil)
	if err == nil && len(value.Nodes) != len(dst) {
		err = fmt.Errorf("%q is %v, and the output has %d fields", text, value, len(dst))
	}
	if err := r.settle(d, err, value.Nodes, fmt.Sprintf("coordinates whose checksum is %x", digest)); err != nil {
		return err
	}
	if slices.ContainsFunc(r.inputs.Splines, func(s sample.Spline) bool { return slices.Contains(dst, s.Coefficients) }) {
		return errors.New("aliased input and output: the formula reads a field of the output; write to another")
	}
	var grids op.Space
	for _, f := range dst {
		grids = append(grids, f.Grid())
	}
	fresh, err := op.NewVector[float64](grids)
	if err != nil {
		return err
	}
	w := sample.NewWork(d.home())
	for i, f := range fresh {
		t, lines := sample.Term{Weight: value.Nodes[i]}, make([][]sample.Point, d.axes())
		for axis := range lines {
			lo, hi := d.owned((*stencil.Grid)(f.Grid()), axis)
			lines[axis], t.Tables = points[axis][lo:hi], append(t.Tables, sample.Identity(hi-lo))
		}
		w.Add(w.ViewOf(f), &r.inputs, lines, []sample.Term{t})
	}
	if err = finish(w, text); err == nil {
		err = algebra.Do(d.home().Stream(), algebra.Copy, dst, fresh)
	}
	return errors.Join(err, op.Release(fresh...))
}

func (d *Domain) tensorPoints(dst []*mesh.Field[float64], coordinates [][]float64) (points [][]sample.Point, digest uint32, err error) {
	if len(coordinates) != d.axes() {
		return nil, 0, fmt.Errorf("there are %d lists of coordinates for %d axes", len(coordinates), d.axes())
	}
	points, shape, h := make([][]sample.Point, d.axes()), make([]int, d.axes()), crc32.NewIEEE()
	for axis, list := range coordinates {
		for _, x := range list {
			p, err := d.bases[axis].point(x)
			if err != nil {
				return nil, 0, fmt.Errorf("axis %d: %w", axis, err)
			}
			points[axis] = append(points[axis], p)
		}
		shape[axis] = len(list)
		_, _ = fmt.Fprintf(h, "%x", list) // a hash never fails
	}
	for i, f := range dst {
		if err := f.Usable(); err != nil {
			return nil, 0, fmt.Errorf("the output: %w", err)
		} else if g := f.Grid(); !g.SameJob(d.home()) || !slices.Equal((*stencil.Grid)(g).Shape(), shape) {
			return nil, 0, fmt.Errorf("mismatched spaces: field %d of the output is on a grid of %v, and needs one of this job with %v", i, g, shape)
		}
	}
	return points, h.Sum32(), nil
}
