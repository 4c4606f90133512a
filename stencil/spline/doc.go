// Package spline holds B-splines, the de Rham complex of their tensor products, and finite elements on it, in float64.
//
// A [Basis] is one axis. A [Domain] is a box of 1 to 3 of them, perhaps mapped, and a [Space] is the H1, Hcurl, Hdiv or L2
// functions on it. Their coefficients are fields of package stencil, and their matrices are operators of package linop.
// [Join] makes one domain of several patches, and [Polar] one whose functions are smooth at a pole.
//
// All that is evaluated, projected or integrated is a formula in the language of package fd, whose values may be vectors and matrices:
//
//	a, err := spline.Assemble(space, space, "kappa*dot(grad(u), grad(v))", spline.Names{"kappa": "1 + x*y"})
//
// Beside its [Names] and fd's pointwise functions, a formula has
//
//	x, y, z, pi          the physical position, as far as there are axes
//	s, J                 the logical position, in the box, and the Jacobian of the mapping
//	vec(a, b), a[i]      a vector, or from vectors a matrix by its rows; an entry or a row
//	dot, inner, cross    the sum over the index in the middle, over all indices, and the cross product
//	transpose, det, inv  of a matrix
//	dx, dy, dz, grad     physical derivatives, which are exact; grad appends an index
//	div, curl, laplace   in 2-D, curl takes a vector to a scalar and a scalar to a vector
//	jump, avg            on an interface, of the values minus(e) and plus(e) on its two sides: see [On]
//
// A formula runs on the job's back end, and only Go functions, scattered points and the entries that couple two
// patches make data pass through the host.
// Calls are collective, but for those of a Basis and those that only describe. They fail on all ranks or on none, and
// then leave their output as it was. A domain and all that is on it serve one goroutine at a time.
// Coefficients and matrices have the same bits on any number of ranks, unless an iterative solver gave them.
package spline
