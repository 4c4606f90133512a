package particle

import (
	"slices"

	"github.com/halogo/halogo/stencil/internal/operator/swarm"
)

// Option changes a new set.
type Option func(*swarm.Settings)

// Scalars gives each particle a number under each of the names.
func Scalars(names ...string) Option {
	return func(s *swarm.Settings) {
		for _, name := range names {
			Vector(name, 1)(s)
		}
	}
}

// Vector gives each particle a vector of so many entries.
func Vector(name string, entries int) Option {
	return func(s *swarm.Settings) {
		s.Attributes = append(s.Attributes, swarm.Attribute{Name: name, Entries: entries})
	}
}

// Wall is what happens to a particle that crosses an end of an axis. Its zero value makes that an error.
type Wall struct{ wall swarm.Wall }

// Leave returns the wall that removes the particle. [Set.Left] counts those.
func Leave() Wall { return Wall{swarm.Wall{Leaves: true}} }

// Reflect returns the wall that mirrors the particle's position, and the attributes listed. The first entries of a vector
// are those along the physical axes, and its part across the wall turns round. A scalar changes its sign.
func Reflect(attributes ...string) Wall {
	return Wall{swarm.Wall{Reflects: true, Vectors: slices.Clone(attributes)}}
}

// Walls sets those below and above an axis that is not periodic.
func Walls(axis int, low, high Wall) Option {
	return func(s *swarm.Settings) { s.Walls[axis] = [2]swarm.Wall{low.wall, high.wall} }
}

// Seed chooses the random numbers. Sets on one grid or domain have different ones even with the same seed.
func Seed(seed uint32) Option { return func(s *swarm.Settings) { s.Seed = seed } }

// Degree sets that of a particle's shape on a grid, from 1 to 5. The default is 1, the cloud in cell; 2 is the triangular cloud.
func Degree(degree int) Option { return func(s *swarm.Settings) { s.Degree = &degree } }

// HalfCell moves the walls of some of a grid's axes half a cell beyond its end points, as [stencil.HalfCell] does for a field.
func HalfCell(axes ...int) Option {
	return func(s *swarm.Settings) { s.HalfCell = append(s.HalfCell, axes...) }
}
