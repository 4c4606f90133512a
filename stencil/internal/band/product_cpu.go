package band

import (
	"slices"

	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/stencil/internal/geom"
	"github.com/halogo/halogo/stencil/internal/mesh"
)

// onCPU takes a line of rows at a time, and adds each slot's products to it in turn.
func (p *product[T]) onCPU(o *operands[T], box geom.Box) {
	const tileRows, lineRows = 4096, 1024
	tiles, offsets := slices.Collect(box.Chunks(tileRows)), p.offsets()
	p.rows.Share().Each(len(tiles), func(_, tile int) {
		for line := range tiles[tile].Tiles(geom.Vec{1, 1, lineRows}) {
			y := o.y.Host[o.yAt.Index(line.Lo):][:line.Size()[2]]
			clear(y)
			p.line(o, y, line.Lo, offsets)
		}
	})
}

func (p *product[T]) line(o *operands[T], y []T, at geom.Vec, offsets []geom.Vec) {
	row, last := at.Add(p.rows.Owned().Lo), p.Map[2]
	first, origin := p.First(row), p.columns.Owned().Lo
	x := func(column geom.Vec) []T { return o.x.Host[o.xAt.Index(column.Sub(origin)):] }
	var steps []int // from the first row's column to each row's, unless that is just the row's number
	for k := 0; k < len(y) && last.RowShift*last.ColumnShift > 1; k++ {
		steps = append(steps, last.Column(row[2]+k, 0)-first[2])
	}
	if p.half {
		offsets = offsets[p.centre():]
	}

	for d, offset := range offsets {
		column := first.Add(offset)
		if p.weights != nil {
			lo, hi := 0, len(y)
			if !last.Periodic {
				lo, hi = max(lo, -column[2]), min(hi, last.Columns-column[2])
			}
			if p.weights[d] != 0 && lo < hi && p.Map[0].Has(column[0]) && p.Map[1].Has(column[1]) {
				addMultiple(y[lo:hi], p.weights[d], x(column)[lo:])
			}
			continue
		}
		diagonal := o.a.Host[d*o.aAt.Len:]
		addProducts(y, diagonal[o.aAt.Index(at):], x(column), steps)
		if !p.half || d == 0 {
			continue
		}
		// The entry as far before the main diagonal is kept by the row that it is the column of.
		back := row.Sub(column)
		mirror := geom.Box{Lo: at.Add(back), Hi: at.Add(back).Add(geom.Vec{1, 1, len(y)})}.Intersect(p.diagonals.Stored())
		if !mirror.Empty() {
			lo := mirror.Lo[2] - at[2] - back[2]
			addConjugates(y[lo:][:mirror.Size()[2]], diagonal[o.aAt.Index(mirror.Lo):], x(row.Add(back))[lo:])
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
