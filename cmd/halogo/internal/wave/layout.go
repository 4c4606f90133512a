package wave

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/checkpoint"
)

// layout is how a file holds a model.
type layout struct {
	stored []int // for each of the model's axes, the file's
	upward bool  // the bottom comes first
}

// layoutOf takes it from --axes, or else from the names of the dataset's dimensions.
func layoutOf(data *checkpoint.Dataset, flag string) (layout, error) {
	axes := axesOf[len(data.Shape())]
	if flag != "" {
		return flaggedLayout(axes, flag)
	}
	l, err := namedLayout(data)
	if err != nil {
		return l, fmt.Errorf("%w: give --axes, such as %s or, if the bottom comes first, %s",
			err, strings.Join(axes, ","), strings.Replace(strings.Join(axes, ","), "z", "-z", 1))
	}
	return l, nil
}

func flaggedLayout(axes []string, flag string) (layout, error) {
	names := strings.Split(strings.NewReplacer("-z", "z", " ", "").Replace(flag), ",")
	if !slices.Equal(slices.Sorted(slices.Values(names)), axes) {
		return layout{}, fmt.Errorf("--axes is %s, but must list %s once each", flag, strings.Join(axes, ","))
	}
	return layout{places(axes, names), strings.Contains(flag, "-z")}, nil
}

// places returns the index of each of the wanted among the names, or -1.
func places(wanted, names []string) (found []int) {
	for _, name := range wanted {
		found = append(found, slices.Index(names, name))
	}
	return found
}

// dimensionAxes has the names that only dimensions of a model bear. Time is no axis of one.
var dimensionAxes = map[string]string{
	"nx": "x", "lon": "x", "longitude": "x", "distance": "x", "offset": "x", "ny": "y", "lat": "y", "latitude": "y",
	"nz": "z", "dep": "z", "depths": "z", "vertical": "z", "level": "z", "lev": "z", "layer": "z",
	"elevation": "z", "elev": "z", "height": "z", "altitude": "z", "t": "t", "time": "t", "twt": "t",
}

var indexName = regexp.MustCompile(`^(?:i|dim|axis|grid)?(xx?|yy?|zz?)(?:s|i|dim|axis|idx|index|grid)?$`)

// axisOfIndex knows the names that programs give to an index, such as iz, zz or zdim. A trace's samples run down.
func axisOfIndex(word string) string {
	if match := indexName.FindStringSubmatch(word); match != nil {
		return match[1][:1]
	}
	return map[string]string{"sample": "z", "samples": "z"}[word]
}

// textAttr returns an attribute in lower case, or "" if it is no text.
func textAttr(data *checkpoint.Dataset, name string) string {
	if data == nil {
		return ""
	}
	value, _ := data.Attr(name)
	text, _ := value.(string)
	return strings.ToLower(strings.TrimSpace(text))
}

// axisOfDimension goes by the attributes that the CF conventions give to coordinates, and then by the name.
func axisOfDimension(d checkpoint.Dimension) string {
	if textAttr(d.Coordinates, "positive") != "" {
		return "z"
	}
	of := func(word string) string { return cmp.Or(axisOf(word), dimensionAxes[word]) }
	return cmp.Or(axisNamed(textAttr(d.Coordinates, "axis"), of), axisNamed(d.Name, of),
		axisNamed(textAttr(d.Coordinates, "standard_name"), of), axisNamed(d.Name, axisOfIndex))
}

// namedLayout gives the dimensions that stand for no known axis the axes that are left, in order.
func namedLayout(data *checkpoint.Dataset) (l layout, err error) {
	dimensions, err := data.Dimensions()
	if err != nil {
		return l, err
	}
	var names, found []string
	for _, d := range dimensions {
		names, found = append(names, d.Name), append(found, axisOfDimension(d))
	}
	axes := axesOf[len(found)]
	if y := slices.Index(found, "y"); len(axes) == 2 && y >= 0 { // beside x it is depth, and beside z it is x
		found[y] = map[string]string{"x": "z", "z": "x", "": axes[y]}[found[1-y]]
	}
	left := slices.DeleteFunc(slices.Clone(axes), func(axis string) bool { return slices.Contains(found, axis) })
	depthIsGuessed := len(left) > 1 && slices.Contains(left, "z")
	for i := range found {
		if found[i] == "" {
			found[i], left = left[0], left[1:]
		}
	}
	l.stored = places(axes, found)
	if slices.Contains(l.stored, -1) || depthIsGuessed && !slices.IsSorted(l.stored) {
		return l, fmt.Errorf("its dimensions (%s) do not tell the order of the axes", strings.Join(names, ", "))
	}
	l.upward, err = startsAtTheBottom(dimensions[l.stored[len(axes)-1]])
	return l, err
}

