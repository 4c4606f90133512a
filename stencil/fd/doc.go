// Package fd runs explicit finite-difference schemes on the fields of package stencil.
//
// Equations are text in Go's syntax, one a line, and are applied in order:
//
//	step, err := fd.Compile(grid, "next(u) = 2*u - prev(u) + c*laplace(u, 8)", fd.Names{"u": u, "c": c})
//
// The manual's page docs/reference/language.md has the whole language. A statement is one of these:
//
//	u = value            overwrites the field, as do += -= *= /=; it must not read neighbours that it writes
//	next(u) = value      at the end of the step, becomes u's present level, while that becomes prev(u)
//	u[region] = value    only in a box, or where a mask is not 0
//	s = value            sets a scalar, on the device
//	name := value        an abbreviation, which may be set again, or a function: func(a, b) { return a*b }
//	for i := range n     a loop, which is written out; also over a slice, or with a condition
//	for range rk4(dt)    a time integrator, whose body has ddt(u) = rate; also ssprk3(dt) and rk23(dt, tolerance)
//
// On the right stand numbers, names and these, joined by + - * / and parentheses:
//
//	prev(u), next(u)       other time levels; next(u) once an earlier equation has set it
//	x, y, z, pi            the coordinates; on two axes, y and z are both the second
//	at(value, i, j, k)     a value at an offset in cells, whole or half, one number an axis
//	dx(value, order)       a first derivative of an even order from 2 to 16; also dy and dz
//	dxx, dxy, laplace      second and mixed derivatives along any axes, and the Laplacian
//	upwind(dx(u, 3), v)    a biased difference of any order; also forward(dx(u, 1)) and backward
//	grad, div, curl, dot   on vectors, which are bound slices or vec(a, b)
//	sum, max, min          of one value, over all points
//	where(test, a, b)      a if the test is not 0; comparisons, && and || give 1 or 0
//	abs, sqrt, exp, log, pow, hypot, erf, floor, ceil, min, max, real, imag, conj,
//	sin, cos, tan, asin, acos, atan, atan2, sinh, cosh, tanh
//
// Numbers are real, so 1/2 is 0.5. What reads no array is worked out in float64. Beyond the grid a field wraps, or has
// the boundaries of [stencil.Edges]. Without those, an unknown is zero there and a coefficient goes on.
//
// A right-hand side is taken where its field lies, which [stencil.Staggered] moves. A field
// that lies half a cell away yields the mean of its neighbours. A first derivative of such a field is
// the staggered difference, and any other the centred one. A sum lies where its fields do, or at the grid's points if
// they differ. Offsets of at count towards that half cell.
//
// Consecutive equations run as one kernel unless one reads neighbours of what another
// writes. Each kernel exchanges the ghosts that it reads, while it computes the points that need none.
// On a large grid, [Step.Repeat] does several steps in one pass over memory, where the scheme is narrow and timing
// shows a gain. On a small one, a GPU replays whole steps as a graph.
//
// [Inject] and [Record] make sources and receivers part of a step, so that one Repeat covers a whole shot.
// [NewAdjoint] and [NewTangent] differentiate a step with all of those.
//
// Results have the same bits on any number of ranks, however they are tuned. That holds for sums, [Sources] and
// [Receivers] too. The CPU and the GPU differ only in the rounding of library functions, such as exp and sin.
package fd
