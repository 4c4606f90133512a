package wave

import (
	"fmt"
	"math"
	"slices"

	"github.com/halogo/halogo/cmd/halogo/internal/cli"
)

// band is the wavelet's highest frequency over its peak's. There the spectrum has fallen to 3% of its peak.
const band = 2.5

// slack lets a value at a limit pass, whatever the rounding of a model's float32 speeds.
const slack = 1 + 1e-6

// pointsAWavelength is for the shortest wavelength, along the coarsest axis.
func (t *shot) pointsAWavelength() float64 {
	return t.speeds.least / (band * t.freq * slices.Max(t.spacing))
}

func (t *shot) checkGrid() error {
	points := t.pointsAWavelength()
	if points*slack >= 2 {
		return nil
	}
	if t.signature != nil {
		return cli.Badf("the grid has %v points in the shortest wavelength, "+
			"at the wavelet's highest frequency, %.3g Hz, "+
			"and needs 2 at least: filter the wavelet to below %v Hz, or check its unit of time",
			roundDown(points, 3), band*t.freq, roundDown(band*t.freq*points/2, 3))
	}
	return cli.Badf("the grid has %v points in the shortest wavelength, %.4g m at %v times --freq, and needs 2 at least: "+
		"give --freq %v or less, or a model with a spacing of %v m or less",
		roundDown(points, 3), t.speeds.least/(band*t.freq), band,
		roundDown(t.freq*points/2, 3), roundDown(slices.Max(t.spacing)*points/2, 3))
}

// checkRecording needs a grid that checkGrid has passed, on which every stable time step is short enough.
func (t *shot) checkRecording() error {
	most := max(1, int(min(slack/(2*band*t.freq*t.dt), float64(t.steps))))
	highest := fmt.Sprint(band, " times --freq")
	if t.signature != nil {
		highest = fmt.Sprintf("the wavelet's highest, %.3g Hz", band*t.freq)
	}
	switch {
	case t.recordEvery > t.steps:
		return cli.Badf("--record-every %d would record nothing in %s: give --record-every %d or less",
			t.recordEvery, cli.Count(t.steps, "step"), most)
	case t.recordEvery > most:
		return cli.Badf("--record-every %d would alias the record: its Nyquist frequency, %v Hz, is below %s; "+
			"give --record-every %d or less",
			t.recordEvery, roundDown(0.5/(float64(t.recordEvery)*t.dt), 3), highest, most)
	}
	return nil
}

// checkSurface refuses a shot whose record is zero because the field is zero on a free surface.
func (t *shot) checkSurface() error {
	z := t.depthAxis()
	below := func(position []float64) bool { return position[z] > 1e-6*t.spacing[z] }
	const why = "on the free surface, where the field is zero"
	deeper := slices.Clone(t.source)
	deeper[z] = t.spacing[z]
	shallow := slices.IndexFunc(t.sources, func(source []float64) bool { return !below(source) })
	switch {
	case !t.freeSurface:
	case shallow >= 0:
		return cli.Badf("shot %d of %s lies %s: give it a depth such as %v", shallow+1, t.shotFile, why, deeper[z])
	case !below(t.source):
		return cli.Badf("the source lies %s: give --source %s, or deeper", why, cli.List(deeper))
	case t.positions == nil && t.receiverDepth <= 1e-6*t.spacing[z]:
		return cli.Badf("the receivers lie %s: give --receiver-depth %v, or deeper", why, deeper[z])
	case t.positions != nil && !slices.ContainsFunc(t.positions, below):
		return cli.Badf("all receivers of %s lie %s: give them a depth such as %v", t.receiverFile, why, deeper[z])
	}
	return nil
}

// roundDown keeps so many digits, so that a limit that a message names can be passed back.
func roundDown(x float64, digits int) float64 {
	if !positive(x) {
		return x
	}
	places := digits - 1 - int(math.Floor(math.Log10(x)))
	if places < 0 {
		return math.Floor(x/math.Pow10(-places)) * math.Pow10(-places)
	}
	return math.Floor(x*math.Pow10(places)) / math.Pow10(places)
}
