// Package bench is "halogo bench".
package bench

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cmd/halogo/internal/cli"
	"github.com/halogo/halogo/cmd/halogo/internal/measure"
)

const about = `Runs benchmarks through the public API, on random data, and checks each one's
values before timing it. Without a name it runs all that the machine can:

  cg-large         an iteration of CG on a symmetric stencil matrix: 64^3 float64, 343 diagonals; on the CPU, 32^3
  cg-small         the same on 32^3, with 125 diagonals
  checkpoint       saving a float64 cube into the working folder, against a plain write; on a GPU, the stall of a background save too
  dct              a cosine transform of type 2 along the three axes of a float64 cube, and its inverse
  cusparse         sparse products and a triangular solve on at most 128^3 rows, against the same calls from C; needs a GPU and cuSPARSE
  cusolver         LU, a solve, Cholesky, QR and eigenvectors of order 2048, against the same calls from C; needs a GPU and cuSOLVER
  density          the wave step with dx(b*dx(u, 8), 8) + ... in place of the Laplacian
  elastic          a step of staggered elastic waves, order 4, on a float32 cube
  exchange         packing, unpacking and copying the wave step's ghost faces, along 3, 2 and 1 axes; needs a GPU and one rank
  fft              the FFT of a complex128 cube and of one of half its side, on fields and on buffers, against cuFFT from C;
                   needs a GPU, cuFFT and one rank
  gradient         the gradient of a shot's misfit by the speeds, against a forward run: 500 wave steps on at most 256^3 float32,
                   on the CPU 96^3; with the whole tape, and with memory for 20 states
  heat             one step of next(u) = u + 0.1*laplace(u, 2) on a float64 cube, and on an odd shape
  heat-conditions  the same on a cube with Dirichlet and Neumann walls, and then with a formula for the Dirichlet values
  heat-residual    the same on a cube, with residual = sum(pow(next(u) - u, 2))
  heat-steps       the same, without the sum, as one of many steps
  heat-walls       one of many steps, with a region equation on each of the six faces
  history          the wave step on at most 256^3, saving to a streamed history and loading from it; needs a GPU
  launch           a kernel launch, copies and a large matrix product, against the same calls from C; needs a GPU
  lbm              a D3Q19 lattice Boltzmann step (BGK) on a periodic float32 cube: at most 256^3, on the CPU 128^3;
                   written with loops, and then written out
  matvec           a stencil matrix times a vector, with pads of 3, 2 and 1
  matvec-kronecker the first of those as a Kronecker product
  matvec-symmetric the first of those in half storage
  multigrid        set-up and solve of -div(kappa grad u) = 1 to 1e-8 on at most 256^3 float64, for a smooth kappa and two that jump by 1e6
  nccl             a message to the rank itself and a sum, of 256 MiB, against the same calls from C; needs NCCL, a GPU and one rank
  operator [DIR]   each Matrix Market file DIR/*.mtx, or else three built-in operators, times 2^19 float64 columns,
                   against cuBLAS; on the CPU, 2^13 columns
  overlap          the wave step on a periodic cube, with two axes and then three sent through the transport to the rank itself
  particles        a step that reads a field of cubic splines, pushes, sorts and deposits: 10^8 particles in 64^3 periodic cells,
                   and on the CPU as many a cell in 16^3; its points are the particles
  pingpong         one way of a message between two ranks, against C on the same library
  poisson          assembly and solve of "halogo poisson" with degree 3 and kappa = 1 + x*y*z: 128^3 and 64^3 cells, on the CPU 32^3 and 16^3
  scaling          weak scaling: the wave step with a cube for each of 1, 2, 4 and so on ranks, up to all; needs several
  stokes           a pseudo-transient iteration of staggered Stokes flow in float64: at most 256^3, on the CPU 128^3
  tti              a step of acoustic waves with tilted transverse isotropy, order 8, on at most 384^3 float32
  wave             one step of next(u) = 2*u - prev(u) + c*laplace(u, 8) on a float32 cube, and on an odd shape
  wave16           the same on a cube, at order 16`

type benchmark struct {
	run   func(job *bind.Job, size int) ([]result, error)
	lacks func(job *bind.Job) string // what it needs that the job has not
}

