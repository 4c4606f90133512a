package lang

import (
	"fmt"
	"math"

	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
)

// On a stretched axis a difference is taken by index, and scaled so that it is exact for a straight line, or as a second
// derivative for a parabola. That keeps its order where the spacing varies smoothly, and takes one or two tables.

func (r *reader) isStretched(axis int) bool { return r.Lines[axis].Points != nil }

// unit returns the spacing by which a difference divides its weights.
func (r *reader) unit(axis int) float64 {
	if r.isStretched(axis) {
		return 1
	}
	r.differenced[axis] = true
	return r.Lines[axis].Spacing
}

// table returns a function of the place along an axis, at a place. Both count half cells. The name tells functions apart.
func (r *reader) table(name string, axis, at int, value func(place int) float64) graph.Value {
	key := fmt.Sprint(name, axis, at&1)
	if r.tables[key].Node == nil {
		operand, err := r.Table(axis, func(index int) float64 {
			x := value(2*index + at&1)
			if math.IsNaN(x-x) || r.Single && math.Abs(x) > math.MaxFloat32 {
				r.fail(fmt.Errorf("the stretched axis brings in the factor %v, which is beyond the range of the fields' type", x))
			}
			return x
		})
		r.fail(err)
		r.tables[key] = r.Load(operand, 0, along(axis))
	}
	return r.tables[key].Shift(moved(geom.Vec{}, axis, at>>1))
}

// moment returns a difference of a power of the distance from a place.
func (t taps) moment(line geom.Line, place, power int) (total float64) {
	for k, offset := range t.offsets {
		total += float64(t.weights[k] * math.Pow(line.At(place+offset)-line.At(place), float64(power)))
	}
	return total
}

// scale returns the factor that gives a moment of some taps its value at unit spacing, which is 1 or 2 unless the user's
// weights make it something else. Far from that for the taps' mean spacing, the difference would be unstable.
func (r *reader) scale(t taps, axis, place, power int, moment float64) float64 {
	const mostOff = 4
	first, last := t.offsets[0], t.offsets[len(t.offsets)-1]
	spacing := 2 * (r.Lines[axis].At(place+last) - r.Lines[axis].At(place+first)) / float64(last-first)
	factor := t.moment(geom.Line{Spacing: 1}, 0, power) / moment
	if off := factor * math.Pow(spacing, float64(power)); !(off > 0 && (off < mostOff || last == -first && last <= 2)) {
		r.fail(fmt.Errorf("near %.6g the spacing changes too abruptly for this difference: vary it more smoothly, or take "+
			"a centred difference of order 2", r.Lines[axis].At(min(max(place, 0), 2*r.Shape[axis]-2))))
	}
	return factor
}

// stretchedFirst turns a first difference by index into a derivative, if the axis is stretched.
func (r *reader) stretchedFirst(difference graph.Value, at geom.Vec, axis int, t taps) graph.Value {
	if !r.isStretched(axis) {
		return difference
	}
	return r.Mul(difference, r.table(fmt.Sprint("slope", t), axis, at[axis], func(place int) float64 {
		return r.scale(t, axis, place, 1, t.moment(r.Lines[axis], place, 1))
	}))
}

// stretchedSecond turns a second and a first difference by index into the second derivative.
func (r *reader) stretchedSecond(second, first graph.Value, at geom.Vec, axis int, curvature, slope taps) graph.Value {
	line := r.Lines[axis]
	skew := func(place int) float64 {
		return curvature.moment(line, place, 1) * r.scale(slope, axis, place, 1, slope.moment(line, place, 1))
	}
	scale := func(place int) float64 {
		return r.scale(curvature, axis, place, 2, curvature.moment(line, place, 2)-float64(skew(place)*slope.moment(line, place, 2)))
	}
	straightened := r.Sub(second, r.Mul(r.table(fmt.Sprint("skew", curvature), axis, at[axis], skew), first))
	return r.Mul(r.table(fmt.Sprint("curvature", curvature), axis, at[axis], scale), straightened)
}

// coordinate returns that along an axis in float64, at a place that is 0 or 1 half cells from the point.
func (r *reader) coordinate(axis, half int) graph.Value {
	line := r.Lines[axis]
	if !r.isStretched(axis) {
		return r.even(axis, half, line.Origin, line.Spacing)
	}
	x := r.Convert(r.table("position", axis, half, line.At), false)
	if r.Single {
		rest := func(place int) float64 { return line.At(place) - float64(float32(line.At(place))) }
		x = r.Add(x, r.Convert(r.table("rest", axis, half, rest), false))
	}
	if line.Periodic { // a table wraps, and coordinates do not
		x = r.Add(x, r.periods(axis))
	}
	return x
}

// even returns origin + spacing times the index along an axis, at 0 or 1 half cells from the point.
func (r *reader) even(axis, half int, origin, spacing float64) graph.Value {
	return r.Make(graph.Recipe{
		Op: graph.Coord, Index: axis, Varies: along(axis),
		Bits: math.Float64bits(float64(half) / 2), Line: [2]float64{origin, spacing},
	})
}

// periods returns how far a point beyond the ends of a periodic axis is from the one that it stands for.
func (r *reader) periods(axis int) graph.Value {
	n := r.Shape[axis]
	turns := r.Call(graph.Funcs["floor"], r.even(axis, 1, 0, 1/float64(n))) // the half keeps rounding from mattering
	return r.Mul(r.Const(r.Lines[axis].At(2*n)-r.Lines[axis].At(0)), turns)
}
