// Package stencil holds values on structured grids that are shared among MPI
// ranks, on their GPUs or on the CPU.
//
// A program is written as if for one rank. Indices are global, start at 0 and
// come in axis order, of which the last varies fastest; ranges are half-open.
// Ghost cells are not the user's concern: an operator, such as a step of package
// fd, exchanges those that it reads, every time, also across the faces that [Join]
// connects. Code that does want a rank's ghosts has [Exchange].
//
// Every rank makes the same calls in the same order, except those described as
// local. Ranks that differ in a call, or in an argument that must agree, get an error that
// matches mpi.ErrMismatch. A constructor that fails on one rank returns the error on all.
// Goroutines may step and gather different fields of a grid at once, unless the ranks then
// wait for each other in different steps for seconds: give such work a grid each. A field, like
// a slice, must not be shared without a lock, and constructors, Scatter and files keep one order.
//
// A field, or a [Block] of them, is a [Vector], with [Axpy], [Inner] and their like.
// The result may be one of the operands. Sums are taken in double precision, and keep
// one order on all ranks, as constructors do.
//
// Data is created zeroed where it is computed on, and moves only in Fill, Set,
// Gather, Scatter, ReadLocal and WriteLocal.
package stencil
