package bench

import (
	"errors"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cmd/halogo/internal/measure"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/fd"
)

// The buoyancy b and the Lamé parameters vary from point to point, and hold the time step.
const elasticEquations = `
	vx += at(b, -0.5, 0, 0) * (dx(sxx, 4) + dy(sxy, 4) + dz(sxz, 4))
	vy += at(b, 0, -0.5, 0) * (dx(sxy, 4) + dy(syy, 4) + dz(syz, 4))
	vz += at(b, 0, 0, -0.5) * (dx(sxz, 4) + dy(syz, 4) + dz(szz, 4))
	swell := lambda * (dx(vx, 4) + dy(vy, 4) + dz(vz, 4))
	sxx += swell + 2*mu*dx(vx, 4)
	syy += swell + 2*mu*dy(vy, 4)
	szz += swell + 2*mu*dz(vz, 4)
	sxy += at(mu, -0.5, -0.5, 0) * (dy(vx, 4) + dx(vy, 4))
	sxz += at(mu, -0.5, 0, -0.5) * (dz(vx, 4) + dx(vz, 4))
	syz += at(mu, 0, -0.5, -0.5) * (dz(vy, 4) + dy(vz, 4))`

// elasticTraffic counts the fields that each half of a step must read and write: the stresses wait for all the velocities.
const elasticTraffic = (6 + 3 + 1 + 3) + (3 + 6 + 2 + 6)

var elasticFields = []struct {
	name    string
	stagger []int
}{
	{"vx", []int{0}}, {"vy", []int{1}}, {"vz", []int{2}}, {"sxx", nil}, {"syy", nil}, {"szz", nil},
	{"sxy", []int{0, 1}}, {"sxz", []int{0, 2}}, {"syz", []int{1, 2}}, {"b", nil}, {"lambda", nil}, {"mu", nil},
}

func elastic(job *bind.Job, size int) (_ []result, err error) {
	grid, err := stencil.NewGrid(job, []int{size, size, size})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, grid.Close()) }()
	names, start := fd.Names{}, map[string]noise{}
	for i, f := range elasticFields {
		start[f.name] = noise{seed: uint64(i), scale: []float32{1, 0.1}[i/9], shape: cube(size)} // slow enough to be stable
		if names[f.name], err = stencil.NewField[float32](grid, stencil.Staggered(f.stagger...)); err != nil {
			return nil, err
		}
	}
	field := func(name string) *stencil.Field[float32] { return names[name].(*stencil.Field[float32]) }
	step, err := fd.Compile(grid, elasticEquations, names)
	for i := 0; i < len(elasticFields) && err == nil; i++ {
		err = fill(field(elasticFields[i].name), start[elasticFields[i].name])
	}
	if err == nil {
		err = step.Run()
	}
	after := elasticStep(start)
	for i := 0; i < len(after) && err == nil; i++ {
		err = agrees(job, field(elasticFields[i].name), 2e-6, after[elasticFields[i].name])
	}
	if err != nil {
		return nil, err
	}
	t, err := measure.Repeat(job, 7, 0.05, step.Run)
	return only(stepResult(job, grid, "float32, order 4", 4*elasticTraffic, t), err)
}

// elasticStep returns the nine fields after one step.
func elasticStep(start map[string]noise) map[string]formula {
	// slope is half a cell above p if up is 1, and half a cell below it if up is 0.
	slope := func(f formula, p [3]int, axis, up int) float64 {
		at := func(by int) float64 { return f(moved(p, axis, by+up)) }
		return 9.0/8*(at(0)-at(-1)) - 1.0/24*(at(1)-at(-2))
	}
	letters, after := "xyz", map[string]formula{}
	stress := func(a, b int) string { return "s" + string(letters[min(a, b)]) + string(letters[max(a, b)]) }
	var v [3]formula
	for a := range v {
		name := "v" + string(letters[a])
		v[a] = func(p [3]int) float64 {
			force := slope(start[stress(a, a)].value, p, a, 1)
			for _, b := range []int{(a + 1) % 3, (a + 2) % 3} {
				force += slope(start[stress(a, b)].value, p, b, 0)
			}
			return start[name].value(p) + start["b"].value(p)*force // b is zero outside the grid, and so is this
		}
		after[name] = v[a]
		for b := range a + 1 {
			after[stress(a, b)] = func(p [3]int) float64 {
				old, mu := start[stress(a, b)].value(p), start["mu"].value(p)
				if a != b {
					return old + mu*(slope(v[a], p, b, 1)+slope(v[b], p, a, 1))
				}
				return old + start["lambda"].value(p)*(slope(v[0], p, 0, 0)+slope(v[1], p, 1, 0)+slope(v[2], p, 2, 0)) + 2*mu*slope(v[a], p, a, 0)
			}
		}
	}
	return after
}
