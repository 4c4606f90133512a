package picture

import "image"

// Lengths are in pixels.
const (
	width       = 1400
	titleHeight = 48
	// The margins of a panel's data: for its vertical axis, colour bar, heading and horizontal axis.
	left, right, above, below = 84, 144, 38, 60
)

// A layout is where each panel's data lies.
type layout struct {
	model, wavefield, record image.Rectangle
	height                   int
}

// arrange lays out the panels for a model of the given width over depth. The
// model keeps its true proportions unless it would be a sliver.
func arrange(aspect float64) layout {
	aspect = min(max(aspect, 0.6), 7)
	stacked := aspect >= 2.8
	w := width - left - right
	if !stacked { // the record stands beside the other two
		w = min(600, int(460*aspect))
	}
	h := int(float64(w) / aspect)

	var l layout
	l.model = image.Rect(0, 0, w, h).Add(image.Pt(left, titleHeight+above))
	l.wavefield = l.model.Add(image.Pt(0, h+below+above))
	if stacked {
		l.record = image.Rect(0, 0, w, 520).Add(image.Pt(left, l.wavefield.Max.Y+below+above))
	} else {
		l.record = image.Rect(l.model.Max.X+right+left, l.model.Min.Y, width-right, l.wavefield.Max.Y)
	}
	l.height = l.record.Max.Y + below + 8
	return l
}
