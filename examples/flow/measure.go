package main

import (
	"math"

	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/element"
)

// withFlow runs a text that follows the problem's flow, at a time.
func (s *solver[T]) withFlow(text string, now float64, names element.Names) error {
	values, positions := make([]float64, s.inVolume()*3*len(s.mine)), s.sampler(s.points)
	for place, e := range s.mine {
		all := positions(e)
		for row := range s.inVolume() {
			scatter(values, row, place, len(s.mine), all.RawRowView(row))
		}
	}
	position := s.constant(s.inVolume(), 3, len(s.mine), values)
	defer func() { check(position.Close()) }()
	names["position"], names["solution"], names["now"] = position, s.u, now
	kernel, err := s.Compile(s.options.flow+text, s.withGas(names))
	if err != nil {
		return err
	}
	return kernel.Run()
}

// distance returns the L2 norm of the state less the problem's flow at a time.
func (s *solver[T]) distance(now float64) float64 {
	total := must(s.NewScalar())
	check(s.withFlow(missFlow, now, element.Names{"total": total, "weight": s.weight, "geometry": s.geometry}))
	return math.Sqrt(float64(must(total.Value())))
}

// sample is a time, and the means over the volume then.
type sample struct {
	Time      float64 `json:"time"`
	Kinetic   float64 `json:"kinetic_energy"`
	Enstrophy float64 `json:"enstrophy"`
	Density   float64 `json:"density"`
	Energy    float64 `json:"total_energy"`
}

// newMeter returns the function that takes a sample of the present state.
func newMeter[T stencil.Real](s *solver[T]) func(now float64) sample {
	var totals [4]*stencil.Scalar[T]
	for i := range totals {
		totals[i] = must(s.NewScalar())
	}
	volume := must(s.NewScalar())
	plan := must(s.NewPlan(s.findFaces, s.findSlopes, s.compile(physics+integrals, element.Names{
		"u": s.u, "slopes": s.slopes, "geometry": s.geometry, "weight": s.weight, "totals": totals, "volume": volume,
	})))
	mean := func(i int) float64 { return float64(must(totals[i].Value())) / float64(must(volume.Value())) }
	return func(now float64) sample {
		check(plan.Run())
		return sample{now, mean(0), mean(1), mean(2), mean(3)}
	}
}
