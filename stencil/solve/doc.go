// Package solve solves linear systems whose operators come from package linop:
// by Krylov methods, directly for Kronecker products, and through transforms.
//
// No vector leaves the device for a Krylov [Solver], and neither do the scalars of its
// recurrences. The device tests the tolerance itself, and freezes the iterate at the first
// iteration that meets it. On one rank iterations replay as a graph, and the host looks only
// now and then. A solve has converged only if the residual, computed anew, is small.
//
// CG and MINRES find the inner product in which the operator is symmetric, and stop if there is none.
// A singular operator needs no dummy row: see [NullConstants].
//
// [Newton] solves nonlinear equations, with a Krylov method for each of its steps.
//
// Every solver is a linop.Operator that applies an inverse, so one can precondition another.
//
// Every rank makes the same calls in the same order, with the same arguments, and gets the same
// results. A solver refers to the operators that it was made of, and is closed with its first grid, if not before.
package solve
