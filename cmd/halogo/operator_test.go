package main

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/halogo/halogo/internal/testing/must"
)

func TestBenchOperatorReadsAFolder(t *testing.T) {
	const header = "%%MatrixMarket matrix coordinate real general\n"
	dir := t.TempDir()
	write := func(name, text string) { must.OK(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644)) }
	write("notes.txt", "no matrix")
	refused(t, onCPU, "bench operator "+dir, 2, dir, "no *.mtx")
	refused(t, onCPU, "bench operator "+filepath.Join(dir, "absent"), 2, "absent")
	refused(t, onCPU, "bench wave "+dir, 2, "no benchmark")

	write("good.mtx", header+"2 3 2\n1 1 0.5\n2 3 -4\n")
	var report struct {
		Results []struct {
			Name, Case, Provider string
			Reason               string `json:"provider_reason"`
			Seconds              float64
			Rate                 float64 `json:"gb_per_s"`
		}
	}
	onCPU.succeed(t, "bench operator "+dir+" wave --size 8 --json").decode(t, &report)
	if r := report.Results; len(r) != 3 || !strings.HasPrefix(r[0].Case, "good, 2x3 with 2 entries") || r[0].Provider == "" || r[0].Reason == "" ||
		math.Abs(r[0].Rate*r[0].Seconds*1e9-8*(2+3)*8192) > 1e-6 || r[1].Name != "wave" {
		t.Errorf("the report is %+v", report)
	}

	write("spoilt.mtx", header+"2 3 2\n1 1 0.5\n3 1 1\n")
	refused(t, onCPU, "bench operator "+dir, 2, "spoilt.mtx", "line 4")
}
