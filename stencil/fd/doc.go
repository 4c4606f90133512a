// Package fd runs explicit finite-difference schemes on the fields of package stencil.
//
// An equation is text in Go's expression syntax:
//
//	step, err := fd.Compile(grid, "next(u) = 2*u - prev(u) + c*laplace(u, 8)", fd.Names{"u": u, "c": c})
//
// On the left stands a field, which is overwritten, or next(field), which becomes
// the field's present time level while the present one becomes prev(field). On
// the right stand numbers, names and these, joined by + - * / and parentheses:
//
//	prev(u)           the time level before u
//	laplace(u, order) the centred Laplacian of an even order from 2 to 16, with the grid's spacing
//	at(u, i, j, k)    u at a whole offset, one number an axis
//	abs, sqrt, exp, log, sin, cos, pow
//
// Numbers are real, so 1/2 is 0.5. Every point of the grid is updated; beyond it
// a field has its edges, or wraps. Steps exchange the ghosts that they read,
// while they compute the points that need none.
//
// On one back end, results have the same bits on any number of ranks. That holds
// for [Sources] and [Receivers] too. The CPU and the GPU differ by rounding.
package fd