// startsAtTheBottom looks at the ends of the vertical coordinates.
func startsAtTheBottom(d checkpoint.Dimension) (bool, error) {
	if d.Coordinates == nil || len(d.Coordinates.Shape()) != 1 || d.Coordinates.Shape()[0] < 2 {
		return false, nil
	}
	var ends [2]float64
	for i, at := range []int{0, d.Coordinates.Shape()[0] - 1} {
		box := stencil.Box{Lo: []int{at}, Hi: []int{at + 1}}
		if err := checkpoint.ReadArray(d.Coordinates, box, ends[i:i+1]); err != nil {
			return false, err
		}
	}
	rising, falling := ends[0] < ends[1], ends[0] > ends[1] // neither, if they were never written
	name := strings.ToLower(d.Name) + " " + textAttr(d.Coordinates, "standard_name")
	says := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(name, part) })
	}
	switch positive := textAttr(d.Coordinates, "positive"); {
	case positive == "up", positive == "" && says("elev", "height", "altitude"):
		return rising, nil
	case positive == "down":
		return falling, nil
	case max(ends[0], ends[1]) <= 0: // negative numbers lie below the surface
		return rising, nil
	case says("dep") || !falling:
		return falling, nil
	}
	return false, fmt.Errorf("its coordinate %s falls from %v to %v, and may be a depth or a height",
		d.Name, ends[0], ends[1])
}

// checkEven refuses coordinates that lie over a quarter of a step from even ones, which rounding does not explain.
// Those that are no numbers, or were never written, say nothing.
func checkEven(data *checkpoint.Dataset) error {
	dimensions, _ := data.Dimensions() // --axes stands in for those that cannot be read
	for axis, d := range dimensions {
		n := data.Shape()[axis]
		if n < 3 || n > chunkPoints || !slices.Equal(d.Coordinates.Shape(), []int{n}) {
			continue
		}
		at := make([]float64, n)
		if checkpoint.ReadArray(d.Coordinates, stencil.Box{Lo: []int{0}, Hi: []int{n}}, at) != nil {
			continue
		}
		step := (at[n-1] - at[0]) / float64(n-1)
		for i, x := range at {
			if math.Abs(x-at[0]-float64(i)*step) > math.Abs(step)/4 {
				steps := floats.SubTo(make([]float64, n-1), at[1:], at[:n-1])
				return fmt.Errorf("its coordinate %s is not evenly spaced, with steps from %.6g to %.6g: "+
					"resample the model on an even grid", d.Name, floats.Min(steps), floats.Max(steps))
			}
		}
	}
	return nil
}

// inModelOrder arranges a value for each of the file's axes.
func inModelOrder[T any](l layout, values []T) (arranged []T) {
	for _, axis := range l.stored {
		arranged = append(arranged, values[axis])
	}
	return arranged
}

// inFile returns where a box of a model with that shape lies in the file.
func (l layout) inFile(box stencil.Box, shape []int) stencil.Box {
	there := stencil.Box{Lo: slices.Clone(box.Lo), Hi: slices.Clone(box.Hi)}
	for axis, stored := range l.stored {
		there.Lo[stored], there.Hi[stored] = box.Lo[axis], box.Hi[axis]
		if l.upward && axis == len(shape)-1 {
			there.Lo[stored], there.Hi[stored] = shape[axis]-box.Hi[axis], shape[axis]-box.Lo[axis]
		}
	}
	return there
}

// read fills dst with a box of a model of that shape. Part reads a box of the file.
func (l layout) read(part func(stencil.Box, []float64) error, shape []int, box stencil.Box, dst []float64) error {
	there := l.inFile(box, shape)
	if slices.IsSorted(l.stored) && !l.upward {
		return part(there, dst)
	}
	values := make([]float64, len(dst))
	if err := part(there, values); err != nil {
		return err
	}
	extents := there.Shape()
	strides := slices.Repeat([]int{1}, len(extents))
	for axis := len(extents) - 1; axis > 0; axis-- {
		strides[axis-1] = strides[axis] * extents[axis]
	}
	strides = inModelOrder(l, strides)
	z := len(strides) - 1
	depths := box.Hi[z] - box.Lo[z]
	for n, column := range (stencil.Box{Lo: box.Lo[:z], Hi: box.Hi[:z]}).Points() {
		first := 0
		for axis, i := range column {
			first += (i - box.Lo[axis]) * strides[axis]
		}
		line := dst[n*depths:][:depths]
		for k := range line {
			line[k] = values[first+k*strides[z]]
		}
		if l.upward {
			slices.Reverse(line)
		}
	}
	return nil
}
