package picture

import (
	"bytes"
	"errors"
	"image"
	"image/color"
	"image/png"
	"io"
	"math"
	"slices"
	"strings"
	"testing"
)

func panel(columns, rows int, dx, dy float64, f func(x, y float64) float64) Panel {
	p := Panel{Columns: columns, Rows: rows, DX: dx, DY: dy}
	for i := range columns {
		for j := range rows {
			p.Values = append(p.Values, f(float64(i)*dx, float64(j)*dy))
		}
	}
	return p
}

func uniform(p Panel) Shot { return Shot{Model: p, Wavefield: p, Record: p} }

func constant(v float64) func(x, y float64) float64 {
	return func(float64, float64) float64 { return v }
}

// synthetic returns a shot over dipping layers, with a strong direct wave and weak reflections.
func synthetic(nx, nz, nt int) Shot {
	const h = 10.0
	w, depth := h*float64(nx-1), h*float64(nz-1)
	ricker := func(t float64) float64 { return (1 - 1600*t*t) * math.Exp(-800*t*t) }
	return Shot{
		Title: "Acoustic shot over dipping layers", Time: depth / 2500, SourceX: w / 2, SourceZ: 20, ReceiverZ: 20,
		Model: panel(nx, nz, h, h, func(x, z float64) float64 {
			return 1500 + 0.1*z + 500*math.Floor(4*z/depth*(1+0.2*math.Sin(5*x/w)))
		}),
		Wavefield: panel(nx, nz, h, h, func(x, z float64) float64 {
			return 1e-3*ricker((math.Hypot(x-w/2, z)-0.7*depth)/2500) + 5e-5*ricker((math.Hypot(x-w/2, z-depth/2)-0.4*depth)/2500)
		}),
		Record: panel(nx, nt, h, depth/800/float64(nt), func(x, t float64) float64 {
			v := ricker(t-0.1-math.Abs(x-w/2)/1500) / math.Sqrt(1+math.Abs(x-w/2)/h)
			for k := 1.0; k < 4; k++ {
				v += 0.01 / k * ricker(t-0.1-math.Hypot(x-w/2, k*depth/2)/(1300+200*k))
			}
			return v
		}),
	}
}

func render(t *testing.T, s Shot) (image.Image, int) {
	t.Helper()
	var file bytes.Buffer
	if err := s.WritePNG(&file); err != nil {
		t.Fatal(err)
	}
	size := file.Len()
	img, err := png.Decode(&file)
	if err != nil {
		t.Fatal(err)
	}
	return img, size
}

// pixel returns the colour at fractions of r's width and height, from its top left.
func pixel(img image.Image, r image.Rectangle, across, down float64) color.RGBA {
	at := img.At(r.Min.X+int(across*float64(r.Dx())), r.Min.Y+int(down*float64(r.Dy())))
	return color.RGBAModel.Convert(at).(color.RGBA)
}

func TestFullSizeShotMakesASmallFile(t *testing.T) {
	img, size := render(t, synthetic(1601, 401, 5000))
	if img.Bounds().Dx() != 1400 || size > 600<<10 {
		t.Errorf("%v in %d bytes", img.Bounds(), size)
	}
}

func TestXGrowsRightAndDepthAndTimeGrowDown(t *testing.T) {
	for _, columns := range []int{40, 80, 160} {
		w := float64(columns)
		s := uniform(panel(columns, 40, 1, 1, func(x, y float64) float64 {
			if x < w/2 && y >= 20 {
				return 1
			}
			return -1
		}))
		s.SourceX, s.SourceZ = 0.9*w-0.5, 3.5
		img, _ := render(t, s)
		l := s.layout()
		for r, colours := range map[image.Rectangle][]color.RGBA{
			l.model: speedScale(nil).colours, l.wavefield: blueWhiteRed(), l.record: greys(),
		} {
			low, high := colours[0], colours[len(colours)-1]
			got := []color.RGBA{pixel(img, r, 0.25, 0.25), pixel(img, r, 0.75, 0.25), pixel(img, r, 0.25, 0.75), pixel(img, r, 0.75, 0.75)}
			if want := []color.RGBA{low, low, high, low}; !slices.Equal(got, want) {
				t.Errorf("%d columns, panel %v: quadrants %v, want %v", columns, r, got, want)
			}
		}
		if got := pixel(img, l.model, 0.9, 0.1); got != sourceColour {
			t.Errorf("%d columns: the source's place is %v", columns, got)
		}
	}
}

