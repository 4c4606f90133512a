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

// report is what a run prints. Times are of this attempt's time loop; the counters are rank 0's, and zero on the CPU.
type report struct {
	cli.Machine
	Transport    mpi.Transport `json:"transport"`
	Grid         []int         `json:"grid"` // with padding
	Steps        int           `json:"steps"`
	Resumed      int           `json:"resumed_step"` // how many of them earlier attempts took
	DT           float64       `json:"dt"`
	Resolution   float64       `json:"points_per_wavelength"` // in the shortest, at 2.5 times --freq
	Seconds      float64       `json:"seconds"`
	Saving       float64       `json:"checkpoint_seconds"` // besides
	PointRate    float64       `json:"points_per_s"`
	CopyRate     float64       `json:"copy_gb_per_s"`
	CopyFraction float64       `json:"copy_fraction"`
	DeviceBytes  int64         `json:"device_bytes"` // the peak
	Uploaded     int64         `json:"loop_upload_bytes"`
	Downloaded   int64         `json:"loop_download_bytes"`
	Files        []string      `json:"files"`
	Shots        int           `json:"shots,omitempty"`         // with --shots, as the next two
	Kept         int           `json:"resumed_shots,omitempty"` // how many of them earlier attempts wrote
	Groups       int           `json:"groups,omitempty"`

	band string // the frequency of Resolution, in words
}

// tally sums up an attempt's time loops.
type tally struct {
	left, fired      int // the shots that it had before it, and those of --shots that it wrote
	steps            int
	stepping, saving float64 // seconds
	counters         cuda.Counters
}

func (t *tally) add(steps int, before, after cuda.Counters) {
	t.steps += steps
	t.counters.PeakBytes = after.PeakBytes
	t.counters.UploadBytes += after.UploadBytes - before.UploadBytes
	t.counters.DownloadBytes += after.DownloadBytes - before.DownloadBytes
}

// gather ends the crews' work. It leaves the counts of all of them, and the times of the slowest.
func (t *tally) gather(c *crew) error {
	counts, times := []int{0, 0}, []float64{t.stepping, t.saving}
	if c.job.World.Rank() == 0 {
		counts = []int{t.fired, t.steps}
	}
	if err := c.disband(); err != nil {
		return err
	}
	if err := mpi.Allreduce(c.all, counts, counts, mpi.Sum); err != nil {
		return err
	}
	err := mpi.Allreduce(c.all, times, times, mpi.Max)
	t.fired, t.steps = counts[0], counts[1]
	t.stepping, t.saving = times[0], times[1]
	return err
}

func newReport(job *bind.Job, t *shot, sum tally) (report, error) {
	machine, err := cli.MachineOf(job)
	r := report{
		Machine: machine, Grid: t.padded, Steps: t.steps, DT: t.dt, Resolution: t.pointsAWavelength(),
		DeviceBytes: sum.counters.PeakBytes, Uploaded: sum.counters.UploadBytes, Downloaded: sum.counters.DownloadBytes,
		band: fmt.Sprintf("%v times the peak frequency", band),
	}
	r.Transport, _ = job.World.Transport()
	if t.signature != nil {
		r.band = fmt.Sprintf("the wavelet's highest frequency, %.3g Hz", band*t.freq)
	}
	if t.sources == nil {
		r.Resumed = t.steps - sum.steps
	} else {
		r.Shots, r.Kept, r.Groups = len(t.sources), len(t.sources)-sum.left, t.groups
	}
	if !machine.Simulated && sum.steps > 0 { // the simulator is no source of timings
		points := stencil.Box{Lo: make([]int, len(t.padded)), Hi: t.padded}.Len()
		r.Seconds, r.Saving = sum.stepping, sum.saving
		r.PointRate = float64(points) * float64(sum.steps) / sum.stepping
	}
	for _, one := range t.all() {
		r.Files = append(r.Files, one.outputs()...)
	}
	return r, err
}

// compare sets the speed against a copy rate, in bytes a second, unless that is zero.
func (r *report) compare(copyRate float64, precision int) {
	if r.CopyRate = copyRate / 1e9; copyRate > 0 {
		const passes = 4 // u, prev(u) and c are read, and next(u) is written
		r.CopyFraction = r.PointRate * passes * float64(precision/8) / copyRate
	}
}

func (r report) String() string {
	speed := "not timed"
	if r.CopyFraction > 0 {
		speed = fmt.Sprintf("%.3g points/s, %.1f%% of the copy rate (%.0f GB/s)", r.PointRate, 100*r.CopyFraction, r.CopyRate)
	}
	took := fmt.Sprintf("in %.3g s", r.Seconds)
	if r.Saving > 0 {
		took += fmt.Sprintf(", and %.3g s for checkpoints", r.Saving)
	}
	if r.Simulated {
		took = "on the simulator"
	}
	if r.Resumed > 0 {
		took = fmt.Sprintf("the last %d %s", r.Steps-r.Resumed, took)
	}
	files, steps := strings.Join(r.Files, " and "), cli.Count(r.Steps, "step")
	if r.Shots > 1 {
		files = r.Files[0] + " to " + r.Files[len(r.Files)-1]
	}
	if r.Shots > 0 {
		steps = fmt.Sprintf("%s in %s, each with %s", cli.Count(r.Shots, "shot"), cli.Count(r.Groups, "group"), steps)
	}
	if r.Kept > 0 {
		took = fmt.Sprintf("the %d that were left %s", r.Shots-r.Kept, took)
	}
	return fmt.Sprintf("wrote %s: %s of %.6g s on %s points, %s\n%.3g points a wavelength, at %s\n%s: %s\n",
		files, steps, r.DT, strings.ReplaceAll(cli.List(r.Grid), ",", "x"), took,
		r.Resolution, r.band, r.Machine, speed)
}
