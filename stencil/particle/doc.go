// Package particle has particles that live on a grid or on a spline domain, and stay on the back end.
//
// A particle has a position, an id and any named attributes. Equations push them, and read fields and their derivatives at
// the position. Each rank keeps the particles in its own cells, and the library moves them between ranks. Sums, deposits
// and random numbers have the same bits on any number of ranks.
//
// All calls but [Set.Len] and [Set.Left] are collective. A set serves one goroutine at a time.
package particle
