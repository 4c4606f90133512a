package swarm

import (
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/kernel/symbolic"
)

// Medium is where particles live: a grid, or a domain of splines.
type Medium interface {
	Axes() []Axis
	// Kind is one of the media of package table.
	Kind() string
	// Read begins the reading of a text, which it may quote in messages.
	Read(text string) Reading
}

// Axis is the cells along one, and the ranks' shares of them.
type Axis struct {
	Breaks   []float64 // the cells' ends
	Periodic bool
	Starts   []int // the first cell of each share, and then the number of cells
}

func (a Axis) ends() (lo, hi float64) { return a.Breaks[0], a.Breaks[len(a.Breaks)-1] }

// rounding is how far apart two ways to compute an end may be.
func (a Axis) rounding() float64 {
	lo, hi := a.ends()
	return 0x1p-50 * max(-lo, hi)
}

// Reading gives a text's names their values, as functions of the logical point. Its first error stays in its graph.
type Reading interface {
	Geometry() Geometry
	// Bind returns the value of a number or of a function, or else fails.
	Bind(value any) symbolic.Tensor
	// Argument returns the test or the trial function in the space of a vector. A leaf's index is that of its source.
	Argument(vector any, role symbolic.Kind) (symbolic.Tensor, []Source)
	// Inputs returns what the leaves for numbers and for functions stand for.
	Inputs() (numbers []float64, sources []Source)
	// Settle fails on all ranks if the reading has failed on one, or if they differ in its numbers or in a description.
	Settle(description string) error
}

// Geometry is a reading's graph, and the mapping in it.
type Geometry struct {
	*symbolic.Graph
	Logical, Position, Jacobian, Inverse symbolic.Tensor
	Normals                              symbolic.Tensor // the Jacobian's adjugate, whose rows are normal to the faces
}

// Source is a scalar function: its coefficients, and its basis along each axis. A medium returns the same shapes each time.
type Source struct {
	Field  *mesh.Field[float64]
	Shapes [3]*Shape
}
