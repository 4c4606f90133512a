package main

import (
	"encoding/json"
	"fmt"
	"image/png"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/halogo/halogo/internal/testing/must"
)

// invented has round numbers, whose tables can be worked out by hand.
func invented() *measurements {
	const cube, large = "100^3 float32, order 8", "200^3 float32, order 8"
	one := func(section, name string, results ...result) run {
		for i := range results {
			results[i].Name = name
		}
		return run{Section: section, Name: name, Device: "A card", Ranks: 1, CopyRate: 1000, Results: results}
	}
	var parts []result
	for axes := 1; axes <= 3; axes++ {
		for part, seconds := range map[string]float64{"device-copy": 10e-6, "host-copy": 400e-6} {
			parts = append(parts, result{Case: cube, Part: part, Axes: axes, Seconds: float64(axes) * seconds, MessageBytes: float64(axes) * 10e6})
		}
	}
	return &measurements{Runs: []run{
		one("bench", "wave", result{Case: cube, Seconds: 1e-3, Least: 0.99e-3, Most: 1.01e-3, Rate: 900, DeviceBytes: 2e9}),
		one("bench", "heat-steps", result{Case: "100^3 float64, a step of 100", Seconds: 1e-4, Rate: 2000}),
		one("bench", "exchange", parts...),
		one("bench", "overlap", result{Case: cube + ", two axes", Seconds: 1.05e-3}, result{Case: cube + ", three axes", Seconds: 1.15e-3},
			result{Case: cube + ", no exchange", Seconds: 1e-3}),
		one("peers", "wave", result{Case: cube, Peer: "slow", Seconds: 3e-3}, result{Case: cube, Peer: "fast", Seconds: 2e-3},
			result{Case: large, Peer: "other work", Seconds: 1e-6}),
		one("peers", "heat", result{Case: "100^3 float64", Peer: "single steps", Seconds: 3e-4}),
		one("sizes", "wave", result{Case: large, Seconds: 9e-3, DeviceBytes: 14e9}),
		{Section: "ranks", Ranks: 4, CopyRate: 20, Results: []result{{Case: cube, Seconds: 0.05}}},
		one("ranks", "1", result{Case: cube, Seconds: 0.1}),
		one("cpu", "heat-steps", result{Case: "100^3 float64, a step of 40", Seconds: 2e-4}),
		one("cpu", "heat-steps", result{Case: "100^3 float64", Peer: "Devito", Seconds: 2.5e-4}),
		one("cpu", "wave", result{Case: cube, Seconds: 1e-3}),
		one("cpu", "wave", result{Case: large, Peer: "Devito", Seconds: 1e-3}),
		one("flow", "64", result{Case: "8 hexahedra, float64", Seconds: 0.02, Freedoms: 3, Kinetic: 0.125}),
		one("flow", "64-pyfr", result{Case: "8 hexahedra, float64", Peer: "PyFR", Seconds: 0.03, Freedoms: 2, Kinetic: 0.125}),
		one("messages", "staged", result{Case: "8 bytes on the host", Seconds: 3e-6, InC: 2e-6}),
		one("messages", "aware", result{Case: "8 bytes on the host", Seconds: 2e-6, InC: 1e-6},
			result{Case: "65536 bytes on the device", Seconds: 21e-6, InC: 20e-6}),
		one("bench", "gradient", result{Case: "a tape", Seconds: 0.3, Baseline: "a forward run", BaselineSeconds: 0.1}),
		one("bench", "particles", result{Case: "a cloud", Seconds: 0.05, PointRate: 2, DeviceBytes: 1e10}),
		one("shots", "flat", result{Grid: []float64{2000, 50}, Steps: 1000, Seconds: 0.02, DeviceBytes: 3e6}),
		{Section: "multigrid", Name: "cuda", Device: "A card", Results: []result{
			{Name: "multigrid-ball", Case: "100^3 float64, a ball", Seconds: 0.1, Iterations: 9, Residual: 2e-7},
			{Name: "multigrid-smooth", Case: "100^3 float64", Seconds: 0.05, Iterations: 7, Residual: 3e-9},
		}},
		{Section: "multigrid", Name: "cpu", Results: []result{
			{Name: "multigrid-ball", Case: "100^3 float64, a ball", Seconds: 4, Iterations: 10, Residual: 4e-7},
		}},
		{Section: "multigrid", Name: "hypre-ball", Results: []result{
			{Name: "multigrid-ball", Case: "100^3 float64", Peer: "hypre", Form: "usual", Seconds: 3, Iterations: 26},
			{Name: "multigrid-ball", Case: "100^3 float64", Peer: "hypre", Form: "tuned", Seconds: 2, Residual: 1e-6},
			{Name: "multigrid-ball", Case: "50^3 float64", Peer: "hypre", Form: "other work", Seconds: 1},
		}},
	}}
}

