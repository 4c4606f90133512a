package segy_test

import (
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/segy"
)

// marine has coordinates of a map, which leave room for two decimals.
func marine(trace int) segy.Header {
	x := float64(trace)
	return segy.Header{
		Shot: 7, Channel: trace + 1, CDP: 20 + trace, Inline: 3, Crossline: -trace, Offset: -100 * x, Delay: -12.5,
		Source:   [3]float64{467093.36, 6557701.67, 7.0625},
		Receiver: [3]float64{467000 + 12.5*x, 6557000, -x},
		Midpoint: [2]float64{x, 0.25},
	}
}

// written returns a file of marine traces and its values. It is written in two boxes, the later samples first.
func written[T stencil.Real](t *testing.T, info segy.Info) (path string, values []float64) {
	path = filepath.Join(t.TempDir(), "shot.sgy")
	value := func(at []int) T { return T(math.Sin(float64(1 + at[0] + 7*at[1]))) }
	w := must.Get(segy.Create[T](path, info, marine))
	for _, part := range []stencil.Box{box(0, info.Traces, 2, info.Samples), box(0, info.Traces, 0, 2)} {
		var some []T
		for _, at := range part.Points() {
			some = append(some, value(at))
		}
		must.OK(t, w.Write(part, some))
	}
	must.OK(t, w.Commit(), w.Close())
	for _, at := range info.Bounds().Points() {
		values = append(values, float64(value(at)))
	}
	return path, values
}

func TestRoundTripInTheOldestRevisionThatServes(t *testing.T) {
	for _, c := range []struct {
		write    func(*testing.T, segy.Info) (string, []float64)
		samples  int
		interval float64
		revision byte
	}{
		{written[float32], 5, 600, 1}, {written[float64], 5, 600, 2}, {written[float32], 70000, 600, 2},
		{written[float32], 5, 612.3, 2}, {written[float32], 5, 0.02, 2}, {written[float32], 5, 1e5, 2},
	} {
		info := segy.Info{Traces: 3, Samples: c.samples, Interval: c.interval, Feet: true, Text: []string{"a", "", "µ"}}
		path, values := c.write(t, info)
		r := must.Get(segy.Open(path))
		got := r.Info()
		got.Text = got.Text[:3]
		same(t, got, info)
		same(t, must.Get(r.Header(2)), marine(2))
		sameValues(t, all[float64](t, r), values)
		same(t, must.Get(os.ReadFile(path))[3500], c.revision)
		must.OK(t, r.Close(), r.Close()) // as by a deferred call too
	}
}

func TestCoordinatesKeepTheDecimalsThatFit(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.sgy")
	for x, want := range map[float64][2]int{
		25: {25, 1}, 0.1 + 0.2: {3, -10}, 1.0 / 3: {3333, -10000}, 1e7 / 3: {333333333, -100},
	} {
		header := func(trace int) segy.Header { return segy.Header{Source: [3]float64{x * float64(1-trace)}} }
		must.OK(t, must.Get(segy.Create[float32](path, segy.Info{Traces: 2, Samples: 1, Interval: 1}, header)).Commit())
		r := must.Get(segy.Open(path))
		same(t, [2]int{must.Get(r.Word(0, 73, 4)), must.Get(r.Word(1, 71, 2))}, want)
		must.OK(t, r.Close())
	}
}

func TestFailureLeavesTheOldFile(t *testing.T) {
	dir := t.TempDir()
	path, good := filepath.Join(dir, "a.sgy"), segy.Info{Traces: 2, Samples: 3, Interval: 1}
	must.OK(t, os.WriteFile(path, []byte("old"), 0o644))
	for phrase, info := range map[string]segy.Info{
		"0 traces":        {Samples: 1, Interval: 1},
		"interval is NaN": {Traces: 1, Samples: 1, Interval: math.NaN()},
		"39 lines":        {Traces: 1, Samples: 1, Interval: 1, Text: make([]string, 39)},
		"76 characters":   {Traces: 1, Samples: 1, Interval: 1, Text: []string{strings.Repeat("a", 77)}},
		"Latin-1":         {Traces: 1, Samples: 1, Interval: 1, Text: []string{"λ"}},
	} {
		must.Say(t, must.Err(segy.Create[float32](path, info, marine)), phrase)
	}
	for phrase, h := range map[string]segy.Header{
		"3e+09 for byte 73": {Source: [3]float64{3e9}},
		"NaN for byte 109":  {Delay: math.NaN()}, "angles": {Angular: true},
	} {
		must.Say(t, must.Err(segy.Create[float32](path, good, func(int) segy.Header { return h })), phrase)
	}
	w := must.Get(segy.Create[float32](path, good, marine))
	must.Say(t, w.Write(box(0, 3, 0, 1), make([]float32, 3)), "not within")
	must.Say(t, w.Commit(), "not within")
	w = must.Get(segy.Create[float32](path, good, marine))
	must.OK(t, w.Close())
	must.Be(t, w.Commit(), fs.ErrClosed)
	same(t, string(must.Get(os.ReadFile(path))), "old")
	same(t, len(must.Get(os.ReadDir(dir))), 1)
}
