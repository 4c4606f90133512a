package band

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/internal/source"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/operator/op"
)

const (
	blockThreads = 256 // as in the kernel
	splitBelow   = 512 // rows for each multiprocessor
)

// form is what the kernel has compiled in, apart from the weights. Its twin takes it as an argument.
type form struct {
	axes [3]axisForm
	half int
}

type axisForm struct{ rowShift, columnShift, left, slots, looks int }

func formOf(m Map, half bool, ghostRows geom.Vec, constant bool) form {
	f := form{half: device.Flag(half)}
	for a, axis := range m {
		// A stored matrix has zeros where there is no column. Weights and mirror images have to look.
		looks := constant && !axis.Periodic || half && ghostRows[a] < axis.Left
		f.axes[a] = axisForm{axis.RowShift, axis.ColumnShift, axis.Left, axis.Slots, device.Flag(looks)}
	}
	return f
}

// ProductProgram returns the kernel "band_product" for a map. Lengths are its arguments, and need no compile.
func ProductProgram[T mesh.Number](m Map, half bool, ghostRows geom.Vec, weights []T) nvrtc.Program {
	var header strings.Builder
	for i, a := range formOf(m, half, ghostRows, weights != nil).axes {
		fmt.Fprintf(&header, "using Axis%d = Axis<%d, %d, %d, %d, %t>;\n",
			i, a.rowShift, a.columnShift, a.left, a.slots, a.looks != 0)
	}
	fmt.Fprintf(&header, "constexpr bool half = %t, constant = %t;\n__device__ constexpr double weights[][2] = {", half, weights != nil)
	for _, w := range weights {
		z := elem.Complex(w)
		fmt.Fprintf(&header, "{%x, %x}, ", real(z), imag(z))
	}
	header.WriteString("{0, 0}};\n")
	p := source.Program[T]("band_product.cu", source.Kernel("band_product.cu"), "band_product")
	p.Headers["band.h"] = header.String()
	p.Options = append(p.Options, fmt.Sprintf("-DBAND=x%x", sha256.Sum256([]byte(header.String()))))
	return p
}

// frame is the Frame of csrc/kernels/band_product.cu.
type frame struct {
	diagonal, idle           int64
	row, column, rows, count [3]int32
	boxes                    [6]struct{ lo, size [3]int32 }
}

func (p *product[T]) compute(q op.Queue, dst, src *mesh.Field[T], boxes ...geom.Box) error {
	if boxes[0].Empty() {
		return nil
	}
	y, err1 := dst.Array()
	x, err2 := src.Array()
	a, aAt := x, geom.Layout{} // unused, unless replaced
	var err3 error
	if p.stack != nil {
		aAt = p.stack.Layout()
		a, err3 = p.stack.Array()
	}
	if err := errors.Join(err1, err2, err3); err != nil {
		return err
	}
	rows := p.rows.Owned()
	f := frame{
		diagonal: int64(aAt.Len), idle: -1,
		row: rows.Lo.Int32(), column: p.columns.Owned().Lo.Int32(), rows: rows.Size().Int32(), count: p.columns.Geometry().Shape.Int32(),
	}
	most, all := 0, 0
	for n, b := range boxes {
		f.boxes[n].lo, f.boxes[n].size = b.Lo.Int32(), b.Size().Int32()
		most, all = max(most, b.Size().Count()), all+b.Size().Count()
	}
	// Where rows are too few to keep memory busy, each plane of a row's slots gets a thread.
	const warp = 32
	block, planes := cuda.Dim{X: blockThreads}, p.Map[0].Slots
	if p.half {
		planes -= p.Map[0].Left
	}
	if planes*warp <= blockThreads && most < splitBelow*p.rows.Device().Traits().Units {
		block = cuda.Dim{X: blockThreads / planes / warp * warp, Y: planes}
	}
	idle := x.Arg(false) // unused, unless replaced
	if q.Idle != nil {
		cells, at := q.Idle.Arg()
		idle, f.idle = cells, int64(at)
	}
	shape := cuda.Shape{Grid: cuda.Dim{X: geom.CeilDiv(most, block.X), Y: len(boxes)}, Block: block}
	const perOperation = 4 // products, in the host's vectors
	return p.kernel.Launch(q.Stream, device.Spread(shape, all*p.Slots().Count()/perOperation),
		y.Arg(true), dst.Layout().Strides(), x.Arg(false), src.Layout().Strides(), a.Arg(false), aAt.Strides(), idle, f)
}
