package fd_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/testing/testenv"
	"github.com/halogo/halogo/stencil"
)

// randomSubject has all that the equations name as inputs.
func randomSubject(t *testing.T, job *bind.Job, system *randomSystem) *subject {
	grid, names, step := compileSystem[float64](t, job, system)
	s := &subject{grid: grid, step: step, steps: randomSteps}
	var used []string // by an equation, or through a name
	for i := len(system.lines) - 1; i >= 0; i-- {
		name, _, abbreviates := strings.Cut(system.lines[i], " := ")
		if !abbreviates || regexp.MustCompile(name+"\\b").MatchString(strings.Join(used, "\n")) {
			used = append(used, system.lines[i])
		}
	}
	named := func(prefix string, i int) any {
		if name := fmt.Sprint(prefix, i); regexp.MustCompile("\\b" + name).MatchString(strings.Join(used, "\n")) {
			return names[name]
		}
		return nil
	}
	for i := range 3 {
		if f, is := named("f", i).(*stencil.Field[float64]); is {
			s.fields = append(s.fields, subjectField{Field: f, options: system.fields[i].options(0)})
		}
		if p, is := named("p", i).(*stencil.Profile[float64]); is {
			s.profiles = append(s.profiles, subjectProfile{p, system.shape[i], func(n int) float64 { return profileValue(i, n) }})
		}
		if c, is := named("s", i).(*stencil.Scalar[float64]); is {
			s.scalars = append(s.scalars, c)
		}
	}
	return s
}

func randomDerivatives(t *testing.T, job *bind.Job) {
	n := testenv.Extent(90, 9)
	switch {
	case *moreSystems > 0:
		n = *moreSystems
	case job.Stream != nil: // each stage is a compile
		n = testenv.Extent(3, 1)
	case job.World.Size() > 1:
		n = testenv.Extent(24, 3)
	}
	for seed := range n {
		system := newRandomSystem(seed)
		for i, line := range system.lines { // these two have no derivative
			system.lines[i] = strings.NewReplacer("floor(", "sin(", "ceil(", "cos(").Replace(line)
		}
		passed := t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			open := func(job *bind.Job) *subject { return randomSubject(t, job, system) }
			checkDerivatives(t, job, system.String(), 1e-6, open)
		})
		if !passed && job.World.Size() > 1 {
			return // the other ranks are no longer in step
		}
	}
}
