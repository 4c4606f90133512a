package main

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"

	"github.com/halogo/halogo/bind"
)

type summary struct {
	Device   string  `json:"device"`
	Ranks    int     `json:"ranks"`
	Elements int     `json:"elements"`
	Steps    int     `json:"steps"`
	Dt       float64 `json:"dt"`
	sample
	Distance *float64 `json:"l2_error,omitempty"`  // from an exact solution
	Peak     *float64 `json:"peak_time,omitempty"` // of the dissipation
	Fused    []int    `json:"fused,omitempty"`     // the parts that each joined launch of rank 0's first stage does
	Results  []timing `json:"results"`
}

// timing has the keys of halogo bench.
type timing struct {
	Name    string  `json:"name"`
	Case    string  `json:"case"`
	Seconds float64 `json:"seconds"` // the median of a step
	Least   float64 `json:"min_seconds"`
	Most    float64 `json:"max_seconds"`
	Rate    float64 `json:"gdof_per_s"`             // values of the state, times right-hand sides
	Bytes   int64   `json:"device_bytes,omitempty"` // in rank 0's buffers
	Kinetic float64 `json:"kinetic_energy"`         // at the end, to tell that a peer did the same work
}

func (r *run[T]) summarise(job *bind.Job) error {
	o := r.options
	s := summary{Device: "the CPU", Ranks: r.ranks, Elements: len(r.hexes), Steps: r.done, Dt: r.dt, Results: []timing{}}
	s.sample, s.Fused = r.measure(r.now()), r.stages[0].Fused()
	var bytes int64
	if job.Device != nil {
		s.Device, bytes = job.Device.Properties().Name, job.Device.Counters().Bytes
	}
	if o.exact {
		distance := r.distance(r.now())
		s.Distance = &distance
	}
	if peak, found := peakOf(dissipation(r.samples)); found && o.viscosity > 0 && !o.exact {
		s.Peak = &peak
	}
	simulated := job.Device != nil && job.Device.Properties().Simulated
	if len(r.seconds) > 1 && !simulated {
		t := slices.Sorted(slices.Values(r.seconds[1:])) // the first step compiles
		median, values := t[len(t)/2], float64(len(r.hexes)*r.inVolume()*variables*len(stages))
		what := fmt.Sprintf("%d hexahedra of degree %d, float%d", len(r.hexes), o.degree, o.precision)
		s.Results = []timing{{"flow", what, median, t[0], t[len(t)-1], values / median / 1e9, bytes, s.Kinetic}}
	}
	if r.rank != 0 {
		return nil
	} else if o.json {
		return json.NewEncoder(os.Stdout).Encode(s)
	}
	_, err := fmt.Print(s)
	return err
}

func (s summary) String() string {
	text := fmt.Sprintf("flow: at t = %.6g, after %d steps of %g, the mean kinetic energy is %.9g and the enstrophy %.9g\n",
		s.Time, s.Steps, s.Dt, s.Kinetic, s.Enstrophy)
	if s.Distance != nil {
		text += fmt.Sprintf("flow: the L2 distance from the case's exact solution is %.6g\n", *s.Distance)
	}
	if s.Peak != nil {
		text += fmt.Sprintf("flow: the dissipation peaks at t = %.4g\n", *s.Peak)
	}
	for _, t := range s.Results {
		text += fmt.Sprintf("flow: %s, on %s: %.3g ms a step, %.3g billion degrees of freedom a second\n",
			t.Case, s.Device, 1e3*t.Seconds, t.Rate)
	}
	return text
}
