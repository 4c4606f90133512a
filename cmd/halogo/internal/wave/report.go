package wave

import (
	"fmt"
	"strings"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cmd/halogo/internal/cli"
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
)

// report is what a run prints. Times are of the time loop; the counters are rank 0's, and zero on the CPU.
type report struct {
	Device       string        `json:"device"`
	Ranks        int           `json:"ranks"`
	Transport    mpi.Transport `json:"transport"`
	Grid         []int         `json:"grid"` // with padding
	Steps        int           `json:"steps"`
	DT           float64       `json:"dt"`
	Seconds      float64       `json:"seconds"`
	PointRate    float64       `json:"points_per_s"`
	CopyRate     float64       `json:"copy_gb_per_s"`
	CopyFraction float64       `json:"copy_fraction"`
	DeviceBytes  int64         `json:"device_bytes"` // the peak
	Uploaded     int64         `json:"loop_upload_bytes"`
	Downloaded   int64         `json:"loop_download_bytes"`
	Files        []string      `json:"files"`
}

func newReport(job *bind.Job, t *shot, seconds, copyRate float64, before cuda.Counters) report {
	after := counters(job)
	points := stencil.Box{Lo: make([]int, len(t.padded)), Hi: t.padded}.Len()
	r := report{
		Device: cli.DeviceName(job), Ranks: job.World.Size(), Grid: t.padded, Steps: t.steps, DT: t.dt,
		Seconds: seconds, PointRate: float64(points) * float64(t.steps) / seconds, CopyRate: copyRate / 1e9,
		DeviceBytes: after.PeakBytes, Uploaded: after.UploadBytes - before.UploadBytes, Downloaded: after.DownloadBytes - before.DownloadBytes,
		Files: []string{t.out},
	}
	r.Transport, _ = job.World.Transport()
	if copyRate > 0 {
		const passes = 4 // u, prev(u) and c are read, and next(u) is written
		r.CopyFraction = r.PointRate * passes * float64(t.precision/8) / copyRate
	}
	if t.png != "" {
		r.Files = append(r.Files, t.png)
	}
	return r
}

func (r report) String() string {
	speed := "not timed"
	if r.CopyRate > 0 {
		speed = fmt.Sprintf("%.3g points/s, %.1f%% of the copy rate (%.0f GB/s)", r.PointRate, 100*r.CopyFraction, r.CopyRate)
	}
	return fmt.Sprintf("wrote %s: %s of %.6g s on %s points, in %.3g s\n%s, %s: %s\n",
		strings.Join(r.Files, " and "), cli.Count(r.Steps, "step"), r.DT, strings.ReplaceAll(list(r.Grid), ",", "x"), r.Seconds,
		r.Device, cli.Count(r.Ranks, "rank"), speed)
}
