package gpu

import (
	"fmt"
	"strings"

	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/stencil/internal/expr"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

var pipelineFrame = templateOf("blocked")

// Tiling is how a pass is cut into blocks. It changes no bit.
type Tiling struct {
	Steps         int
	Width, Height int // of a tile, in points
	Rows          int // that a thread owns
	Blocks        int // that must fit a multiprocessor
	Planes        int // that a block is responsible for
}

// pipeliner is the template's data.
type pipeliner struct {
	Tiling
	Useful, Before         geom.Vec // a tile's points that are stored, and those before them
	Margin                 int      // of shared memory on either side of each plane, into which the reads of a tile's border may stray
	Start, End, Oldest     int
	Row, Column            string // global indices
	Params, Prologue, Turn []string

	p      *pipeline
	rings  []int // where each value's starts
	shared int   // elements in all
	planes int   // that a thread keeps of each of its points
}

func (p *pipeline) tiled(t Tiling) *pipeliner {
	need := p.need()
	k := &pipeliner{Tiling: t, p: p, Useful: geom.Vec{0, t.Height, t.Width}.Sub(need.Size()).Add(geom.Vec{1, 1, 1}), Before: geom.Vec{}.Sub(need.Lo)}
	k.Margin = geom.RoundUp(p.stray[1]*t.Width+p.stray[2], 16)
	for _, v := range p.values {
		if k.rings = append(k.rings, k.shared); !v.need.Empty() {
			k.shared, k.planes = k.shared+v.ring*(t.Width*t.Height+k.Margin), k.planes+v.queue
			k.Start, k.Oldest = min(k.Start, v.need.Lo[0]+v.lag), max(k.Oldest, v.ring)
		}
	}
	for _, v := range p.results {
		k.End = max(k.End, p.values[v].lag)
	}
	k.shared += k.Margin
	return k
}

// global returns the index of a point along an axis, from its local one.
func (k *pipeliner) global(axis int, local string) string {
	if k.p.Periodic[axis] {
		return fmt.Sprintf("wrapped(pass.origin[%d] + %s, %d)", axis, local, k.p.Shape[axis])
	}
	return fmt.Sprintf("(pass.origin[%d] + %s)", axis, local)
}

// inputs returns the operands that the kernel reads, in the order of its parameters. The outputs follow them.
func (p *pipeline) inputs() (operands []int) {
	for _, v := range p.values {
		if v.tree == nil && !v.need.Empty() {
			operands = append(operands, v.operand)
		}
	}
	return operands
}

// BlockedProgram returns the kernel "blocked". The layouts are by operand, and their ghosts bound what it reads.
func BlockedProgram[T mesh.Real](s *Scheme, layouts []geom.Layout, t Tiling) nvrtc.Program {
	k := s.unroll(t.Steps).tiled(t)
	k.Row, k.Column = k.global(1, "j + r"), k.global(2, "k")
	for n := range k.p.values {
		switch v := &k.p.values[n]; {
		case v.need.Empty():
		case v.tree == nil:
			k.fetch(n, v, layouts[v.operand])
		default:
			k.compute(n, v, sizeOf[T]() == 4)
		}
	}
	for o, n := range k.p.results {
		line(&k.Params, "T* __restrict__ out%d, const Layout out%[1]d_at", o)
		line(&k.Turn, "if (between(i - %d, first, end)) {", k.p.values[n].lag)
		line(&k.Turn, "  T* const to = out%d + out%[1]d_at.index(i - %d, j, k);", o, k.p.values[n].lag)
		for r := range k.Rows {
			line(&k.Turn, "  if (useful[%d]) __stcs(to + %[1]d * out%d_at.row, v%d[0][%[1]d]);", r, o, n)
		}
		line(&k.Turn, "}")
	}
	scalarsOf(s.Updates).declare(&k.Params, &k.Prologue)
	return program[T](pipelineFrame, k)
}

// keep makes room for a value's newest plane, has set compute each of its rows, and shares them.
func (k *pipeliner) keep(n int, v *value, set func(r int) string) {
	line(&k.Prologue, "T v%d[%d][rows] = {};", n, v.queue)
	for r := range k.Rows {
		for age := v.queue - 1; age > 0; age-- {
			line(&k.Turn, "v%d[%d][%d] = v%[1]d[%[4]d][%[3]d];", n, age, r, age-1)
		}
	}
	for r := range k.Rows {
		line(&k.Turn, "v%d[0][%d] = %s;", n, r, set(r))
		if v.ring > 0 {
			line(&k.Turn, "mine[%d + turn %% %d * sheet + %d * width] = v%d[0][%[3]d];", k.rings[n], v.ring, r, n)
		}
	}
}

// fetch reads an input one turn before it is needed. Beyond what is stored, any value will do.
func (k *pipeliner) fetch(n int, v *value, l geom.Layout) {
	line(&k.Params, "const T* __restrict__ in%d, const Layout in%[1]d_at", n)
	ghost, axis := l.Ghost, mesh.ProfileAxis(l)
	if axis >= 0 {
		ghost[axis] = mesh.ProfileMargin
	}
	within := func(a int, index string) string {
		if axis >= 0 && axis != a {
			return "0"
		}
		return fmt.Sprintf("clamp(%s, -%d, pass.size[%d] + %[2]d)", index, ghost[a], a)
	}
	read := func(plane string, r int) string {
		return fmt.Sprintf("__ldg(in%d + in%[1]d_at.index(%s, 0, 0) + place%[1]d[%[3]d])", n, within(0, fmt.Sprintf("%s - (%d)", plane, v.lag)), r)
	}
	line(&k.Prologue, "int place%d[rows];", n)
	line(&k.Prologue, "T ahead%d[rows];", n)
	for r := range k.Rows {
		line(&k.Prologue, "place%d[%d] = %s * in%[1]d_at.row + %[4]s;", n, r, within(1, fmt.Sprint("j + ", r)), within(2, "k"))
		line(&k.Prologue, "ahead%d[%d] = %s;", n, r, read("start", r))
	}
	k.keep(n, v, func(r int) string { return fmt.Sprintf("ahead%d[%d]", n, r) })
	for r := range k.Rows {
		line(&k.Turn, "ahead%d[%d] = %s;", n, r, read("i + 1", r))
	}
}

func (k *pipeliner) compute(n int, v *value, single bool) {
	line(&k.Turn, "const int gi%d = %s;", n, k.global(0, fmt.Sprintf("i - %d", v.lag)))
	k.keep(n, v, func(r int) string {
		index := [3]string{fmt.Sprint("gi", n), fmt.Sprintf("gj[%d]", r), "gk"}
		text := speller{single, index, func(load *expr.Node) string { return k.read(v, load, r, index) }}.text(v.tree)
		var inside []string
		for axis, i := range index {
			if v.shifted && !k.p.Periodic[axis] {
				inside = append(inside, fmt.Sprintf("between(%s, 0, %d)", i, k.p.Shape[axis]))
			}
		}
		if inside == nil {
			return text
		}
		return fmt.Sprintf("where(%s, %s, 0)", strings.Join(inside, " && "), text)
	})
}

// read returns the C++ for a load by row r of a thread.
func (k *pipeliner) read(v *value, load *expr.Node, r int, index [3]string) string {
	from, by := &k.p.values[load.Operand], load.Offset
	age := v.lag - from.lag
	if row := r + by[1]; k.p.inColumn(from, by) && row >= 0 && row < k.Rows {
		return fmt.Sprintf("v%d[%d][%d]", load.Operand, age-by[0], row)
	}
	var offsets [3]string
	var within []string // the zero edges that the read crosses, beyond which it is +0 whatever another axis does
	sign, walls, negates := "", k.p.Walls[from.operand], false
	for axis, d := range by {
		if edge := walls.Edges[axis][min(max(d, 0), 1)]; d != 0 && !k.p.Periodic[axis] && from.tree != nil {
			if negates = negates || edge == geom.AntiMirror; edge == geom.Zero {
				within = append(within, fmt.Sprintf("between(%s + (%d), 0, %d)", index[axis], d, k.p.Shape[axis]))
			}
		}
		if offsets[axis] = fmt.Sprintf("(%d)", d); k.p.mirrors(from, by, axis) {
			signs := map[geom.Edge]int{geom.Mirror: 1, geom.AntiMirror: -1}
			image := fmt.Sprintf("image(%s, %d, %d, %d, %d, %d, %d)", index[axis], d, k.p.span(from, by).Hi[axis]-1,
				k.p.Shape[axis], walls.Stagger[axis], signs[walls.Edges[axis][0]], signs[walls.Edges[axis][1]])
			offsets[axis], sign = image+".by", sign+image+".sign * "
		}
	}
	text := fmt.Sprintf("(%smine[%d + int((turn - (%d) + %s) %% %d) * sheet + (%d + %s) * width + %s])",
		sign, k.rings[load.Operand], age, offsets[0], from.ring, r, offsets[1], offsets[2])
	if negates && within != nil {
		return fmt.Sprintf("where(%s, %s, 0)", strings.Join(within, " && "), text)
	}
	return text
}
