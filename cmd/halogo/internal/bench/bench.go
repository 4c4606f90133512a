// Package bench is "halogo bench", and the timing that other commands share.
package bench

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cmd/halogo/internal/cli"
)

const about = `usage: halogo bench [NAME...] [flags]

Runs benchmarks through the public API, on random data, and checks each one's
values before timing it. Without a name it runs all:

  wave   one step of next(u) = 2*u - prev(u) + c*laplace(u, 8) on a float32 cube`

var benchmarks = map[string]func(job *bind.Job, size int) (result, error){"wave": wave}

type result struct {
	Name       string  `json:"name"`
	Case       string  `json:"case"`
	Seconds    float64 `json:"seconds"` // the median
	Least      float64 `json:"min_seconds"`
	Most       float64 `json:"max_seconds"`
	Rate       float64 `json:"gb_per_s"` // for each input read once and each output written once
	DeviceSize int64   `json:"device_bytes"`
}

type report struct {
	Device   string   `json:"device"`
	Ranks    int      `json:"ranks"`
	CopyRate float64  `json:"copy_gb_per_s"`
	Results  []result `json:"results"`
}

func (r report) String() string {
	text := fmt.Sprintf("%s, %s: copy rate %.0f GB/s\n", r.Device, cli.Count(r.Ranks, "rank"), r.CopyRate)
	for _, b := range r.Results {
		text += fmt.Sprintf("%s (%s): %.1f us (%.1f to %.1f), %.1f GB/s, %.1f%% of the copy rate\n",
			b.Name, b.Case, b.Seconds*1e6, b.Least*1e6, b.Most*1e6, b.Rate, 100*b.Rate/r.CopyRate)
	}
	return text
}

// Main runs the command and exits.
func Main(args []string) {
	flags := cli.NewFlags("bench", about)
	size := 512
	cli.Number(flags, &size, "size", "`N`: points along each side (default: 512)", cli.Positive[int])
	names, all := flags.Read(args), slices.Sorted(maps.Keys(benchmarks))
	if len(names) == 0 {
		names = all
	}
	for _, name := range names {
		if benchmarks[name] == nil {
			cli.Fail(cli.Badf("there is no benchmark %q; there are: %s", name, strings.Join(all, ", ")))
		}
	}
	bind.Main(func(job *bind.Job) error {
		if job.Device != nil && job.Device.Properties().Simulated {
			return errors.New("the simulator is no source of timings")
		}
		rate, err := CopyRate(job)
		if err != nil {
			return err
		}
		r := report{Device: cli.DeviceName(job), Ranks: job.World.Size(), CopyRate: rate / 1e9}
		for _, name := range names {
			b, err := benchmarks[name](job, size)
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			b.Name = name
			r.Results = append(r.Results, b)
		}
		return cli.Print(job, flags.JSON, r)
	}, bind.WithBackend(flags.Backend))
}
