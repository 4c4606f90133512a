package wave

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/halogo/halogo/internal/testing/must"
)

func TestWaveletsAsUsersSaveThem(t *testing.T) {
	want := signature{start: 0, interval: 0.002, samples: []float64{0.5, 1, -0.25}}
	for interval, texts := range map[float64][]string{
		0: {
			"0,0.5\n0.002,1\n0.004,-0.25\n",
			"\ufeffAirgun, 3090 cu in\r\n\r\nTime (ms);Amplitude (m/s)\r\n0;0,5\r\n2;1\r\n4;-0,25\r\n;\r\n",
			"# dt = 2 ms\n  0.0000e+00   5.0D-01\n  2.0000e-03   1.0D+00 # the peak\n  4.0000e-03  -2.5D-01\n",
			"amp\ttime_us\n0.5\t0\n1\t2000\n-0.25\t4000",
			"ns=3, time of day unknown\nt,rate (mm ms-1)\n0,0.5\n0.002,1\n0.004,-0.25",
			",t,w\n0,0,0.5\n1,0.002,1\n2,0.004,-0.25",
			"# time in milliseconds\n\"0\",\"0,5\"\n\"2\",\"1\"\n\"4\",\"-0,25\"",
		},
		0.002: {"0.5\n1\n-0.25", "amplitude\n0,5\n1\n-0,25", "0.5,1,-0.25", "0 0.5\n1 1\n2 -0.25"},
	} {
		for _, text := range texts {
			got, err := readSamples(strings.NewReader(text), interval)
			if err != nil || !cmp.Equal(got, want, cmp.AllowUnexported(want), cmpopts.EquateApprox(1e-15, 0)) {
				t.Errorf("%q gives %+v and %v", text, &got, err)
			}
		}
	}
}

func TestDoubtfulWaveletsAreRefused(t *testing.T) {
	for text, phrase := range map[string]string{
		"":                                   "no line of plain numbers",
		"0,0.5\n2,1\n4,0":                    "may not be seconds",
		"0,0.5\n.002,1\n.006,0\n.008,0":      "line 3: the times must rise in even steps",
		"0.004,0.5\n0.002,1\n0,0":            "must rise",
		"0,0.5\n0.002,\n0.004,0":             "line 2",
		"0,0.5\n0.002,NaN":                   "line 2",
		"0,#N/A\n0.002,1\n0.004,0":           "line 1",
		"t,w\nabout 0,0.5\n0.002,1\n0.004,0": "line 2",
		"t,w\n,0.5\n0.002,1\n0.004,0":        "line 2",
		"0,1,2\n0.002,1,2":                   "3 columns",
		"t (ms);w\n0;1.250\n2;3":             "thousands",
		"t,w\n0,0.5\n0.002,1\nTotal,1.5\n":   "line 4",
	} {
		must.Say(t, must.Err(readSamples(strings.NewReader(text), 0)), phrase)
	}
	must.Say(t, must.Err(readSamples(strings.NewReader("t (ms),w\n0,0.5\n2,1"), 0.004)), "0.002 s apart")
}
