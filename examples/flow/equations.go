package main

// physics has the functions that all kernels share. A state q is the density, the momentum and the total energy.
// A geometry g starts with the gradients of the reference coordinates, along which slopes has those of the state.
const physics = `
	state := func(m) { return vec(m[0], m[1], m[2], m[3], m[4]) }
	triple := func(m, i) { return vec(m[i], m[i+1], m[i+2]) }
	conserved := func(rho, v, energy) { return vec(rho, rho*v[0], rho*v[1], rho*v[2], energy + rho*dot(v, v)/2) }
	velocity := func(q) { return triple(q, 1)*(1/q[0]) }
	pressure := func(q) { return (gamma - 1)*(q[4] - dot(triple(q, 1), velocity(q))/2) }

	inviscid := func(q, n) {
		p, across := pressure(q), dot(velocity(q), n)
		force := triple(q, 1)*across + p*n
		return vec(dot(triple(q, 1), n), force[0], force[1], force[2], (q[4] + p)*across)
	}
	rusanov := func(a, b, n) {
		sound := sqrt(gamma*(pressure(a) + pressure(b))/(a[0] + b[0]))
		speed := sound + abs(dot(velocity(a) + velocity(b), n))/2
		return (inviscid(a, n) + inviscid(b, n) + speed*(a - b))/2
	}

	// gradients gives that of each component of the velocity, and that of the internal energy of a unit mass.
	gradients := func(q, slopes, g) {
		of := func(i) { return slopes[0][i]*triple(g, 0) + slopes[1][i]*triple(g, 3) + slopes[2][i]*triple(g, 6) }
		specific := func(i) { return (of(i) - q[i]*(1/q[0])*of(0))*(1/q[0]) }
		dv := vec(specific(1), specific(2), specific(3))
		return dv, specific(4) - dot(velocity(q), dv)
	}
	viscous := func(q, dv, de, n) {
		bulk := (dv[0][0] + dv[1][1] + dv[2][2])*(2/3)
		xy, xz, yz := dv[0][1] + dv[1][0], dv[0][2] + dv[2][0], dv[1][2] + dv[2][1]
		strain := vec(vec(2*dv[0][0] - bulk, xy, xz), vec(xy, 2*dv[1][1] - bulk, yz), vec(xz, yz, 2*dv[2][2] - bulk))
		force := -mu*dot(strain, n)
		return vec(0, force[0], force[1], force[2], dot(force, velocity(q)) - mu*gamma/prandtl*dot(de, n))
	}
`

// inVolume replaces the slopes along the reference axes by the fluxes along them.
const inVolume = `
	q := state(u)
	dv, de := gradients(q, slopes, geometry)
	for axis := range 3 {
		n := triple(geometry, 3*axis)*geometry[9]
		state(slopes[axis]) = inviscid(q, n) + viscous(q, dv, de, n)
	}
`

// At a joint, LDG takes the common state from the right side and the viscous flux from the left.
// jointFlux replaces the states on both sides by the common outward fluxes.
const (
	jointJump = `jump = right - left`
	jointFlux = `
		a, b, n := state(left), state(right), triple(geometry, 9)
		dv, de := gradients(a, slopes, geometry)
		flux := (rusanov(a, b, n) + viscous(a, dv, de, n) + penalty*(a - b))*geometry[12]
		state(left) = flux
		state(right) = -flux
	`
)

// A kind of wall defines wall(q, n), which gives the state on it and a mirror image of q beyond it.
// passes is 1 for each part of the viscous flux that passes through it.
const (
	wallJump = `
		on, _ := wall(state(left), triple(geometry, 9))
		state(jump) = on - state(left)
	`
	wallFlux = `
		a, n := state(left), triple(geometry, 9)
		on, beyond := wall(a, n)
		dv, de := gradients(on, slopes, geometry)
		state(left) = (rusanov(a, beyond, n) + passes*viscous(on, dv, de, n))*geometry[12]
	`
)

// stages are the updates of the classical Runge-Kutta method.
var stages = [4]string{
	change + `before = u; after = u + k*(1/6); u += k/2`,
	change + `after += k*(1/3); u = before + k/2`,
	change + `after += k*(1/3); u = before + k`,
	change + `u = after + k*(1/6)`,
}

const change = `k := -dt/geometry[9]*divergence;`

// unphysical tells whether any state is.
const unphysical = `trouble = max(!(u[0] > 0 && pressure(state(u)) > 0))`

// These follow a problem's flow.
const (
	flowNow = "\n" + `rho, v, p := flow(position[0], position[1], position[2], now)
		three := dot(v, vec(0, 0, 0)) // refuses a velocity that has not three entries
	` + physics
	setFlow  = flowNow + `state(solution) = conserved(rho, v, p/(gamma - 1))`
	missFlow = flowNow + `
		miss := state(solution) - conserved(rho, v, p/(gamma - 1))
		total = sum(weight*geometry[9]*dot(miss, miss))
	`
)

// integrals needs the slopes in the volume.
const integrals = `
	q, w := state(u), weight*geometry[9]
	dv, _ := gradients(q, slopes, geometry)
	vorticity := vec(dv[2][1] - dv[1][2], dv[0][2] - dv[2][0], dv[1][0] - dv[0][1])
	totals[0] = sum(w*dot(triple(q, 1), velocity(q))/2)
	totals[1] = sum(w*q[0]*dot(vorticity, vorticity)/2)
	totals[2] = sum(w*q[0])
	totals[3] = sum(w*q[4])
	volume = sum(w)
`

// stiffness bounds the scheme's eigenvalues. In an element of length 2, those of advection at unit speed reach about
// order/2, and those of diffusion about order^2/3.
const stiffness = `
	q := state(u)
	sound := sqrt(gamma*pressure(q)/q[0])
	diffusion := max(4/3, gamma/prandtl)*mu/q[0]
	rate := 0
	for axis := range 3 {
		g := triple(geometry, 3*axis)
		speed := abs(dot(velocity(q), g)) + (sound + 2*penalty)*sqrt(dot(g, g))
		rate += order/2*speed + order*order/3*diffusion*dot(g, g)
	}
	fastest = max(rate)
`
