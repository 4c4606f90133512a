package band

import (
	"slices"

	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// onCPU takes a line of rows at a time, and adds each slot's products to it in turn.
func (p *product[T]) onCPU(o *operands[T], box geom.Box) {
	const tileRows, lineRows = 4096, 1024
	tiles, offsets := slices.Collect(box.Chunks(tileRows)), p.offsets()
	if p.half {
		offsets = offsets[p.centre():]
	}
	p.rows.Share().Each(len(tiles), func(_, tile int) {
		for line := range tiles[tile].Tiles(geom.Vec{1, 1, lineRows}) {
			y := o.y.Host[o.yAt.Index(line.Lo):][:line.Size()[2]]
			if clear(y); p.weights != nil {
				p.constantLine(o, y, line.Lo, offsets)
			} else {
				p.storedLine(o, y, line.Lo, offsets)
			}
		}
	})
}

// start returns the first column of the row at a local index, and its place in x.
func (p *product[T]) start(o *operands[T], at geom.Vec) (first geom.Vec, place int) {
	first = p.First(at.Add(p.rows.Owned().Lo))
	return first, o.xAt.Index(first.Sub(p.columns.Owned().Lo))
}

func (p *product[T]) constantLine(o *operands[T], y []T, at geom.Vec, offsets []geom.Vec) {
	first, start := p.start(o, at)
	for d, w := range p.weights {
		i, j, k := offsets[d][0], offsets[d][1], offsets[d][2]
		lo, hi := 0, len(y)
		if last := &p.Map[2]; !last.Periodic {
			lo, hi = max(lo, -first[2]-k), min(hi, last.Columns-first[2]-k)
		}
		if w != 0 && lo < hi && p.Map[0].Has(first[0]+i) && p.Map[1].Has(first[1]+j) {
			addMultiple(y[lo:hi], w, o.x.Host[start+i*o.xAt.Stride[0]+j*o.xAt.Stride[1]+k+lo:])
		}
	}
}

func (p *product[T]) storedLine(o *operands[T], y []T, at geom.Vec, offsets []geom.Vec) {
	first, start := p.start(o, at)
	var steps []int // from the first row's column to each row's, unless that is just the row's number
	for k, last := 0, &p.Map[2]; k < len(y) && last.RowShift*last.ColumnShift > 1; k++ {
		steps = append(steps, last.Column(p.rows.Owned().Lo[2]+at[2]+k, 0)-first[2])
	}
	a, x, row, stored := o.a.Host, o.x.Host, o.aAt.Index(at), p.diagonals.Stored()
	stepInX := func(i, j, k int) int { return i*o.xAt.Stride[0] + j*o.xAt.Stride[1] + k }
	for d := range offsets {
		i, j, k := offsets[d][0], offsets[d][1], offsets[d][2]
		addProducts(y, a[d*o.aAt.Len+row:], x[start+stepInX(i, j, k):], steps)
		if !p.half || d == 0 {
			continue
		}
		// The entry as far before the main diagonal is kept by the row that it is the column of.
		di, dj, dk := offsets[0][0]-i, offsets[0][1]-j, offsets[0][2]-k
		lo, hi := max(0, stored.Lo[2]-at[2]-dk), min(len(y), stored.Hi[2]-at[2]-dk)
		if lo < hi && at[0]+di >= stored.Lo[0] && at[1]+dj >= stored.Lo[1] && at[1]+dj < stored.Hi[1] {
			mirror := d*o.aAt.Len + row + di*o.aAt.Stride[0] + dj*o.aAt.Stride[1] + dk
			addConjugates(y[lo:hi], a[mirror+lo:], x[start+stepInX(i+2*di, j+2*dj, k+2*dk)+lo:])
		}
	}
}

func addMultiple[T mesh.Number](y []T, w T, x []T) {
	x = x[:len(y)]
	for k := range y {
		y[k] += w * x[k]
	}
}

func addProducts[T mesh.Number](y, a, x []T, steps []int) {
	a = a[:len(y)]
	if steps != nil {
		for k := range y {
			y[k] += a[k] * x[steps[k]]
		}
		return
	}
	x = x[:len(y)]
	for k := range y {
		y[k] += a[k] * x[k]
	}
}

func addConjugates[T mesh.Number](y, a, x []T) {
	if !elem.IsComplex[T]() {
		addProducts(y, a, x, nil)
		return
	}
	for k := range y {
		y[k] += elem.Conj(a[k]) * x[k]
	}
}