func TestPanelsAndTheirMarginsNeverOverlap(t *testing.T) {
	for _, aspect := range []float64{0, 0.5, 1, 2, 2.79, 2.8, 4, 100, math.Inf(1)} {
		l := arrange(aspect)
		var placed []image.Rectangle
		for _, data := range []image.Rectangle{l.model, l.wavefield, l.record} {
			r := image.Rect(data.Min.X-left, data.Min.Y-above, data.Max.X+right, data.Max.Y+below)
			if min(data.Dx(), data.Dy()) < 150 || !r.In(image.Rect(0, titleHeight, width, l.height)) || slices.ContainsFunc(placed, r.Overlaps) {
				t.Errorf("aspect %g: %v is too small or out of place in %v", aspect, data, l)
			}
			placed = append(placed, r)
		}
	}
}

func TestDegenerateData(t *testing.T) {
	zero, high := greys()[len(greys())/2], greys()[len(greys())-1]
	for name, c := range map[string]struct {
		panel Panel
		want  color.RGBA // in the middle of the record
	}{
		"zero":       {panel(8, 8, 1, 1, constant(0)), zero},
		"constant":   {panel(8, 8, 1, 1, constant(1500)), high},
		"one column": {panel(1, 8, 0, 1, constant(1)), high},
		"one row":    {panel(8, 1, 1, 1, constant(1)), high},
		"one point":  {panel(1, 1, 0, 0, constant(1)), high},
		"subnormal":  {panel(8, 8, 1, 1, constant(5e-324)), zero},
		"huge":       {panel(8, 8, 1, 1, func(x, _ float64) float64 { return math.Copysign(1.7e308, x-1) }), high},
		"NaN":        {panel(8, 8, 1, 1, constant(math.NaN())), invalid},
		"infinite":   {panel(8, 8, 1, 1, func(x, _ float64) float64 { return 1 / (x - 4) }), invalid},
	} {
		t.Run(name, func(t *testing.T) {
			s := uniform(c.panel)
			s.Section, s.Time, s.SourceX, s.ReceiverZ = "y = 0 m", math.NaN(), math.NaN(), math.Inf(1)
			img, _ := render(t, s)
			if got := pixel(img, s.layout().record, 0.5, 0.5); got != c.want {
				t.Errorf("got %v, want %v", got, c.want)
			}
		})
	}
}

func TestBadPanelsAreErrors(t *testing.T) {
	for name, spoil := range map[string]func(*Panel){
		"short":      func(p *Panel) { p.Values = p.Values[1:] },
		"long":       func(p *Panel) { p.Columns-- },
		"empty":      func(p *Panel) { *p = Panel{} },
		"negative":   func(p *Panel) { p.Columns, p.Rows = -4, -4 },
		"no spacing": func(p *Panel) { p.DY = 0 },
		"NaN origin": func(p *Panel) { p.X0 = math.NaN() },
	} {
		s := uniform(panel(4, 4, 1, 1, constant(1)))
		spoil(&s.Wavefield)
		var file bytes.Buffer
		if err := s.WritePNG(&file); err == nil || !strings.Contains(err.Error(), "wavefield") || file.Len() > 0 {
			t.Errorf("%s: got %v and %d bytes", name, err, file.Len())
		}
	}
}

func TestWriteErrorIsReturned(t *testing.T) {
	_, closed := io.Pipe()
	if err := errors.Join(closed.Close(), uniform(panel(2, 2, 1, 1, constant(1))).WritePNG(closed)); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}

func TestShrinkingAveragesRatherThanAliases(t *testing.T) {
	p := panel(1, 1000, 1, 1, func(_, y float64) float64 { return 3 + math.Cos(math.Pi*y) })
	for j, v := range p.resample(p.x(), p.y().cut(50)) {
		if math.Abs(v-3) > 0.05 {
			t.Errorf("pixel %d is %g, want the mean, 3", j, v)
		}
	}
}

func TestClipIgnoresTheQuietAndTheStrongest(t *testing.T) {
	values := make([]float64, 100000)
	for i := range 1000 {
		values[i] = -0.01
	}
	values[0] = 5
	if sc := amplitudeScale(values, greys(), 95); sc.lo != -0.01 || sc.hi != 0.01 {
		t.Errorf("the scale spans %g to %g", sc.lo, sc.hi)
	}
}

func BenchmarkWritePNG(b *testing.B) {
	s := synthetic(1601, 401, 5000)
	for b.Loop() {
		if err := s.WritePNG(io.Discard); err != nil {
			b.Fatal(err)
		}
	}
}