var benchmarks = map[string]benchmark{
	"checkpoint":       {saves, lacksHDF5},
	"dct":              {dct, nothing},
	"cusparse":         {sparse, lacksCuSPARSE},
	"cusolver":         {denseSolvers, lacksCuSOLVER},
	"density":          {density, nothing},
	"elastic":          {elastic, nothing},
	"exchange":         {exchange, lacksLoneGPU},
	"fft":              {fft, lacksFFT},
	"gradient":         {gradient, nothing},
	"heat":             {heat, nothing},
	"heat-conditions":  {heatConditions, nothing},
	"heat-residual":    {heatResidual, nothing},
	"heat-steps":       {heatSteps, nothing},
	"heat-walls":       {heatWalls, nothing},
	"history":          {history, lacksGPU},
	"launch":           {launch, lacksGPU},
	"lbm":              {lbm, nothing},
	"cg-large":         {cg(64, 3), nothing},
	"cg-small":         {cg(32, 2), nothing},
	"matvec":           {matvec, nothing},
	"matvec-kronecker": {matvecKronecker, nothing},
	"matvec-symmetric": {matvecSymmetric, nothing},
	"multigrid":        {multigrid, nothing},
	"nccl":             {ncclCalls, lacksNCCL},
	"operator":         {builtInOperators, nothing},
	"overlap":          {overlap, nothing},
	"particles":        {particles, nothing},
	"pingpong":         {pingpong, func(job *bind.Job) string { return cli.Want(job.World.Size() == 2, "two ranks: use mpirun -n 2") }},
	"poisson":          {splinePoisson, nothing},
	"scaling":          {scaling, lacksRanks},
	"stokes":           {stokes, nothing},
	"tti":              {tti, nothing},
	"wave":             {wave, nothing},
	"wave16":           {wave16, nothing},
}

// defaultSize lets two cores run every benchmark within three minutes, on fields that are still beyond their caches.
func defaultSize(job *bind.Job) int {
	if job.Device == nil {
		return 256
	}
	return 512
}

func nothing(*bind.Job) string { return "" }

func lacksGPU(job *bind.Job) string { return cli.Want(job.Device != nil, "a GPU: "+job.Reason) }

type result struct {
	Name    string  `json:"name"`
	Case    string  `json:"case"`
	Seconds float64 `json:"seconds"` // the median
	Least   float64 `json:"min_seconds"`
	Most    float64 `json:"max_seconds"`
	Rate    float64 `json:"gb_per_s"` // for each input read once and each output written once

	PointRate   float64 `json:"gpoints_per_s,omitempty"` // of a time step
	DeviceSize  int64   `json:"device_bytes,omitempty"`  // in rank 0's buffers, once the case has run
	InC         float64 `json:"c_seconds,omitempty"`     // the median of the same call from C
	Allocations *uint64 `json:"allocations,omitempty"`   // on the heap, a call

	Iterations int `json:"iterations,omitempty"` // of a solve

	Baseline        string  `json:"baseline,omitempty"` // what else the case is measured against
	BaselineSeconds float64 `json:"baseline_seconds,omitempty"`

	*stages    // of a problem that is assembled and solved
	*solved    // of a problem that has its operator
	*provided  // of an operator's product
	*exchanged // of a part of an exchange
}

func newResult(what string, t measure.Timing) result {
	return result{Case: what, Seconds: t.Median, Least: t.Least, Most: t.Most}
}

type report struct {
	cli.Machine
	CopyRate float64  `json:"copy_gb_per_s"`
	Results  []result `json:"results"`

	Speedups *speedups `json:"operator_speedup,omitempty"`
}

