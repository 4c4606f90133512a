package wave

import (
	"fmt"
	"math"
	"slices"

	"github.com/halogo/halogo/cmd/halogo/internal/cli"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/fd"
)

// shot is a run's settings with the model's defaults filled in, and the padded grid that they imply.
type shot struct {
	settings
	vp     *model
	inside stencil.Box // the model's points on the grid
	padded []int       // the grid's shape
	extent []float64   // the model's, in m
	speeds speeds

	positions       [][]float64 // from --receivers, or nil
	positionsDigest string
	signature       *signature  // from --wavelet, or nil
	sources         [][]float64 // from --shots, or nil
	number          int         // of the shot among those, from 1; otherwise 0
}

func newShot(s settings, vp *model) (*shot, error) {
	t := &shot{settings: s, vp: vp}
	t.spacing, t.shape = vp.spacing, vp.shape
	z := t.depthAxis()
	var extent, middle []float64
	for axis, n := range t.shape {
		before := t.damping
		if axis == z && t.freeSurface {
			before = 0
		}
		t.inside.Lo, t.inside.Hi = append(t.inside.Lo, before), append(t.inside.Hi, before+n)
		t.padded = append(t.padded, before+n+t.damping)
		extent = append(extent, float64(n-1)*t.spacing[axis])
		middle = append(middle, extent[axis]/2)
	}
	t.extent = extent
	if t.freeSurface && t.shape[z] < 2 {
		return nil, cli.Badf("--free-surface needs a model at least two points deep")
	}

	const fewest = 16 // between two layers, whose differences must not meet
	if t.cpml && slices.Min(t.shape) < fewest {
		return nil, cli.Badf("--cpml needs %d points or more along each axis, and the model has %s: use --damping",
			fewest, cli.List(t.shape))
	}

	middle[z] = min(2*t.spacing[z], extent[z])
	if t.source == nil {
		t.source = middle
	}
	if math.IsNaN(t.receiverDepth) {
		t.receiverDepth = middle[z]
	}
	if len(t.source) != len(t.shape) {
		return nil, cli.Badf("--source has %s, but the model has %d axes", cli.Count(len(t.source), "coordinate"), len(t.shape))
	}
	if err := t.checkInside(t.source); err != nil {
		return nil, cli.Badf("--source %w", err)
	}
	if !t.within(z, t.receiverDepth) {
		return nil, cli.Badf("--receiver-depth %v is outside the model, which is %v m deep", t.receiverDepth, extent[z])
	}
	return t, nil
}

func (t *shot) within(axis int, x float64) bool {
	return x >= 0 && x <= t.extent[axis]+1e-10*t.spacing[axis]
}

func (t *shot) checkInside(position []float64) error {
	for axis, x := range position {
		if !t.within(axis, x) {
			return fmt.Errorf("%s is outside the model, which reaches from 0 to %s m", cli.List(position), cli.List(t.extent))
		}
	}
	return nil
}

func (t *shot) depthAxis() int { return len(t.shape) - 1 }

// chooseTime checks or sets the time step, and sets the default number of steps.
func (t *shot) chooseTime(least, most float64) error {
	weights, err := fd.Weights(2, t.order)
	if err != nil {
		return err
	}
	absolute, sum := -math.Abs(weights[0]), 0.0
	for _, w := range weights {
		absolute += 2 * math.Abs(w)
	}
	for _, h := range t.spacing {
		sum += absolute / (h * h)
	}
	limit := 2 / (most * math.Sqrt(sum))
	if !positive(limit) {
		return cli.Badf("no time step suits a speed of %v m/s and a spacing of %s m", most, cli.List(t.spacing))
	}
	if t.dt > limit {
		return cli.Badf("--dt %v is unstable: the limit is %.6g s, for order %d and the greatest speed, %v m/s",
			t.dt, roundDown(limit, 6), t.order, most)
	}
	if t.dt == 0 {
		t.dt = 0.9 * limit
		if isSEGY(t.out) && t.dt >= 1e-6 { // most programs read the interval as whole microseconds
			t.dt = math.Floor(t.dt*1e6) / 1e6
		}
	}
	if t.steps == 0 {
		z := t.depthAxis()
		steps := math.Ceil((t.firing() + 4*float64(t.shape[z]-1)*t.spacing[z]/(least+most)) / t.dt)
		if steps > math.MaxInt32 {
			return cli.Badf("the default duration would take %.3g steps: give --steps, or check the units", steps)
		}
		t.steps = int(steps)
	}
	return nil
}

// inModel returns the box of the model that a box of the grid takes its speeds from. Padding repeats the model's edge.
func (t *shot) inModel(box stencil.Box) stencil.Box {
	part := stencil.Box{Lo: slices.Clone(box.Lo), Hi: slices.Clone(box.Hi)}
	for axis := range part.Lo {
		part.Lo[axis], part.Hi[axis] = t.nearest(axis, box.Lo[axis]), t.nearest(axis, box.Hi[axis]-1)+1
	}
	return part
}

// nearest returns the model's index that is nearest to the grid's.
func (t *shot) nearest(axis, index int) int {
	return min(max(index-t.inside.Lo[axis], 0), t.shape[axis]-1)
}

// damp returns an axis's term of the damping coefficient, in s/m^2.
func (t *shot) damp(axis, index int) float64 {
	j := max(t.inside.Lo[axis]-index, index-t.inside.Hi[axis]+1)
	if j <= 0 || t.cpml {
		return 0
	}
	width := float64(t.damping)
	q := float64(j+1) / width
	return 1e-3 * 1.5 * math.Log(1000) / (width * t.spacing[axis]) * (q - math.Sin(2*math.Pi*q)/(2*math.Pi))
}
