package gpu

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/tune"
)

// Blocked does several steps of a scheme in one pass over memory. Its sweeps take
// the arrays of the operands in Inputs, and then one for each of the scheme's outputs.
type Blocked[T mesh.Real] struct {
	Tiling
	Inputs  []int
	grid    *mesh.Grid
	scheme  *Scheme
	layouts []geom.Layout
}

// NewBlocked compiles nothing yet.
func NewBlocked[T mesh.Real](g *mesh.Grid, s *Scheme, layouts []geom.Layout, t Tiling) *Blocked[T] {
	return &Blocked[T]{t, s.unroll(t.Steps).inputs(), g, s, layouts}
}

// Source returns the kernel's CUDA C++.
func (b *Blocked[T]) Source() string { return BlockedProgram[T](b.scheme, b.layouts, b.Tiling).Source }

// Over returns what queues a pass over some boxes, in local indices.
func (b *Blocked[T]) Over(boxes ...geom.Box) (mesh.Sweep[T], error) {
	kernel, err := b.grid.Generated(BlockedProgram[T](b.scheme, b.layouts, b.Tiling))
	if err != nil {
		return nil, err
	}
	var layouts []geom.Layout
	var written []bool
	for n, o := range slices.Concat(b.Inputs, b.scheme.Outputs) {
		layouts, written = append(layouts, b.layouts[o]), append(written, n >= len(b.Inputs))
	}
	k, owned := b.scheme.unroll(b.Steps).tiled(b.Tiling), b.grid.Owned()
	var launches []mesh.Sweep[T]
	for _, box := range slices.DeleteFunc(slices.Clone(boxes), geom.Box.Empty) {
		size := box.Size()
		rowTiles := geom.CeilDiv(size[2], k.Useful[2])
		planeTiles, marches := rowTiles*geom.CeilDiv(size[1], k.Useful[1]), geom.CeilDiv(size[0], b.Planes)
		pass := struct { // the Pass of csrc/kernels/blocked.cu.tmpl
			lo, hi, origin, size         [3]int32
			rowTiles, planeTiles, planes int32
		}{box.Lo.Int32(), box.Hi.Int32(), owned.Lo.Int32(), owned.Size().Int32(), int32(rowTiles), int32(planeTiles), int32(geom.CeilDiv(size[0], marches))}
		shape := cuda.Shape{Grid: cuda.Dim{X: planeTiles * marches}, Block: cuda.Dim{X: b.Width * b.Height / b.Rows}, SharedBytes: k.shared * sizeOf[T]()}
		launches = append(launches, launcher[T](kernel, shape, layouts, written, scalarsOf(b.scheme.Updates), pass))
	}
	return func(o *mesh.Operands[T]) (err error) {
		for i := 0; i < len(launches) && err == nil; i++ {
			err = launches[i](o)
		}
		return err
	}, nil
}

// Tilings returns those of some steps that fit the device, the likeliest first. All ranks with one kind of device agree on them.
func Tilings[T mesh.Real](g *mesh.Grid, s *Scheme, steps int) (fitting []Tiling) {
	shapes := [][4]int{{64, 32, 2, 1}, {64, 32, 4, 1}, {32, 32, 2, 1}, {32, 16, 2, 1}, {32, 16, 1, 1}}
	if s.Shape[1] == 1 {
		shapes = [][4]int{{256, 1, 1, 4}, {512, 1, 1, 2}, {256, 1, 1, 1}, {128, 1, 1, 1}}
	}
	p := s.unroll(steps)
	for _, shape := range shapes {
		t := Tiling{Steps: steps, Width: shape[0], Height: shape[1], Rows: shape[2], Blocks: shape[3], Planes: 128}
		k := p.tiled(t)
		const registers, mostEach, forTheRest = 1 << 16, 255, 24
		kept := (k.planes+len(p.inputs())-1)*t.Rows*sizeOf[T]()/4 + forTheRest
		if k.Useful[1] > 0 && k.Useful[2] > 0 && kept <= min(mostEach, registers*t.Rows/(t.Width*t.Height*t.Blocks)) &&
			t.Blocks*k.shared*sizeOf[T]() <= g.Stream().Device().Properties().SharedBytes {
			fitting = append(fitting, t)
		}
	}
	return fitting
}

// WorthBlocking reports whether a grid is large enough for steps to be bound by memory, and tuning is on.
func WorthBlocking(g *mesh.Grid) bool {
	return tune.Wanted(g, g.Geometry().Shape.Count()/g.Comm().Size() >= compileFrom)
}

// TuneBlocked returns the tiling with the least time a step, among those of at most some steps, or
// the zero one if none beats the seconds of single steps. It writes only to the outputs' arrays. It is local.
func TuneBlocked[T mesh.Real](g *mesh.Grid, s *Scheme, layouts []geom.Layout, most int, single float64, operands func(*Blocked[T]) (*mesh.Operands[T], error)) (Tiling, error) {
	box := geom.Box{Hi: g.Owned().Size()}
	bare := make([]geom.Layout, len(layouts)) // so that deeper ghosts are the same subject
	for o, l := range layouts {
		bare[o].Stride = geom.Vec{min(l.Stride[0], 1), min(l.Stride[1], 1), l.Stride[2]}
	}
	subject := fmt.Sprint(box, most, BlockedProgram[T](s, bare, Tiling{Steps: 1, Width: 1, Height: 1, Rows: 1}))
	return tune.Remembered(g, subject, func() (best Tiling, err error) {
		const gain = 0.9 // that pays for the deeper ghosts
		least := gain * single
		try := func(t Tiling) (took float64) {
			b := NewBlocked[T](g, s, layouts, t)
			sweep, err1 := b.Over(box)
			o, err2 := operands(b)
			if err = errors.Join(err1, err2); err == nil {
				took, err = seconds(sweep, o, box.Size().Count())
			}
			if took /= float64(t.Steps); err == nil && took < least {
				best, least = t, took
			}
			return took
		}
		// More steps are tried for as long as they gain.
		for steps, before := 2, math.MaxFloat64; steps <= most && err == nil; steps++ {
			fitting, took := Tilings[T](g, s, steps), math.MaxFloat64
			for i := 0; i < min(2, len(fitting)) && err == nil; i++ {
				took = min(took, try(fitting[i]))
			}
			if took >= before {
				break
			}
			before = took
		}
		for _, planes := range []int{32, 64, 104, 256} {
			if t := best; t.Steps > 0 && err == nil {
				t.Planes = planes
				try(t)
			}
		}
		return best, err
	})
}
