package seismic

import (
	"bytes"
	"image"
	"image/color"
	"image/png"
	"math"
	"os"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
)

// paint draws speeds at the model's points, a pixel a point: blue for the model's slowest, and yellow for its fastest.
func (m *Model) paint(picture *image.RGBA, speeds []float32) {
	slowest, fastest := slices.Min(m.Speeds), slices.Max(m.Speeds)
	for n, speed := range speeds {
		v := min(max((speed-slowest)/max(fastest-slowest, 1), 0), 1)
		picture.Set(n/m.NZ, n%m.NZ, color.RGBA{uint8(20 + 235*v), uint8(50 + 180*v), uint8(140 - 90*v), 255})
	}
}

// DrawImage puts the model above its image, a pixel a point. White is a rise in speed with depth, and black a fall.
func (m *Model) DrawImage(path string, reflectors []float32) error {
	scale := math.SmallestNonzeroFloat64
	for _, r := range reflectors {
		scale += 3 * math.Abs(float64(r)) / float64(len(reflectors))
	}
	picture := image.NewRGBA(image.Rect(0, 0, m.NX, 2*m.NZ))
	m.paint(picture, m.Speeds)
	for n, r := range reflectors {
		picture.Set(n/m.NZ, m.NZ+n%m.NZ, color.Gray{uint8(127.5 + 255/math.Pi*math.Atan(float64(r)/scale))})
	}
	return save(path, picture)
}

// DrawInversion draws the true, the first and the final speeds in the same colours, and each band's misfits.
func (m *Model) DrawInversion(path string, first, final []float32, misfits [][]float64) error {
	var panels [4]*plot.Plot
	for i, speeds := range [][]float32{m.Speeds, first, final} {
		picture := image.NewRGBA(image.Rect(0, 0, m.NX, m.NZ))
		m.paint(picture, speeds)
		panels[i] = plot.New()
		panels[i].Title.Text = []string{"true model", "first model", "final model"}[i]
		panels[i].X.Label.Text, panels[i].Y.Label.Text = "x, in m", "height, in m"
		panels[i].Add(plotter.NewImage(picture, 0, -float64(m.NZ)*m.H, float64(m.NX)*m.H, 0))
	}
	var err error
	if panels[3], err = curves(misfits); err != nil {
		return err
	}
	canvas := vgimg.New(24*vg.Centimeter, 13*vg.Centimeter)
	tiles := draw.Tiles{Rows: 2, Cols: 2, PadX: 12, PadY: 6, PadRight: 12}
	for i, p := range panels {
		p.Draw(tiles.At(draw.New(canvas), i%2, i/2))
	}
	return save(path, canvas.Image())
}

func curves(misfits [][]float64) (*plot.Plot, error) {
	p := plot.New()
	p.Title.Text = "misfit in each band, over that of the first model"
	p.X.Label.Text = "evaluation"
	p.Y.Scale, p.Y.Tick.Marker = plot.LogScale{}, plot.LogTicks{Prec: -1}
	p.Y.Min, p.Y.Max = 0.1, 1
	evaluations := 0.0
	for band, values := range misfits {
		var points plotter.XYs
		for _, value := range values {
			evaluations++
			if value > 0 { // a perfect fit has no logarithm
				points = append(points, plotter.XY{X: evaluations, Y: value})
			}
		}
		line, err := plotter.NewLine(points)
		if err != nil {
			return nil, err
		}
		line.Color, line.Width = plotutil.DarkColors[band%len(plotutil.DarkColors)], 1.5
		p.Add(line)
	}
	return p, nil
}

func save(path string, picture image.Image) error {
	var encoded bytes.Buffer
	if err := png.Encode(&encoded, picture); err != nil {
		return err
	}
	return os.WriteFile(path, encoded.Bytes(), 0o666)
}
