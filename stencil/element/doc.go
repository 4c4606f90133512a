// Package element is a back end for high-order element methods, such as flux reconstruction and discontinuous Galerkin.
//
// A [Matrix] holds some variables at each point of each element. Small constant operators multiply it ([Backend.Mul]),
// equations work on it point by point ([Backend.Compile]), a [View] gathers and scatters its points across faces, and
// messages carry those to other ranks. All of them are made once, and a [Plan] runs them many times.
// It joins products and equations into one launch where that is faster.
//
// Each rank has its own matrices, of its own sizes. Calls are local unless they say otherwise.
// A result is that of doing the calls one after another: nothing needs a wait or a dependency by hand.
package element
