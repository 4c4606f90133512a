package segy_test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testenv"
	"github.com/halogo/halogo/stencil/segy"
)

// describe prints what segyio finds in each file, under the names of Info and Header.
const describe = `
import json, sys, segyio

def header(f: segyio.SegyFile, trace: int) -> dict[str, object]:
    h = f.header[trace]
    def scaled(name: str, byte: int, scalar: int) -> float:
        long = getattr(f.traceheader[trace].SEG00001, name, 0) if f.traceheader_count > 1 else 0
        return long or (h[byte] / -h[scalar] if h[scalar] < 0 else h[byte] * (h[scalar] or 1))
    return {
        "Shot": h[9], "Channel": h[13], "CDP": h[21], "Inline": h[189], "Crossline": h[193], "Offset": h[37],
        "Source": [scaled("sht_x", 73, 71), scaled("sht_y", 77, 71), scaled("sdepth", 49, 69) - scaled("selev", 45, 69)],
        "Receiver": [scaled("rec_x", 81, 71), scaled("rec_y", 85, 71), -scaled("relev", 41, 69)],
        "Midpoint": [scaled("cdp_x", 181, 71), scaled("cdp_y", 185, 71)], "Delay": f.samples[0],
    }

files = []
for path in sys.argv[1:]:
    with segyio.open(path, ignore_geometry=True, endian="little" if "lsb" in path else "big") as f:
        files.append({
            "Traces": f.tracecount, "Samples": len(f.samples), "Interval": segyio.tools.dt(f, 0),
            "Cards": f.text[0].decode("latin-1"), "Extended": f.ext_headers,
            "Values": f.trace.raw[:].ravel().tolist(), "Headers": [header(f, i) for i in range(f.tracecount)],
        })
json.dump(files, sys.stdout)
`

type description struct {
	segy.Info
	Cards    string
	Extended int
	Values   []float64
	Headers  []segy.Header
}

// runSegyio runs a script in a Python that has segyio 2, and returns what it prints.
func runSegyio(t testing.TB, script string, args ...string) []byte {
	t.Helper()
	tools := os.Getenv("HALOGO_TEST_TOOLS")
	program := filepath.Join(tools, "segyio", "bin", "python3")
	if tools == "" || exec.Command(program, "-c", "import segyio").Run() != nil {
		testenv.Missing(t, "segyio",
			"no segyio in $HALOGO_TEST_TOOLS; `make test` installs it where micromamba is present")
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, append([]string{"-c", script}, args...)...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", program, err, &stderr)
	}
	return out
}

func bySegyio(t *testing.T, paths ...string) (files []description) {
	must.OK(t, json.Unmarshal(runSegyio(t, describe, paths...), &files))
	return files
}

func sameValues(t *testing.T, got, want []float64) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("the values are %.40v, want %.40v", got[:min(9, len(got))], want[:min(9, len(want))])
	}
}

func TestReferenceFilesHaveSegyiosValues(t *testing.T) {
	paths := must.Get(filepath.Glob(filepath.Join(testenv.Reference(t, "segy"), "*.sgy")))
	if len(paths) == 0 {
		t.Fatal("there is no file")
	}
	for i, want := range bySegyio(t, paths...) {
		t.Run(filepath.Base(paths[i]), func(t *testing.T) {
			r := must.Get(segy.Open(paths[i]))
			info := r.Info()
			same(t, []int{info.Traces, info.Samples, len(r.ExtendedText())},
				[]int{want.Traces, want.Samples, want.Extended})
			same(t, info.Interval, want.Interval)
			sameValues(t, all[float64](t, r), want.Values)
			for trace, h := range want.Headers {
				same(t, must.Get(r.Header(trace)), h)
			}
			same(t, info.Text[0], strings.TrimRight(want.Cards[4:80], " \x00"))
			must.OK(t, r.Close())
		})
	}
}

func TestSegyioReadsOurFiles(t *testing.T) {
	info := segy.Info{Traces: 3, Samples: 5, Interval: 600, Text: []string{"A shot, at 10 Hz"}}
	long := info
	long.Samples = 70000
	single, singles := written[float32](t, info)
	double, doubles := written[float64](t, info)
	lengthy, many := written[float32](t, long)
	for i, got := range bySegyio(t, single, double, lengthy) {
		sameValues(t, got.Values, [][]float64{singles, doubles, many}[i])
		same(t, got.Headers, []segy.Header{marine(0), marine(1), marine(2)})
		same(t, got.Interval, 600.0)
		same(t, strings.TrimSpace(got.Cards[:80]), "C 1 A shot, at 10 Hz")
	}
}
