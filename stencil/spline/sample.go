package spline

import (
	"errors"
	"fmt"
	"slices"

	"github.com/halogo/halogo/stencil"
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
	points, err := d.tensorPoints(dst, coordinates)
	if err := mesh.Agree(d.home().Comm(), err); err != nil {
		return err
	}
	r := newReading(d, pointwise, text)
	value := r.read(d, text, names, nil)
	if len(value.Nodes) != len(dst) {
		r.Fail("%q is %v, and the output has %d fields", text, value, len(dst))
	}
	if err := r.settle(value.Nodes, "coordinates whose checksum is ", op.Checksum(coordinates)); err != nil {
		return err
	}
	if slices.ContainsFunc(r.inputs.Splines, func(s sample.Spline) bool { return slices.Contains(dst, s.Coefficients) }) {
		return errors.New("aliased input and output: the formula reads a field of the output; write to another")
	}
	return replace(mesh.Cast[stencil.Field[float64]](dst), func(fresh stencil.Block[float64]) error {
		return r.run(func(w *sample.Work) {
			for i, f := range fresh {
				rules := make([]rule, d.axes())
				for axis := range rules {
					lo, hi := owned(f.Grid(), axis)
					rules[axis] = pointRule(points[axis][lo:hi]...)
				}
				addSums(w, f, &r.inputs, value.Nodes[i], rules)
			}
		})
	})
}

func (d *Domain) tensorPoints(dst []*mesh.Field[float64], coordinates [][]float64) (_ [][]sample.Point, err error) {
	if len(coordinates) != d.axes() {
		return nil, fmt.Errorf("there are %d lists of coordinates for %d axes", len(coordinates), d.axes())
	}
	points, shape := make([][]sample.Point, d.axes()), make([]int, d.axes())
	for axis, list := range coordinates {
		if points[axis], err = d.bases[axis].points(list...); err != nil {
			return nil, fmt.Errorf("axis %d: %w", axis, err)
		}
		shape[axis] = len(list)
	}
	for i, f := range dst {
		if err := f.Usable(); err != nil {
			return nil, fmt.Errorf("the output: %w", err)
		} else if g := f.Grid(); !g.SameJob(d.home()) || !slices.Equal((*stencil.Grid)(g).Shape(), shape) {
			return nil, fmt.Errorf("mismatched spaces: field %d of the output is on a grid of %v, "+
				"and needs one of this job with %v", i, g, shape)
		}
	}
	return points, nil
}
