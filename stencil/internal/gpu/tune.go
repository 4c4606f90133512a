package gpu

import (
	"fmt"
	"math"

	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/tune"
)

const (
	// Fewer points than these take about as long as a launch, whatever its shape.
	tuneFrom = 1 << 17
	// From here on a kernel is worth the compiles of its other variants.
	compileFrom = 1 << 23
)

// seconds times a sweep.
func seconds[T mesh.Real](sweep mesh.Sweep[T], o *mesh.Operands[T], points int) (float64, error) {
	return tune.Seconds(o.Stream, points, func() error { return sweep(o) })
}

// Harmless reports whether Tune changes no value. If not, it sets the operands that the
// stage overwrites without reading them, and so must come right before the stage itself.
func (u *Update[T]) Harmless() bool {
	for o := range u.layouts {
		if u.stage.Writes(o) && len(u.stage.Offsets(o)) == 0 {
			return false
		}
	}
	return true
}

// Seconds returns how long the stage took when it was tuned, or 0.
func (u *Update[T]) Seconds() (sum float64) {
	for _, c := range u.choices {
		sum += c.Seconds
	}
	return sum
}

// Tune finds the fastest way to run the stage on some boxes, for later calls of Over with them. It is local.
func (u *Update[T]) Tune(o *mesh.Operands[T], boxes ...geom.Box) error {
	var sizes []geom.Vec
	points := 0
	for _, b := range boxes {
		sizes, points = append(sizes, b.Size()), points+b.Size().Count()
	}
	if points == 0 || !tune.Wanted(u.grid, points >= tuneFrom) {
		return nil
	}
	found, err := tune.Remembered(u.grid, fmt.Sprint(sizes, Program[T](u.stage, u.layouts, u.wraps, Plain)), func() (choice, error) {
		return u.search(o, boxes, points)
	})
	if err == nil {
		u.choices[fmt.Sprint(boxes)] = found
	}
	return err
}

// search finds each variant's best shape, and returns the best of those.
func (u *Update[T]) search(o *mesh.Operands[T], boxes []geom.Box, points int) (best choice, err error) {
	const noise, hopeless = 0.997, 1.3
	size := u.grid.Owned().Size()
	best.Seconds = math.MaxFloat64
	for _, v := range variants {
		if v != Plain && !tune.Wanted(u.grid, size.Count() >= compileFrom) {
			break
		}
		own, tried := untuned, map[choice]bool{}
		own.Variant, own.Seconds = v, math.MaxFloat64
		try := func(c choice) {
			if c.Seconds = 0; err != nil || tried[c] || len(tried) > 0 && own.Seconds/hopeless > best.Seconds {
				return
			}
			tried[c] = true
			var sweep mesh.Sweep[T]
			if sweep, err = u.over(c, true, boxes); err == nil {
				c.Seconds, err = seconds(sweep, o, points)
			}
			if c.Seconds < noise*own.Seconds {
				own = c
			}
		}
		try(own)
		// One setting improves at a time. Short marches mostly win: the blocks at work then share their planes in the second-level cache.
		for range 2 {
			for _, block := range [][2]int{{256, 32}, {256, 128}, {128, 16}, {128, 32}, {128, 64}, {64, 32}} {
				c := own
				c.Threads, c.RowThreads = block[0], block[1]
				try(c)
			}
			for _, planes := range []int{1, 2, 4, 8, 12, 16, 32} {
				c := own
				c.Planes = min(planes, size[0])
				try(c)
			}
		}
		if own.Seconds < noise*best.Seconds {
			best = own
		}
	}
	return best, err
}
