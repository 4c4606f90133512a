// Package doctor is "halogo doctor".
package doctor

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cmd/halogo/internal/cli"
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/cu"
	"github.com/halogo/halogo/internal/hdf5"
	"github.com/halogo/halogo/internal/launch"
	"github.com/halogo/halogo/internal/libmpi"
	"github.com/halogo/halogo/internal/rtc"
	"github.com/halogo/halogo/mpi"
)

const about = `usage: halogo doctor [flags]

Shows the libraries and GPUs that rank 0 finds, each rank's host and device, and
how device memory reaches MPI. A missing library or GPU is reported with its
cure, and is no failure. Run it under your launcher to see what a job would get.`

type library struct {
	Name    string `json:"name"`
	Found   bool   `json:"found"`
	Path    string `json:"path,omitempty"`
	Version string `json:"version,omitempty"`
	Problem string `json:"problem,omitempty"` // with its cure
}

type gpu struct {
	Index  int    `json:"index"`
	Name   string `json:"name"`
	UUID   string `json:"uuid"`
	Arch   string `json:"arch"`
	Memory int64  `json:"memory_bytes"`
}

type rank struct {
	Rank   int    `json:"rank"`
	Host   string `json:"host"`
	Device string `json:"device"`
	Reason string `json:"reason"`
}

type report struct {
	Libraries       []library     `json:"libraries"`
	GPUs            []gpu         `json:"gpus"`
	Ranks           []rank        `json:"ranks"`
	Transport       mpi.Transport `json:"transport"`
	TransportReason string        `json:"transport_reason"`
}

// Main runs the command and exits.
func Main(args []string) {
	flags := cli.NewFlags("doctor", about)
	flags.ReadFlagsOnly(args)
	// A broken driver would stop the job, and this is the command that must tell of it.
	devices, broken := cuda.Devices()
	if errors.Is(broken, cuda.ErrNoGPU) || flags.Backend != bind.Auto {
		broken = nil
	} else if broken != nil {
		flags.Backend = bind.CPU
	}
	bind.Main(func(job *bind.Job) (err error) {
		if broken != nil {
			job.Reason = "other commands will fail without --device cpu: " + broken.Error()
		}
		r := report{GPUs: []gpu{}}
		if r.Ranks, err = ranks(job); err != nil || job.World.Rank() != 0 {
			return err
		}
		for _, d := range devices {
			r.GPUs = append(r.GPUs, gpu{d.Index, d.Name, d.UUID, d.Arch, d.MemoryBytes})
		}
		r.Libraries = libraries()
		r.Transport, r.TransportReason = job.World.Transport()
		return cli.Print(job, flags.JSON, r)
	}, bind.WithBackend(flags.Backend))
}

func libraries() []library {
	list := []library{{Name: "CUDA driver"}, {Name: "NVRTC"}, {Name: "MPI"}, {Name: "HDF5"}}
	errs := make([]error, len(list))
	var driver *cu.Lib
	if driver, errs[0] = cu.Load(); driver != nil {
		major, minor := driver.Version()
		list[0].Path, list[0].Version = driver.Path, fmt.Sprintf("CUDA %d.%d", major, minor)
	}
	var compiler *rtc.Lib
	if compiler, errs[1] = rtc.Load(); compiler != nil {
		list[1].Path, list[1].Version = compiler.Path, compiler.Release()
	}
	var messages *libmpi.MPI
	if messages, errs[2] = libmpi.Load(launch.Detect()); messages != nil {
		list[2].Path, list[2].Version = messages.Path, messages.Release
	}
	list[3].Path, list[3].Version, errs[3] = hdf5.Library()
	for i, err := range errs {
		if list[i].Found = err == nil; err != nil {
			list[i].Problem = err.Error()
		}
	}
	return list
}

func ranks(job *bind.Job) ([]rank, error) {
	mine := rank{Rank: job.World.Rank(), Device: "CPU", Reason: job.Reason}
	mine.Host, _ = os.Hostname() // shown as empty
	if job.Device != nil {
		p := job.Device.Properties()
		mine.Device = fmt.Sprintf("GPU %d, %s", p.Index, p.UUID)
	}
	text, _ := json.Marshal(mine) // of strings and an int
	texts, err := mpi.AllgatherText(job.World, string(text))
	list := make([]rank, len(texts))
	for i, text := range texts {
		err = errors.Join(err, json.Unmarshal([]byte(text), &list[i]))
	}
	return list, err
}

func (r report) String() string {
	lines := []string{"Libraries"}
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	for _, l := range r.Libraries {
		if l.Found {
			add("  %-12s %s, %s", l.Name, l.Version, l.Path)
		} else {
			add("  %-12s missing: %s", l.Name, l.Problem)
		}
	}
	if add("GPUs"); len(r.GPUs) == 0 {
		add("  none")
	}
	for _, g := range r.GPUs {
		add("  %d: %s, %s, %.1f GiB, %s", g.Index, g.Name, g.Arch, float64(g.Memory)/(1<<30), g.UUID)
	}
	add("Ranks")
	for _, p := range r.Ranks {
		add("  %d: %s, %s (%s)", p.Rank, p.Host, p.Device, p.Reason)
	}
	way := map[mpi.Transport]string{mpi.CUDAAware: "direct", mpi.Standard: "staged through the host"}[r.Transport]
	add("Device memory in MPI\n  %s: %s\n", way, r.TransportReason)
	return strings.Join(lines, "\n")
}
