package emit

import (
	"maps"
	"slices"

	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
)

// stage is one plane of an input in shared memory. A block copies the next turn's stages while it computes from this
// turn's, with no registers and no wait. That hides the latency of memory from kernels that need
// too many registers for other warps to.
type stage struct {
	*column
	lead    int
	need    geom.Box // the offsets from a point of the results that are read
	vectors geom.Box // across the march, those of the threads' vectors
	start   int      // within a turn's half
}

// planStages gives one to each plane that is read, other than from a queue, and to each plane that feeds a queue.
func (b *Block) planStages() {
	add := func(c *column, lead int, need geom.Box, by geom.Vec) {
		if b.stageOf(c, lead) == nil {
			b.stages = append(b.stages, &stage{column: c, lead: lead})
		}
		s := b.stageOf(c, lead)
		s.need = s.need.Join(need.Shift(by))
		s.vectors = s.vectors.Join(b.aligned(need).Spread(b.aligned(geom.Hull(by))))
	}
	for _, v := range b.Values {
		for _, r := range v.Reads {
			if c := b.columns[r.Index]; r.Op == graph.Load && c != nil && (!c.queued || r.At[1] != 0 || r.At[2] != 0) {
				add(c, v.Lead[0]+r.At[0], v.Need, r.At)
			}
		}
	}
	for _, o := range slices.Sorted(maps.Keys(b.columns)) {
		if c := b.columns[o]; c.queued {
			add(c, slices.Max(c.leads), c.need, geom.Vec{})
		}
	}
	for _, s := range b.stages {
		b.Pitch = max(b.Pitch, b.extent(s)[2])
	}
	for _, s := range b.stages {
		s.start = b.Half
		b.Half += b.extent(s)[1] * b.Pitch
	}
	b.Staging = b.Shared
	b.Shared += 2 * b.Half
}

// aligned widens some offsets along a row to whole vectors.
func (b *Block) aligned(offsets geom.Box) geom.Box {
	offsets.Lo[2] &= -b.Lanes
	offsets.Hi[2] = (offsets.Hi[2]+b.Lanes-2)&-b.Lanes + 1
	return offsets
}

// extent returns a stage's rows and columns.
func (b *Block) extent(s *stage) geom.Vec {
	own := geom.Vec{0, b.Threads / b.RowThreads, b.Width()}.Sub(b.Before).Sub(b.After)
	return geom.Box{Hi: own}.Spread(s.vectors).Size()
}

func (b *Block) stageOf(c *column, lead int) *stage {
	for _, s := range b.stages {
		if s.column == c && s.lead == lead {
			return s
		}
	}
	return nil
}

// staged spells where a vector of an operand lies in this turn's stages.
func (b *Block) staged(c *column, at geom.Vec) string {
	s := b.stageOf(c, at[0])
	at = at.Sub(b.Before).Sub(s.vectors.Lo)
	return plus("staged", s.start+at[1]*b.Pitch+at[2])
}

// copyStages has the block's threads, laid side by side over each stage, copy it a turn early.
// Which copies fall to a thread is worked out once, and kept in the bits of a few words.
func (b *Block) copyStages() {
	if !b.Staged {
		return
	}
	var first, next Lines
	copies := 0
	for _, s := range b.stages {
		var now, later Lines
		step := geom.Vec{1, b.Threads / b.RowThreads, b.Width()}
		for part := range (geom.Box{Hi: geom.Vec{1, b.extent(s)[1], b.extent(s)[2]}}).Tiles(step) {
			at := part.Lo.Add(b.Before).Add(s.vectors.Lo)
			at[0] = s.lead
			if copies%32 == 0 {
				b.Prologue.Add("unsigned copies%d = 0;", copies/32)
			}
			b.Prologue.Add("copies%d |= unsigned(tile.has(%s, %s, %d, %d, %d, %d)) << %d;", copies/32,
				plus("j", at[1]), plus("k", at[2]), s.need.Lo[1], s.need.Hi[1]-1, s.need.Lo[2], s.need.Hi[2]-1, copies%32)
			for ahead, to := range []*Lines{&now, &later} {
				to.Add("if (copies%d & 1u << %d) copy_async(%s + %d, %s);", copies/32, copies%32, []string{"stages", "coming"}[ahead],
					s.start+part.Lo[1]*b.Pitch+part.Lo[2], b.address(s.load.Shift(at.Add(geom.Vec{ahead}))))
			}
			copies++
		}
		first.Block("if ("+b.due(s.need, "start", s.lead)+")", now)
		next.Block("if ("+b.due(s.need, "i", s.lead+1)+")", later)
	}
	b.Prologue, b.Turn = append(b.Prologue, first...), append(b.Turn, next...)
}
