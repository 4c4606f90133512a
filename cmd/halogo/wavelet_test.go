package main

import (
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"testing"

	"github.com/halogo/halogo/internal/testing/mpirun"
	"github.com/halogo/halogo/stencil/segy"
)

// ricker has a peak frequency of 25 Hz, and peaks at time 0.
func ricker(time float64) float64 {
	x := math.Pi * 25 * time
	return (1 - 2*x*x) * math.Exp(-x*x)
}

// rickerText has that many samples, an interval apart, from the time first. The wavelet peaks at the time peak.
func rickerText(t *testing.T, samples int, first, interval, peak float64) string {
	var text strings.Builder
	for k := range samples {
		time := first + float64(k)*interval
		fmt.Fprintf(&text, "%.7f,%v\n", time, ricker(time-peak))
	}
	return textFile(t, text.String())
}

const smallShot = "wave --shape 24,18 --order 4 --damping 3 --source 113,84 --dt 0.001 --precision 64"

func TestWaveletFromAFileActsAsItsFormula(t *testing.T) {
	needHDF5(t)
	const line = smallShot + " --steps 150"
	want := onCPU.succeed(t, line+" --freq 25")
	shotsAgree(t, onCPU.succeed(t, line+" --wavelet "+rickerText(t, 150, 0, 0.001, 0.04)), want, 1e-12)

	// The formula is cut off at time 0, where it is 1e-3. Zero-phase wavelets begin earlier, and so does their run.
	want = onCPU.succeed(t, line+" --wavelet "+rickerText(t, 121, 0, 0.001, 0.06))
	fine := rickerText(t, 401, -0.06, 0.0003, 0)
	shotsAgree(t, onCPU.on(mpirun.All(t)[0], 2).succeed(t, line+" --wavelet "+fine), want, 1e-5)
	samples := newArray([]int{31}, func(k int) float64 { return ricker(0.004*float64(k) - 0.06) }).values
	coarse := writeSEGY(t, segy.Info{Samples: 31, Interval: 4000}, samples, func(int) segy.Header {
		return segy.Header{Delay: -60}
	})
	shotsAgree(t, onCPU.succeed(t, line+" --png a.png --wavelet "+coarse), want, 1e-5)

	// By default the run lasts for the wavelet's 120 ms, and 115.3 more for the way down and up.
	o := onCPU.succeed(t, smallShot+" --out a.sgy --wavelet "+coarse)
	info, _, headers := readSEGY(t, filepath.Join(o.dir, "a.sgy"))
	if headers[0].Delay != -60 || info.Samples != 1+236 || !strings.Contains(o.stdout, "highest frequency, 62.5 Hz") {
		t.Errorf("the record has %d samples from %v ms: %s", info.Samples, headers[0].Delay, o.stdout)
	}
}

func TestUnusableWaveletsAreRefused(t *testing.T) {
	needHDF5(t)
	good := rickerText(t, 81, 0, 0.001, 0.04)
	saving := " --steps 20 --resume --checkpoint " + t.TempDir()
	onCPU.succeed(t, smallShot+saving+" --wavelet "+good)
	cube, _ := cube(t, false, bare)
	for flags, phrase := range map[string]string{
		"--wavelet " + good + " --freq 10":                    "takes the place of --freq",
		"--wavelet " + good + " --out " + good:                "overwrite the wavelet",
		"--wavelet " + good + " --record-every 9":             "the wavelet's highest, 62.",
		"--wavelet " + textFile(t, "0\n1\n0"):                 "give --wavelet-dt",
		"--wavelet-dt 0.001 --wavelet " + textFile(t, "0\n0"): "zero",
		"--wavelet-dt 0.001 --wavelet " + textFile(t, "0\n1"): "filter the wavelet to below 75 Hz",
		"--wavelet-dt 0.001":                                  "needs --wavelet",
		"--wavelet " + cube:                                   "24 traces",
		"--wavelet absent.txt":                                "no such file",
		saving:                                                "was replaced by --wavelet, 81 samples",
	} {
		refused(t, onCPU, smallShot+" "+flags, 2, phrase)
	}
}
