// Package invert lets the optimisers of gonum.org/v1/gonum/optimize work on fields.
//
// A [Problem] joins fields and an objective that leaves its gradient in other fields, as an adjoint of package fd does.
// Every rank holds the whole vector of unknowns on the host, and runs the same optimiser on the same numbers. So
// the ranks ask for each evaluation together, and all calls here are collective.
package invert
