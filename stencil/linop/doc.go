// Package linop holds linear operators on the vectors of package stencil: stored
// stencil matrices, Kronecker products, blocks of them, and lazy combinations.
//
// Entries stay where they are computed on, and applying an operator moves nothing
// to or from the host. It exchanges the ghosts that it reads; a stencil matrix
// meanwhile computes the rows that need none. On one back end, a product has the same bits on any number of ranks.
//
// Every rank makes the same calls in the same order, with the same global
// arguments, except those described as local. A constructor takes its codomain
// before its domain, as a matrix has rows before columns. An operator refers to the
// operators and fields that it is made of, and sees later changes to them; data
// from the host is copied. It is closed with its codomain's first grid, if not before.
package linop
