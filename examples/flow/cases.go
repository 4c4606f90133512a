package main

import "math"

// problem is a flow, and what it is usually solved on.
type problem struct {
	flow  string // defines flow(x, y, z, t), which gives the density, the velocity and the pressure
	exact bool   // flow is the solution at all times in the case's box and walls, for any gas that is viscous only if the case is

	low, high      point
	walls          map[string]wall
	usualCells     [3]int
	usualViscosity float64
}

var problems = map[string]problem{
	// The Taylor-Green vortex at Mach 0.1 and a Reynolds number of 1600, at one temperature.
	"taylor-green": {
		flow: `flow := func(x, y, z, t) {
			mean := 1/(gamma*0.1*0.1)
			p := mean + (cos(2*x) + cos(2*y))*(cos(2*z) + 2)/16
			return p/mean, vec(sin(x)*cos(y)*cos(z), -cos(x)*sin(y)*cos(z), 0), p
		}`,
		low: point{-math.Pi, -math.Pi, -math.Pi}, high: point{math.Pi, math.Pi, math.Pi},
		usualCells: [3]int{8, 8, 8}, usualViscosity: 1.0 / 1600,
	},

	// An isentropic vortex of strength 5, which a uniform stream carries along a diagonal. The stream is supersonic,
	// since Rusanov's flux costs the even degrees half an order where a wave stands still.
	"vortex": {
		flow: `flow := func(x, y, z, t) {
			nearest := func(s) { return s - 14*floor(s/14 + 0.5) }
			a, b := nearest(x - 3*t), nearest(y - 3*t)
			swirl := 5/(2*pi)*exp((1 - a*a - b*b)/2)
			temperature := 1 - (gamma - 1)/(2*gamma)*swirl*swirl
			rho := pow(temperature, 1/(gamma - 1))
			return rho, vec(3 - swirl*b, 3 + swirl*a, 0), rho*temperature
		}`,
		exact: true,
		low:   point{-7, -7, -7}, high: point{7, 7, 7},
		usualCells: [3]int{20, 20, 1},
	},

	// Steady shear between a wall at rest and one that slides, which friction heats in the middle.
	"couette": {
		flow: `flow := func(x, y, z, t) {
			temperature := 1 + prandtl*(gamma - 1)/(2*gamma)*y*(1 - y)
			return 1/temperature, vec(y, 0, 0), 1
		}`,
		exact: true,
		high:  point{1, 1, 1},
		walls: map[string]wall{
			"y0": {kind: "isothermal", temperature: 1},
			"y1": {kind: "isothermal", temperature: 1, velocity: point{1, 0, 0}},
		},
		usualCells: [3]int{1, 4, 1}, usualViscosity: 0.05,
	},
}
