package picture

import (
	"image"
	"image/color"
	"math"

	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

var sourceColour = color.RGBA{0xe8, 0x26, 0x26, 0xff}

// markSurvey draws the source and the line of receivers on the model, and their
// legend above it, whose width it returns. The receivers span the record.
func (s Shot) markSurvey(sh sheet, r image.Rectangle) vg.Length {
	c, x, z := sh.area(r), s.Model.x(), s.Model.y()
	at := func(px, pz float64) vg.Point {
		return vg.Point{X: c.X((px - x.lo()) / x.length()), Y: c.Y(1 - (pz-z.lo())/z.length())}
	}
	line := s.Record.x()
	marks := min(line.n, r.Dx()/18) // more would merge
	for i := range marks {
		receiver := math.Round(float64(i*(line.n-1)) / float64(max(marks-1, 1)))
		px, pz := line.first+receiver*line.step, s.ReceiverZ
		if s.Receivers != nil {
			p := s.Receivers[int(receiver)*(len(s.Receivers)-1)/max(line.n-1, 1)]
			px, pz = p[0], p[len(p)-1]
		}
		if x.holds(px) && z.holds(pz) {
			sh.receiver(at(px, pz))
		}
	}
	if x.holds(s.SourceX) && z.holds(s.SourceZ) {
		sh.source(at(s.SourceX, s.SourceZ))
	}

	style := lettering(labelSize, text.XRight, text.YCenter)
	pen := vg.Point{X: c.Max.X, Y: c.Max.Y + 19}
	entry := func(name string, mark func(vg.Point)) {
		sh.FillText(style, pen, name)
		pen.X -= style.Width(name) + 13
		mark(pen)
		pen.X -= 20
	}
	entry("receivers", sh.receiver)
	entry("source", sh.source)
	return c.Max.X - pen.X
}

func (s sheet) source(at vg.Point)   { s.marker(at, sourceColour, 10, 10, 4.2) }
func (s sheet) receiver(at vg.Point) { s.marker(at, color.White, 3, -5.5) }

// marker draws a polygon whose corners take the radii in turn, starting at the
// top. Its outline makes it show on any colour.
func (s sheet) marker(at vg.Point, fill color.Color, corners int, radii ...float64) {
	points := make([]vg.Point, corners+1)
	for i := range points {
		sin, cos := math.Sincos(2 * math.Pi * float64(i) / float64(corners))
		radius := radii[i%len(radii)]
		points[i] = at.Add(vg.Point{X: vg.Length(radius * sin), Y: vg.Length(radius * cos)})
	}
	s.FillPolygon(fill, points)
	s.StrokeLines(draw.LineStyle{Color: ink, Width: 1}, points)
}
