package spline

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/operator/op"
)

// View is the values of formulas on a mesh of each patch, with the mesh's physical positions. Among the Data of a
// checkpoint it shows the mapped patches in ParaView.
type View struct {
	domain  *Domain
	lines   [][][]float64 // the logical coordinates, by patch and by axis
	grids   []*stencil.Grid
	patches []map[string]stencil.Block[float64]
}

// positionValues names the mesh's among a view's values.
const positionValues = "position"

var errClosedView = fmt.Errorf("the view is closed: %w", cuda.ErrClosed)

// NewView returns a view whose meshes cut each cell into some equal parts along each axis. They stop a millionth of a
// part short of a pole, where not all functions have a value.
func (d *Domain) NewView(parts int) (*View, error) {
	v, err := d.newView(parts)
	if err != nil {
		return nil, wrap("Domain.NewView", err)
	}
	return v, nil
}

func (d *Domain) newView(parts int) (*View, error) {
	v := &View{domain: d}
	if err := v.usable(); err != nil {
		return nil, err
	}
	const mostParts = 64
	var err error
	if parts < 1 || parts > mostParts {
		err = fmt.Errorf("a cell is cut into 1 to %d parts, not %d", mostParts, parts)
	}
	if err := mesh.AgreeOn(d.Patches()[0].home().Comm(), err, "views", fmt.Sprint(parts, " parts")); err != nil {
		return nil, err
	}
	for i, patch := range d.Patches() {
		lines, shape := make([][]float64, patch.axes()), make([]int, patch.axes())
		for axis, b := range patch.bases {
			lines[axis] = b.divided(parts)
			shape[axis] = len(lines[axis])
		}
		for _, p := range d.polesOf(i) {
			line := lines[p.axis]
			end := p.face.side * (len(line) - 1)
			line[end] += 1e-6 * (line[end+1-2*p.face.side] - line[end])
		}
		grid, err := patch.mesh(shape)
		if err != nil {
			return nil, err
		}
		v.lines, v.grids = append(v.lines, lines), append(v.grids, grid)
		v.patches = append(v.patches, map[string]stencil.Block[float64]{})
	}
	formula := []string{1: "vec(x, 0, 0)", 2: "vec(x, y, 0)", 3: "vec(x, y, z)"}[len(v.lines[0])]
	return v, v.set(positionValues, formula, nil)
}

func (d *Domain) polesOf(patch int) []*axisPole {
	if !d.joined() {
		return nil
	}
	return d.union.polesOf(patch)
}

// divided returns the breaks, and the points that cut each cell into equal parts.
func (b *Basis) divided(parts int) (points []float64) {
	for i, hi := range b.breaks[1:] {
		for part := range parts {
			points = append(points, b.breaks[i]+(hi-b.breaks[i])*float64(part)/float64(parts))
		}
	}
	return append(points, b.breaks[b.cells()])
}

// mesh returns a grid for samples, which the box keeps. It is collective.
func (b *box) mesh(shape []int) (*stencil.Grid, error) {
	if i := slices.IndexFunc(b.meshes, func(g *stencil.Grid) bool { return slices.Equal(g.Shape(), shape) }); i >= 0 {
		return b.meshes[i], nil
	}
	var options []stencil.GridOption
	ranks, fits := b.grids[0].Ranks(), true
	for axis, n := range shape {
		fits = fits && n >= ranks[axis]
	}
	if fits {
		options = append(options, stencil.Ranks(ranks...))
	}
	g, err := stencil.NewGrid(b.job, shape, options...)
	if err == nil {
		b.meshes = append(b.meshes, g)
	}
	return g, err
}

func (v *View) usable() error {
	switch {
	case v == nil:
		return errors.New("the view is nil")
	case v.domain.joined():
		return v.domain.union.usable()
	}
	return v.domain.usable()
}

// Set gives a name the values of a formula as they are now, in place of any that it had.
func (v *View) Set(name, formula string, names Names) error {
	err := v.usable()
	if err != nil {
		return wrap("View.Set", err)
	}
	if len(v.patches) == 0 {
		err = errClosedView
	} else if name == positionValues || strings.Trim(name, ".") == "" || strings.ContainsAny(name, "/:\x00") {
		err = fmt.Errorf("%q cannot name values: it must not be %q or only dots, or hold a slash or a colon",
			name, positionValues)
	}
	if err = mesh.AgreeOn(v.domain.Patches()[0].home().Comm(), err, "names", name); err == nil {
		err = v.set(name, formula, names)
	}
	return wrap("View.Set", err)
}

func (v *View) set(name, formula string, names Names) error {
	var fresh []stencil.Block[float64]
	err := v.domain.eachPatch(names, nil, func(patch *Domain, names Names, _ []Option) error {
		r := newReading(patch, pointwise, formula)
		nodes := r.read(patch, formula, names, nil).Nodes
		if err := r.settle(nodes, "a view"); err != nil {
			return err
		}
		i := len(fresh)
		values, err := stencil.NewBlock[float64](slices.Repeat(stencil.Space{v.grids[i]}, len(nodes)))
		if err != nil {
			return err
		}
		fresh = append(fresh, values)
		return patch.sample(op.Inner[float64](values), formula, names, v.lines[i])
	})
	if err != nil {
		return errors.Join(err, release(fresh...))
	}
	for i, values := range v.patches {
		old := values[name]
		values[name] = fresh[i]
		err = errors.Join(err, release(old))
	}
	return err
}

func release(blocks ...stencil.Block[float64]) error {
	return op.Release(mesh.Cast[mesh.Field[float64]](slices.Concat(blocks...))...)
}

// Meshes returns each patch's values by their names, with a field for each entry. Those named "position" are x, y and
// z. They are the view's own, until it sets them again. The call is local.
func (v *View) Meshes() (meshes []map[string]stencil.Block[float64]) {
	for i := 0; v != nil && i < len(v.patches); i++ {
		meshes = append(meshes, maps.Clone(v.patches[i]))
	}
	return meshes
}

// Close frees the values. So does closing the domain.
func (v *View) Close() error {
	if err := v.usable(); err != nil {
		return wrap("View.Close", err)
	}
	if len(v.patches) == 0 {
		return wrap("View.Close", errClosedView)
	}
	var err error
	for _, values := range v.patches {
		for _, name := range slices.Sorted(maps.Keys(values)) {
			err = errors.Join(err, release(values[name]))
		}
	}
	v.patches = nil
	return wrap("View.Close", err)
}
