package main

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/halogo/halogo/internal/testing/mpirun"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/stencil/segy"
)

func writeSEGY(t *testing.T, info segy.Info, values []float64, header func(trace int) segy.Header) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "in.SGY")
	info.Traces = len(values) / info.Samples
	w := must.Get(segy.Create[float64](path, info, header))
	must.OK(t, w.Write(info.Bounds(), values), w.Commit())
	return path
}

func readSEGY(t *testing.T, path string) (info segy.Info, values []float64, headers []segy.Header) {
	t.Helper()
	r := must.Get(segy.Open(path))
	info = r.Info()
	for trace := range info.Traces {
		headers = append(headers, must.Get(r.Header(trace)))
	}
	values = make([]float64, info.Bounds().Len())
	must.OK(t, segy.Read(r, info.Bounds(), values), r.Close())
	return info, values, headers
}

// cube has the shape 6,4,9 and the spacing 12.5,10,10. Its traces lie with x or with y changing faster.
func cube(t *testing.T, xFaster bool, header func(i, j int) segy.Header) (path string, vp array) {
	vp = newArray([]int{6, 4, 9}, func(n int) float64 { return 1500 + float64(n*37%211) })
	index := func(trace int) (i, j int) {
		if xFaster {
			return trace % 6, trace / 6
		}
		return trace / 4, trace % 4
	}
	var values []float64
	for trace := range 24 {
		i, j := index(trace)
		values = append(values, vp.values[(i*4+j)*9:][:9]...)
	}
	info := segy.Info{Samples: 9, Interval: 10000}
	return writeSEGY(t, info, values, func(trace int) segy.Header { return header(index(trace)) }), vp
}

func numberedLines(i, j int) segy.Header { return segy.Header{Inline: 100 + 2*i, Crossline: 50 - j} }

func rotated(i, j int) segy.Header {
	h := numberedLines(i, j)
	sin, cos := math.Sincos(0.5)
	x, y := 12.5*float64(i), 10*float64(j)
	h.Midpoint = [2]float64{467000 + x*cos - y*sin, 6557000 + x*sin + y*cos} // which are stored in whole centimetres
	return h
}

func bare(int, int) segy.Header { return segy.Header{} }

func TestSEGYModelsGiveTheShotOfHDF5(t *testing.T) {
	const line = "wave --order 2 --damping 2 --steps 30 --freq 20 --source 20,7,33 --model "
	_, vp := cube(t, false, bare)
	want := onCPU.succeed(t, line+writeModel(t, vp, []float64{12.5, 10, 10}, "vp"))
	aligned := func(i, j int) segy.Header { // an inline runs along x
		return segy.Header{Inline: j, Crossline: i, Receiver: [3]float64{12.5 * float64(i), 10 * float64(j)}}
	}
	misplaced := func(i, j int) segy.Header {
		return segy.Header{Inline: i, Crossline: j, Midpoint: [2]float64{float64(i * j)}}
	}
	unnumbered := func(i, j int) segy.Header { return segy.Header{Source: aligned(i, j).Receiver} }
	for _, c := range []struct {
		xFaster bool
		header  func(i, j int) segy.Header
		flags   string
		setup   setup
	}{
		{false, rotated, "", onCPU},
		{true, rotated, "", onCPU.on(mpirun.All(t)[0], 4)},
		{false, aligned, "", onCPU},
		{true, unnumbered, "", onCPU},
		{true, numberedLines, " --spacing 12.5,10,10", onCPU},
		{true, misplaced, " --spacing 12.5,10,10 --shape 6,4,9", onCPU},
		{true, bare, " --spacing 12.5,10,10 --shape 6,4,9 --axes y,x,z", onCPU},
	} {
		path, _ := cube(t, c.xFaster, c.header)
		o := c.setup.succeed(t, line+path+c.flags)
		o.says(t, "has 6,4,9 points, 12.5,10,10 m apart")
		shotsAgree(t, o, want, 0)
	}
}

func TestSEGYSectionInFeetWithTheBottomFirst(t *testing.T) {
	const line = "wave --order 2 --damping 2 --steps 30 --units ft/s --precision 64 --model "
	vp := newArray([]int{11, 40}, func(n int) float64 { return 5000 + float64(n*37%211) })
	want := onCPU.succeed(t, line+writeModel(t, vp, 3.81, "vp"))
	for column := range slices.Chunk(vp.values, 40) {
		slices.Reverse(column)
	}
	path := writeSEGY(t, segy.Info{Samples: 40, Interval: 12500, Feet: true}, vp.values, func(trace int) segy.Header {
		return segy.Header{Midpoint: [2]float64{math.Round(12.5 * float64(trace))}}
	})
	refused(t, onCPU, "wave --model "+path, 2, "--units ft/s")
	shotsAgree(t, onCPU.on(mpirun.All(t)[0], 3).succeed(t, line+path+" --axes x,-z"), want, 1e-13)
}