func (r report) String() string {
	text := fmt.Sprintf("%s: copy rate %.0f GB/s\n", r.Machine, r.CopyRate)
	for _, b := range r.Results {
		text += fmt.Sprintf("%s (%s): %.2f us (%.2f to %.2f)", b.Name, b.Case, b.Seconds*1e6, b.Least*1e6, b.Most*1e6)
		if b.PointRate > 0 {
			text += fmt.Sprintf(", %.3g Gpoints/s", b.PointRate)
		}
		if b.Rate > 0 {
			text += fmt.Sprintf(", %.1f GB/s", b.Rate)
		}
		if b.DeviceSize > 0 {
			text += fmt.Sprintf(", %.3g GB on the device", float64(b.DeviceSize)/1e9)
		}
		switch {
		case b.stages != nil:
			text += fmt.Sprintf(", %s\n", b.describe())
		case b.solved != nil:
			text += fmt.Sprintf(", set-up %.3g s, %s, residual %.2g\n", b.SetUp, cli.Count(b.Iterations, "iteration"), b.Residual)
		case b.provided != nil:
			text += fmt.Sprintf(", %s\n", b.describeProduct(r.CopyRate))
		case b.InC > 0:
			text += fmt.Sprintf(", %.3f times C (%.2f us), %s\n", b.Seconds/b.InC, b.InC*1e6, cli.Count(int(*b.Allocations), "allocation"))
		case b.Baseline != "":
			text += fmt.Sprintf(", %.3f times %s (%.2f us)\n", b.Seconds/b.BaselineSeconds, b.Baseline, b.BaselineSeconds*1e6)
		default:
			text += fmt.Sprintf(", %.1f%% of the copy rate\n", 100*b.Rate/r.CopyRate)
		}
	}
	if s := r.Speedups; s != nil {
		text += fmt.Sprintf("operator: %.3f times the speed of cuBLAS in the geometric mean, and %.3f at least\n", s.Mean, s.Least)
	}
	return text
}

// chosen is a benchmark that is to run.
type chosen struct {
	name string
	benchmark
}

// choose returns the benchmarks that the words name. After "operator", a word that names none is its folder.
func choose(words []string) (list []chosen, err error) {
	for i, word := range words {
		if b, known := benchmarks[word]; known {
			list = append(list, chosen{word, b})
		} else if i == 0 || words[i-1] != "operator" {
			return nil, fmt.Errorf("there is no benchmark %q; there are: %s", word, strings.Join(slices.Sorted(maps.Keys(benchmarks)), ", "))
		} else if matrices, err := readMatrices(word); err != nil {
			return nil, err
		} else {
			list[len(list)-1].run = func(job *bind.Job, _ int) ([]result, error) { return operators(job, matrices) }
		}
	}
	return list, nil
}

// Command returns "halogo bench".
func Command() *cobra.Command {
	names := slices.Sorted(maps.Keys(benchmarks))
	c := cli.New(&cobra.Command{
		Use:   "bench [NAME...]",
		Short: "Measure speed against the memory's copy rate",
		Long:  about,
		Args:  cobra.ArbitraryArgs,
		ValidArgsFunction: func(_ *cobra.Command, words []string, _ string) ([]string, cobra.ShellCompDirective) {
			if len(words) > 0 && words[len(words)-1] == "operator" {
				return nil, cobra.ShellCompDirectiveFilterDirs
			}
			return names, cobra.ShellCompDirectiveNoFileComp
		},
	})
	size := 0
	cli.Number(c, &size, "size N", "the most points along each side of a cube (default: 512, and on the CPU 256)",
		cli.Positive[int])
	c.RunE = func(_ *cobra.Command, words []string) error {
		all := len(words) == 0
		if all {
			words = names
		}
		list, err := choose(words)
		if err != nil {
			return cli.Bad(err)
		}
		c.Main(func(job *bind.Job) error {
			if all {
				list = slices.DeleteFunc(list, func(b chosen) bool { return b.lacks(job) != "" })
			}
			r, err := runChosen(job, list, cmp.Or(size, defaultSize(job)))
			if err != nil {
				return err
			}
			return c.Report(job.World.Rank(), r)
		})
		return nil
	}
	return c.Command
}

func runChosen(job *bind.Job, list []chosen, size int) (r report, err error) {
	if job.Device != nil && job.Device.Properties().Simulated {
		return r, errors.New("the simulator is no source of timings")
	}
	for _, c := range list {
		if lack := c.lacks(job); lack != "" {
			return r, fmt.Errorf("%s needs %s", c.name, lack)
		}
	}
	rate, err := measure.CopyRate(job)
	if err != nil {
		return r, err
	}
	r.CopyRate = rate / 1e9
	if r.Machine, err = cli.MachineOf(job); err != nil {
		return r, err
	}
	for _, c := range list {
		results, err := c.run(job, size)
		if err != nil {
			return r, fmt.Errorf("%s: %w", c.name, err)
		}
		for _, b := range results {
			b.Name = cmp.Or(b.Name, c.name)
			r.Results = append(r.Results, b)
		}
	}
	r.Speedups = speedupsOf(r.Results)
	return r, nil
}
