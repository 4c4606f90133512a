package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
)

// gas is a perfect one with a constant viscosity and the gas constant 1, so its temperature is p/rho.
type gas struct{ gamma, viscosity, prandtl float64 }

type options struct {
	problem
	gas
	name, start, mesh string
	cells             [3]int
	degree, precision int
	penalty           float64

	dt, duration                      float64
	steps                             int
	sampleEvery, saveEvery, viewEvery int
	output                            string
	json                              bool
}

func (o *options) flags(walls map[string]wall) *flag.FlagSet {
	f := flag.NewFlagSet("flow", flag.ContinueOnError)
	f.StringVar(&o.name, "case", "taylor-green", "the flow and its box: "+listed(problems))
	f.StringVar(&o.start, "start", "", "a `file` that defines the initial flow, in place of the case's")
	f.StringVar(&o.mesh, "mesh", "", "a Gmsh `file`, in place of the case's box")
	f.Func("box", "the box's elements along each axis, as `N` or N,N,N (default: the case's)", o.setCells)
	f.Func("wall", "`NAME=KIND`, once for each boundary: "+wallKinds, func(text string) error {
		return addWall(walls, text)
	})
	f.IntVar(&o.degree, "degree", 3, "of the polynomials: 2, 3 or 4")
	f.IntVar(&o.precision, "precision", 64, "bits of a value: 32 or 64")
	f.Float64Var(&o.gamma, "gamma", 1.4, "the ratio of specific heats")
	f.Float64Var(&o.viscosity, "viscosity", 0, "the dynamic one (default: the case's)")
	f.Float64Var(&o.prandtl, "prandtl", 0.71, "the Prandtl number")
	f.Float64Var(&o.penalty, "penalty", 0, "LDG's weight of a jump (default: 0.1, and 0 without viscosity)")
	f.Float64Var(&o.dt, "dt", 0, "the time step (default: a stable one for the initial flow)")
	f.Float64Var(&o.duration, "time", 1, "stop at the first step that reaches it")
	f.IntVar(&o.steps, "steps", 0, "stop at this step, in place of --time")
	f.IntVar(&o.sampleEvery, "sample-every", 50, "steps between samples of the energy")
	f.IntVar(&o.saveEvery, "save-every", 0, "steps between checkpoints (default: only the last step)")
	f.IntVar(&o.viewEvery, "view-every", 0, "steps between files for ParaView (default: only the last step)")
	f.StringVar(&o.output, "output", "", "the `folder` for all files; a run resumes from its checkpoints (default: none)")
	f.BoolVar(&o.json, "json", false, "print the summary as JSON")
	return f
}

func readOptions(args []string) (*options, error) {
	o, walls := &options{}, map[string]wall{}
	f := o.flags(walls)
	f.SetOutput(io.Discard)
	switch err := f.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		f.SetOutput(os.Stdout)
		f.Usage()
		os.Exit(0)
	case err != nil:
		return nil, fmt.Errorf("%w; --help lists the flags", err)
	case f.NArg() > 0:
		return nil, fmt.Errorf("%q is no flag; --help lists them", f.Arg(0))
	}
	given := map[string]bool{}
	f.Visit(func(f *flag.Flag) { given[f.Name] = true })
	if err := o.takeCase(given, walls); err != nil {
		return nil, err
	}
	return o, o.validate(given)
}

// takeCase fills in what no flag has given.
func (o *options) takeCase(given map[string]bool, walls map[string]wall) error {
	var known bool
	if o.problem, known = problems[o.name]; !known {
		return fmt.Errorf("there is no --case %q; there are %s", o.name, listed(problems))
	}
	if !given["box"] {
		o.cells = o.usualCells
	}
	if !given["viscosity"] {
		o.viscosity = o.usualViscosity
	}
	if !given["penalty"] && o.viscosity > 0 {
		o.penalty = 0.1
	}
	usualWalls := o.walls
	o.walls = map[string]wall{}
	if o.mesh == "" {
		maps.Copy(o.walls, usualWalls)
	}
	maps.Copy(o.walls, walls)
	if o.mesh != "" || !maps.Equal(o.walls, usualWalls) || o.usualViscosity == 0 && o.viscosity > 0 {
		o.exact = false
	}
	if o.start == "" {
		return nil
	}
	text, err := os.ReadFile(o.start)
	o.name, o.flow, o.exact = o.start, strings.TrimPrefix(string(text), byteOrderMark), false
	return err
}

func (o *options) validate(given map[string]bool) error {
	switch {
	case o.degree < 2 || o.degree > 4:
		return errors.New("--degree must be 2, 3 or 4")
	case o.precision != 32 && o.precision != 64:
		return errors.New("--precision must be 32 or 64")
	case !finite(o.gamma, o.viscosity, o.prandtl, o.penalty, o.dt, o.duration):
		return errors.New("all numbers must be finite")
	case o.gamma <= 1:
		return errors.New("--gamma must be above 1")
	case min(o.viscosity, o.penalty, o.duration) < 0 || min(o.steps, o.saveEvery, o.viewEvery) < 0:
		return errors.New("--viscosity, --penalty, --time, --steps, --save-every and --view-every must not be negative")
	case o.prandtl <= 0 || o.sampleEvery <= 0 || given["dt"] && o.dt <= 0:
		return errors.New("--prandtl, --sample-every and --dt must be positive")
	case given["steps"] && given["time"]:
		return errors.New("give --steps or --time, not both")
	case given["box"] && o.mesh != "":
		return errors.New("give --box or --mesh, not both")
	case o.output == "" && o.saveEvery+o.viewEvery > 0:
		return errors.New("--save-every and --view-every need --output")
	}
	if given["steps"] {
		o.duration = 0
	}
	return nil
}

func (o *options) setCells(text string) error {
	words := strings.Split(text, ",")
	total := 1.0
	for axis := range o.cells {
		n, err := strconv.Atoi(words[axis%len(words)])
		if err != nil || n < 1 || len(words) != 1 && len(words) != 3 {
			return errors.New("expected one positive count, or three")
		}
		o.cells[axis] = n
		total *= float64(n)
	}
	if total > math.MaxInt32 {
		return errors.New("that is over 2^31 elements")
	}
	return nil
}

func finite(numbers ...float64) bool {
	return !slices.ContainsFunc(numbers, func(x float64) bool { return math.IsNaN(x) || math.IsInf(x, 0) })
}

func listed[V any](named map[string]V) string {
	return strings.Join(slices.Sorted(maps.Keys(named)), ", ")
}