func TestAmbiguousSEGYModelsAreRefused(t *testing.T) {
	model := func(header func(i, j int) segy.Header) string {
		path, _ := cube(t, false, header)
		return path
	}
	placed := func(x, y func(i, j float64) float64) string {
		return model(func(i, j int) segy.Header {
			h := numberedLines(i, j)
			h.Midpoint = [2]float64{x(float64(i), float64(j)), y(float64(i), float64(j))}
			return h
		})
	}
	y := func(_, j float64) float64 { return 25 * j }
	short := model(rotated)
	must.OK(t, os.Truncate(short, 5000))
	for flags, phrase := range map[string]string{
		model(numberedLines):              "no coordinates that tell the spacing",
		model(rotated) + " --shape 4,6,9": "6 lines of 4 traces",
		model(rotated) + " --axes z,y,x":  "must end with z",
		model(bare) + " --shape 5,4,9":    "24 traces of 9 samples",
		short:                             "cut short",

		placed(func(i, _ float64) float64 { return 25 * i }, y):      "10000, has no unit of depth: give --spacing, such as 25,25,10",
		placed(func(i, _ float64) float64 { return 25 * i * i }, y):  "coordinates (from byte 181) lie on no even grid",
		placed(func(i, j float64) float64 { return 25*i + 10*j }, y): "right angles",

		model(func(i, j int) segy.Header { return segy.Header{Inline: i, Crossline: j / 2} }):     "193) repeat",
		model(func(i, j int) segy.Header { return segy.Header{Inline: i * i, Crossline: j} }):     "trace 5 of 24",
		model(func(i, j int) segy.Header { return segy.Header{Shot: i, CDP: j} }):                 "start again",
		model(func(i, _ int) segy.Header { return segy.Header{Delay: float64(i)} }) + " --freq 1": "different depths",
	} {
		refused(t, onCPU, "wave --model "+flags, 2, phrase)
	}
	refused(t, onCPU.on(mpirun.All(t)[0], 2), "wave --model "+short, 2, "cut short")
}

func TestSEGYRecordHasTheValuesAndTheGeometry(t *testing.T) {
	needHDF5(t)
	const line = "wave --shape 5,4,9 --spacing 12.5,10,10 --order 2 --damping 2 --steps 31 " +
		"--record-every 2 --source 20,7,33.25"
	withoutHDF5 := setup{device: "cpu", env: []string{"HALOGO_HDF5_LIB=/absent.so"}}
	o := withoutHDF5.succeed(t, line+" --out shot.sgy --json")
	var report struct{ DT float64 }
	o.decode(t, &report)
	info, values, headers := readSEGY(t, filepath.Join(o.dir, "shot.sgy"))
	// 0.9 of the limit of stability is 1258.9 microseconds.
	if report.DT != 0.001258 || info.Interval != 2516 || info.Traces != 20 || info.Samples != 16 || o.stderr != "" {
		t.Fatalf("dt is %v, the file has %+v, and it said %q", report.DT, info, o.stderr)
	}
	rows := readArray(t, onCPU.succeed(t, line+" --dt 0.001258").shot(), "receivers").values
	rows = append(make([]float64, 20), rows...)
	within(t, "the record", values,
		newArray([]int{20, 16}, func(n int) float64 { return rows[n%16*20+n/16] }).values, 0)
	want := segy.Header{
		Shot: 1, Channel: 15, Inline: 4, Crossline: 3, Offset: 22,
		Source: [3]float64{20, 7, 33.25}, Receiver: [3]float64{37.5, 20, 20}, Midpoint: [2]float64{28.75, 13.5},
	}
	if diff := cmp.Diff(want, headers[14]); diff != "" {
		t.Error(diff)
	}

	o = onCPU.succeed(t, echoing+" --steps 9 --dt 0.0005005 --out a.segy --receivers "+textFile(t, "13,5"))
	o.says(t, "500.5 microseconds", "revision 2")
	info, _, headers = readSEGY(t, filepath.Join(o.dir, "a.segy"))
	if h := headers[0]; math.Abs(info.Interval-500.5) > 1e-9 || h.Offset != -100 || h.Receiver != [3]float64{13, 0, 5} {
		t.Errorf("the interval is %v, and the header %+v", info.Interval, h)
	}
}
