package fd

import (
	"errors"
	"slices"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/cpu"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/expr"
	"github.com/halogo/halogo/stencil/internal/gpu"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// stage is the updates of one kernel, with the exchange before it and the sums after it.
type stage[T stencil.Real] struct {
	expr.Stage
	step     *step[T]
	operands []operand[T]
	exchange *mesh.Exchange[T]

	// These follow from the layouts, which compiling other equations may change, and from the interior, which a join may.
	layouts []geom.Layout
	update  interface {
		Over(boxes ...geom.Box) (mesh.Sweep[T], error)
	}
	onGPU         *gpu.Update[T] // the same, if it runs there
	tuned         bool
	inner         geom.Box
	interior, rim mesh.Sweep[T]

	now mesh.Operands[T]
}

func (st *stage[T]) currentLayouts() []geom.Layout {
	layouts := make([]geom.Layout, len(st.operands))
	for o, operand := range st.operands {
		layouts[o] = operand.Layout()
	}
	return layouts
}

// prepare builds all that depends on the layouts, and tunes now if that is harmless and wanted. It sends no message.
func (st *stage[T]) prepare(tune bool) (err error) {
	st.layouts = nil
	if err := st.exchange.Prepare(mesh.Fill); err != nil {
		return err
	}
	g, layouts := st.step.grid, st.currentLayouts()
	st.now = mesh.Operands[T]{Stream: g.Stream(), Arrays: make([]device.Array[T], len(layouts)), Numbers: &st.step.numbers}
	for _, c := range st.step.cells {
		st.now.Cells = append(st.now.Cells, *c.Memory())
	}
	if st.tuned = g.Stream() == nil; st.tuned {
		st.update = cpu.New[T](g, st.Stage, layouts)
	} else {
		st.onGPU = gpu.New[T](g, st.Stage, layouts)
		st.update = st.onGPU
	}
	if tune && !st.tuned && st.onGPU.Harmless() {
		for o, operand := range st.operands {
			if f, ok := operand.(*mesh.Field[T]); ok {
				st.now.Arrays[o] = f.Peek() // a field that is still all zeros can be laid out anew without a copy
			} else if st.now.Arrays[o], err = operand.Array(); err != nil {
				return err
			}
		}
		err = st.tune()
	} else {
		err = st.divide()
	}
	if err == nil {
		st.layouts = layouts
	}
	return err
}

// box returns the stage's points on this rank, in local indices.
func (st *stage[T]) box() geom.Box {
	owned := st.step.grid.Owned()
	b := st.Box().Intersect(owned)
	return geom.Box{Lo: b.Lo.Sub(owned.Lo), Hi: b.Hi.Sub(owned.Lo)}
}

func (st *stage[T]) tune() error {
	inner, rim := st.parts()
	if err := errors.Join(st.onGPU.Tune(&st.now, inner), st.onGPU.Tune(&st.now, rim...)); err != nil {
		return err
	}
	st.tuned = true
	return st.divide()
}

// parts separates the points that need no message from the rim.
func (st *stage[T]) parts() (inner geom.Box, rim []geom.Box) {
	inner = st.box().Intersect(st.exchange.Interior)
	return inner, st.box().Around(inner)
}

func (st *stage[T]) divide() error {
	inner, rim := st.parts()
	var err1, err2 error
	if st.onGPU != nil && inner != st.box() {
		st.interior, err1 = st.onGPU.Beside(inner)
	} else {
		st.interior, err1 = st.update.Over(inner)
	}
	st.rim, err2 = st.update.Over(rim...)
	st.inner = st.exchange.Interior
	if err1 != nil || err2 != nil {
		st.layouts = nil
	}
	return errors.Join(err1, err2)
}

// gather finds the operands' memory, which moves as time levels advance.
func (st *stage[T]) gather(stream *cuda.Stream, numbers *mesh.Numbers) (err error) {
	if !slices.EqualFunc(st.operands, st.layouts, func(o operand[T], l geom.Layout) bool { return o.Layout() == l }) {
		err = st.prepare(false)
	}
	st.now.Stream, st.now.Numbers = stream, numbers
	for o := 0; o < len(st.operands) && err == nil; o++ {
		st.now.Arrays[o], err = st.operands[o].Array()
	}
	if err == nil && !st.tuned {
		err = st.tune()
	}
	return err
}

func (st *stage[T]) run(stream *cuda.Stream, numbers *mesh.Numbers) error {
	err := st.gather(stream, numbers)
	if err == nil {
		err = st.exchange.Begin(stream)
	}
	if err == nil && st.inner != st.exchange.Interior {
		err = st.divide()
	}
	if err == nil {
		err = st.interior(&st.now)
	}
	if err == nil {
		err = st.exchange.End()
	}
	if err == nil {
		err = st.rim(&st.now)
	}
	for _, u := range st.Updates {
		if u.Reduce != "" && err == nil {
			terms := algebra.Vector[T]{st.operands[u.Target].(*mesh.Field[T])}
			err = algebra.Run[T](st.step.work, stream, algebra.Reductions[u.Reduce], algebra.At(st.step.cells[u.Cell].Memory(), 0), terms)
		}
	}
	return err
}

func (st *stage[T]) source() string {
	if st.onGPU != nil {
		inner, _ := st.parts()
		return st.onGPU.Source(inner)
	}
	return gpu.New[T](st.step.grid, st.Stage, st.currentLayouts()).Source()
}