// written reports on a page that has all the markers, and returns the page and the plot's path.
func written(t *testing.T, m *measurements) (page, picture string, err error) {
	dir := t.TempDir()
	input, markdown, picture := filepath.Join(dir, "in.json"), filepath.Join(dir, "page.md"), filepath.Join(dir, "plot.png")
	for _, b := range blocks {
		page += fmt.Sprintf("before %s\n%s\n", b.name, marked(b.name, "old "+b.name))
	}
	must.OK(t, os.WriteFile(input, must.Get(json.Marshal(m)), 0o600), os.WriteFile(markdown, []byte(page+"the end"), 0o600))
	err = report(input, markdown, picture)
	return string(must.Get(os.ReadFile(markdown))), picture, err
}

func TestTablesHoldWhatFollowsFromTheMeasurements(t *testing.T) {
	page, picture, err := written(t, invented())
	must.OK(t, err)
	for _, want := range []string{
		"| 1,000 µs | 2.0% | 90.0% | fast | 2,000 µs | 2.00 |",
		"| 200% | single steps | 300 µs | 3.00 |",
		"fast 2,000 µs; slow 3,000 µs |",
		"| 9,000 µs | 14.0 GB | 8.00 | 9.00 | 7.00 |",
		"| 4 | 50.0 ms | 20.0 | 2.00 | 50.0% | 20.0 GB/s |",
		"| two axes | 1,050 µs | 1.050 | 20.0 MB | 20.0 µs | 800 µs |",
		// 150 + max(1000, 30 + 30 + 600), 150 + 30 + 30 + 1200, and 150 + 1200 + 30 + 600.
		"| 16×8×8 | 6 | 1,150 µs, 87.0% | 1,410 µs, 70.9% | 1,980 µs, 50.5% |",
		"| `heat-steps` | 100³ float64, a step of 40 | 5.00 | 4.00 | 1.25 |",
		"| `wave` | 100³ float32, order 8 | 1.00 |  |  |",
		"| `multigrid-ball` | 100³ | halogo on A card | 100 ms | 9 | 2.0e-07 | 20.0 |\n" +
			"|  | 100³ | halogo on the CPU | 4.00 s | 10 | 4.0e-07 | 0.500 |\n" +
			"|  | 100³ | hypre (usual) | 3.00 s | 26 |  |  |\n" +
			"|  | 100³ | hypre (tuned) | 2.00 s |  | 1.0e-06 |  |\n",
		"| `multigrid-smooth` | 100³ | halogo on A card | 50.0 ms | 7 | 3.0e-09 |  |",
		"| Message | `staged` | Times C | `aware` | Times C |",
		"| 8 bytes on the host | 3.00 µs | 1.500 | 2.00 µs | 2.000 |\n| 64 KiB on the device |  |  | 21.0 µs | 1.050 |",
		"| a tape | 100 ms | 300 ms | 3.00 |",
		"| a cloud | 50.0 ms | 2,000 | 10.0 GB |",
		"| flat | 2,000×50 | 1,000 | 20.0 µs | 3.00 MB |",
		"-->\nbefore model\n<!--", "-->\nthe end",
	} {
		if !strings.Contains(page, want) {
			t.Errorf("%q is not in:\n%s", want, page)
		}
	}
	_, err = png.Decode(strings.NewReader(string(must.Get(os.ReadFile(picture)))))
	must.OK(t, err)
}

func TestAFailedRunIsReportedAndCostsOnlyItsTable(t *testing.T) {
	m := invented()
	m.Runs[2] = run{Section: "bench", Name: "exchange", Error: "exit status 1"}
	page, _, err := written(t, m)
	must.Say(t, err, "bench/exchange failed", `"model"`)
	if strings.Count(page, "old ") != 1 || !strings.Contains(page, "old model") {
		t.Error(page)
	}
}

func TestTheCPUPartAloneLeavesTheOtherTables(t *testing.T) {
	m := invented()
	m.Runs = slices.DeleteFunc(m.Runs, func(r run) bool { return r.Section != "cpu" })
	page, _, err := written(t, m)
	if err == nil || strings.Contains(err.Error(), "table") {
		t.Errorf("only the plot should be missed, but the error is %v", err)
	}
	if strings.Count(page, "old ") != len(blocks)-1 || strings.Contains(page, "old cpu") {
		t.Error(page)
	}
}

func TestHypreHasItsRowsWhenOurRunsFailed(t *testing.T) {
	m := invented()
	for i, r := range m.Runs {
		if r.Section == "multigrid" && r.Results[0].Peer == "" {
			m.Runs[i] = run{Section: r.Section, Name: r.Name, Error: "exit status 2"}
		}
	}
	page, _, err := written(t, m)
	must.Say(t, err, "multigrid/cuda failed", "multigrid/cpu failed")
	if !strings.Contains(page, "| `multigrid-ball` | 100³ | hypre (usual) |") || strings.Contains(page, "halogo on") {
		t.Error(page)
	}
}

func TestSpliceNeedsBothMarkersInOrder(t *testing.T) {
	begin, end := markers("sizes")
	for _, page := range []string{"", begin, end, end + begin} {
		if got, err := splice(page, "sizes", "new"); err == nil || got != page {
			t.Errorf("%q became %q, with the error %v", page, got, err)
		}
	}
}
