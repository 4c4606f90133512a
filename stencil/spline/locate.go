package spline

import (
	"errors"
	"fmt"
	"slices"

	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// Locate inverts the mappings at the rank's physical points: all coordinates of one, then all of the next. It may have
// none. For each it returns the first of the [Domain.Patches] that holds it and the logical coordinates there, or -1
// and zeros. A point counts as held within 1e-10 of the patch's size. The points pass through the host.
func (d *Domain) Locate(physical []float64) (patches []int, logical []float64, err error) {
	patches, logical, err = d.locate(physical)
	return patches, logical, wrap("Domain.Locate", err)
}

// charts returns one for each patch. It is collective.
func (d *Domain) charts() ([]*chart, error) {
	if d.joined() {
		return d.union.charts, d.union.usable()
	} else if err := d.usable(); err != nil {
		return nil, err
	}
	c, err := newChart(d) // each time, as the mapping follows its functions
	return []*chart{c}, err
}

func (d *Domain) locate(physical []float64) (patches []int, logical []float64, err error) {
	charts, err := d.charts()
	if err != nil {
		return nil, nil, err
	}
	n := charts[0].domain.axes()
	if len(physical)%n != 0 {
		err = fmt.Errorf("%d coordinates are no whole number of points on %d axes", len(physical), n)
	} else if i := slices.IndexFunc(physical, func(x float64) bool { return !elem.Finite(x) }); i >= 0 {
		err = fmt.Errorf("point %d has the coordinate %v", i/n, physical[i])
	}
	if err := mesh.Agree(charts[0].domain.home().Comm(), err); err != nil {
		return nil, nil, err
	}
	patches, logical = slices.Repeat([]int{-1}, len(physical)/n), make([]float64, len(physical))
	for patch, c := range charts {
		left := placesOf(patches, -1)
		targets := make([]point, len(left))
		for k, i := range left {
			copy(targets[k][:], physical[i*n:][:n])
		}
		fractions, found, err := c.locate(targets)
		if err != nil {
			return nil, nil, err
		}
		for k, i := range left {
			if p := c.logical(fractions[k]); found[k] {
				patches[i] = patch
				copy(logical[i*n:][:n], p[:])
			}
		}
	}
	return patches, logical, nil
}

func placesOf(list []int, value int) (places []int) {
	for i, x := range list {
		if x == value {
			places = append(places, i)
		}
	}
	return places
}

// rowsOf returns some of the rows of a list, each of so many numbers.
func rowsOf(list []float64, width int, rows []int) (chosen []float64) {
	for _, i := range rows {
		chosen = append(chosen, list[i*width:][:width]...)
	}
	return chosen
}

// Evaluate returns a formula at the rank's physical points, as [Points.Evaluate] does at logical ones. It is an error
// if [Domain.Locate] does not find one. For many formulas at the same points, call that once, and make [Points].
func (d *Domain) Evaluate(formula string, names Names, physical []float64) ([]float64, error) {
	values, err := d.evaluate(formula, names, physical)
	if err != nil {
		return nil, wrap("Domain.Evaluate", err)
	}
	return values, nil
}

func (d *Domain) evaluate(formula string, names Names, physical []float64) (values []float64, err error) {
	patches, logical, err := d.locate(physical)
	if err != nil {
		return nil, err
	}
	first := d.Patches()[0]
	n := first.axes()
	if i := slices.Index(patches, -1); i >= 0 {
		err = fmt.Errorf("point %d, %v, is outside the domain: Locate tells which are inside", i, physical[i*n:][:n])
	}
	for name, value := range names {
		if list, ok := value.([]float64); ok && len(list) != len(patches) {
			err = fmt.Errorf("the list %s has %d values for %d points", name, len(list), len(patches))
		}
	}
	if err := mesh.Agree(first.home().Comm(), err); err != nil {
		return nil, err
	}
	width := 0
	err = d.eachPatch(names, nil, func(patch *Domain, names Names, _ []Option) error {
		mine := placesOf(patches, slices.Index(d.Patches(), patch))
		own, entries, err := patch.evaluateAt(formula, listsAt(names, mine), rowsOf(logical, n, mine))
		if err != nil {
			return err
		}
		if width == 0 {
			width, values = entries, make([]float64, entries*len(patches))
		} else if entries != width {
			return badf("%q has %d entries, and on patch 0 it has %d", formula, entries, width)
		}
		for k, i := range mine {
			copy(values[i*width:][:width], own[k*width:])
		}
		return nil
	})
	return values, err
}

// listsAt returns the names with only some points' values in their lists.
func listsAt(names Names, points []int) Names {
	chosen := Names{}
	for name, value := range names {
		if list, ok := value.([]float64); ok {
			value = rowsOf(list, 1, points)
		}
		chosen[name] = value
	}
	return chosen
}

// evaluateAt returns a formula at logical points of one patch, and how many entries it has.
func (d *Domain) evaluateAt(formula string, names Names, logical []float64) (_ []float64, entries int, err error) {
	points, err := d.newPoints(logical)
	if err != nil {
		return nil, 0, err
	}
	values, entries, err := points.evaluate(formula, names)
	return values, entries, errors.Join(err, points.Close())
}
