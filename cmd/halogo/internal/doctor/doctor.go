// Package doctor is "halogo doctor".
package doctor

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cmd/halogo/internal/cli"
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/launch"
	"github.com/halogo/halogo/internal/native/cu"
	"github.com/halogo/halogo/internal/native/dl"
	"github.com/halogo/halogo/internal/native/hdf5"
	"github.com/halogo/halogo/internal/native/libblas"
	"github.com/halogo/halogo/internal/native/libblas/lt"
	"github.com/halogo/halogo/internal/native/libfft"
	"github.com/halogo/halogo/internal/native/libmpi"
	"github.com/halogo/halogo/internal/native/libnccl"
	"github.com/halogo/halogo/internal/native/libsolver"
	"github.com/halogo/halogo/internal/native/libsparse"
	"github.com/halogo/halogo/internal/native/nvtx"
	"github.com/halogo/halogo/internal/native/rtc"
	"github.com/halogo/halogo/internal/native/simulator"
	"github.com/halogo/halogo/internal/node"
	"github.com/halogo/halogo/internal/relay"
	"github.com/halogo/halogo/mpi"
)

const about = `Shows the libraries and GPUs that rank 0 finds, each rank's host and device, how
the CPU runs kernels, and how device memory reaches MPI. A missing library, GPU
or C compiler is reported with its cure, and is no failure. Run it under your
launcher to see what a job would get.`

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

	Simulated bool `json:"simulated,omitempty"`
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
	CPU             string        `json:"cpu_kernels"` // how they run, if a job can start
	Transport       mpi.Transport `json:"transport"`
	TransportReason string        `json:"transport_reason"`
	NCCL            bool          `json:"nccl"` // whether it carries the stencil layer's messages
	NCCLReason      string        `json:"nccl_reason"`
	Problem         string        `json:"problem,omitempty"` // why no job can start
}

// Command returns "halogo doctor".
func Command() *cobra.Command {
	c := cli.New(&cobra.Command{Use: "doctor", Short: "Show the libraries, GPUs and ranks that halogo finds", Long: about})
	c.Run = func(*cobra.Command, []string) { examine(c) }
	return c.Command
}

// examine prints the report and exits.
func examine(c *cli.Command) {
	r := report{GPUs: []gpu{}, Ranks: []rank{}}
	me := launch.Detect().Rank
	// What stops a job from starting is part of the report, so this is no bind.Main.
	job, err := bind.Init(bind.WithBackend(c.Backend))
	if err == nil {
		me = job.World.Rank()
		r.Transport, r.TransportReason = job.World.Transport()
		executor, unusable := node.AgreeOnExecutor(job.World)
		if r.CPU = executor.String(); unusable != nil {
			r.CPU = unusable.Error()
		}
		r.Ranks, err = ranks(job)
		err = errors.Join(err, r.tryNCCL(job), job.Finalize())
	}
	if err != nil {
		r.Problem = err.Error()
	}
	if me == 0 {
		devices, _ := cuda.Devices() // why there are none is in the ranks' reasons, or the problem
		for _, d := range devices {
			r.GPUs = append(r.GPUs, gpu{d.Index, d.Name, d.UUID, d.Arch, d.MemoryBytes, d.Simulated})
		}
		r.Libraries = libraries()
	}
	if err := c.Report(me, r); err != nil {
		fmt.Fprintln(os.Stderr, "halogo:", err)
		dl.Exit(1)
	}
	dl.Exit(0)
}

func (r *report) tryNCCL(job *bind.Job) error {
	if job.Device == nil {
		r.NCCLReason = "the job has no GPU"
		return nil
	}
	link, reason, err := relay.Open(job.World, job.World, job.Device)
	r.NCCL, r.NCCLReason = link != nil, reason
	return errors.Join(err, link.Close())
}

func libraries() (list []library) {
	add := func(name string, err error, found func() (path, version string)) {
		l := library{Name: name, Found: err == nil}
		if l.Found {
			l.Path, l.Version = found()
		} else {
			l.Problem = err.Error()
		}
		list = append(list, l)
	}
	driver, err := cu.Load()
	add("CUDA driver", err, func() (string, string) {
		if driver.Simulated() {
			return driver.Path, "the simulator"
		}
		major, minor := driver.Version()
		return driver.Path, fmt.Sprintf("CUDA %d.%d", major, minor)
	})
	compiler, err := rtc.Load(cu.OldestCard())
	add("NVRTC", err, func() (string, string) {
		if simulator.Is(compiler.Library) {
			return compiler.Path, "the simulator"
		}
		return compiler.Path, compiler.Release()
	})
	if err == nil && len(compiler.Headers()) == 0 {
		err = errors.New(compiler.HeaderAdvice())
	} else if err != nil {
		err = errors.New("they are sought beside NVRTC")
	}
	add("CUDA headers", err, func() (string, string) {
		return strings.Join(compiler.Headers(), ":"), "for NVRTC " + compiler.Release()
	})
	messages, err := libmpi.Load(launch.Detect())
	add("MPI", err, func() (string, string) { return messages.Path, messages.Release })
	path, version, err := hdf5.Library()
	add("HDF5", err, func() (string, string) { return path, version })
	blas, err := libblas.Load()
	add("cuBLAS", err, func() (string, string) { return blas.Path, blas.Release() })
	matmul, err := lt.Load()
	add("cuBLASLt", err, func() (string, string) { return matmul.Path, matmul.Release() })
	fft, err := libfft.Load()
	add("cuFFT", err, func() (string, string) { return fft.Path, fft.Release() })
	collectives, err := libnccl.Load()
	add("NCCL", err, func() (string, string) { return collectives.Path, collectives.Release() })
	sparse, err := libsparse.Load()
	add("cuSPARSE", err, func() (string, string) { return sparse.Path, sparse.Release() })
	dense, err := libsolver.Load()
	add("cuSOLVER", err, func() (string, string) { return dense.Path, dense.Release() })
	ranges, err := nvtx.Load()
	add("NVTX", err, func() (string, string) { return ranges.Path, "any release" })
	return list
}

func ranks(job *bind.Job) ([]rank, error) {
	mine := rank{Rank: job.World.Rank(), Device: "CPU", Reason: job.Reason}
	mine.Host, _ = os.Hostname() // shown as empty
	if job.Device != nil {
		p := job.Device.Properties()
		mine.Device = fmt.Sprintf("GPU %d, %s", p.Index, p.UUID)
		if p.Simulated {
			mine.Device = "simulated " + mine.Device
		}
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
	if r.Problem != "" {
		add("No job can start\n  %s\n", r.Problem)
		return strings.Join(lines, "\n")
	}
	add("Ranks")
	for _, p := range r.Ranks {
		add("  %d: %s, %s (%s)", p.Rank, p.Host, p.Device, p.Reason)
	}
	add("Kernels on the CPU\n  %s", r.CPU)
	way := map[mpi.Transport]string{mpi.CUDAAware: "direct", mpi.Standard: "staged through the host"}[r.Transport]
	add("Device memory in MPI\n  %s: %s", way, r.TransportReason)
	add("Halos and sums between ranks\n  by %s: %s\n", map[bool]string{true: "NCCL", false: "MPI"}[r.NCCL], r.NCCLReason)
	return strings.Join(lines, "\n")
}
