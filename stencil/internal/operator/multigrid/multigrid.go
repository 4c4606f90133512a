// Package multigrid builds a V-cycle from the rows of a scalar stencil operator, and from nothing else.
//
// A round of coarsening drops points along each axis in turn, where the coupling along that axis is about as strong as
// any (plan.go). Dropped points are interpolated with weights from the operator, and the coarse operator is the
// Galerkin product (galerkin.go). Only the levels between two rounds are smoothed (smooth.go). All kernels come from
// the compiler, and none has a sum whose order depends on the ranks, so a cycle has the same bits on any number of
// them.
package multigrid

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/relay"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/operator/band"
	"github.com/halogo/halogo/stencil/internal/operator/op"
	"github.com/halogo/halogo/stencil/internal/operator/rows"
)

// Cycle is an op.Core that applies one V-cycle to a first guess of zero.
type Cycle[T mesh.Real] struct {
	op.Opaque[T]
	Traits

	own, a    *op.Matrix[T]
	assembled *band.Matrix[T] // a's entries, if it cannot tell its rows
	rows      *rows.Rows
	weigh     func(algebra.Vector[T]) error // nil if there are no weights
	weights   *mesh.Field[T]

	surveyor *surveyor[T]
	levels   *hierarchy[T] // nil until an update has succeeded
	builds   int
	plain    op.StandIn[T]
	graphs   device.Replayer
	served   [][2]*mesh.Field[T] // the outputs and inputs that the graphs are known by
}

// MostReach keeps the kernels of the coarse levels, which grow with the square of a row, within minutes of compiling.
const MostReach = 4

// New returns the cycle for an operator. If weigh is not nil, it gives the weights of an inner product in which
// the operator may be symmetric. It is collective.
func New[T mesh.Real](a *op.Matrix[T], weigh func(algebra.Vector[T]) error) (*op.Matrix[T], error) {
	codomain, domain := a.Spaces()
	if len(domain) != 1 || !slices.Equal(codomain, domain) {
		return nil, unsupported(
			fmt.Sprintf("multigrid takes an operator from one field to another on the same grid, and this one maps "+
				"%d to %d fields, of %v and %v", len(domain), len(codomain), domain, codomain),
			"for a system, give each field's own block a cycle, and join those by linop.NewBlock")
	}
	c := &Cycle[T]{Opaque: op.Opaque[T]{Name: "a multigrid cycle"}, a: a, weigh: weigh}
	c.graphs = a.Home().Home().Replayer(relay.Collective, 0) // keyOf limits them
	failure := c.Update()
	var err error
	c.own, err = op.New[T](c, domain, domain, failure)
	return c.own, cmp.Or(failure, err) // a rank's own error keeps its cause
}

// Update takes the operator's entries as they are now. It is collective.
func (c *Cycle[T]) Update() (err error) {
	if err := c.usable(); err != nil {
		return err
	}
	if err := c.takeRows(); err != nil {
		return err
	}
	if c.Traits, err = c.surveyor.survey(); err == nil {
		err = c.setUp()
	}
	if err != nil {
		return errors.Join(err, c.dropLevels())
	}
	return nil
}

// usable reports an operator or a coefficient that is closed.
func (c *Cycle[T]) usable() error {
	err := c.a.Usable()
	if err == nil && c.rows != nil {
		err = c.rows.Usable()
	}
	if err != nil {
		return fmt.Errorf("the operator of a multigrid cycle: %w", err)
	}
	return nil
}

// takeRows brings the rows and the weights up to date.
func (c *Cycle[T]) takeRows() (err error) {
	if c.rows == nil {
		err = c.findRows()
	} else if c.assembled != nil {
		err = c.assembled.Reassemble(c.a)
	}
	if err != nil || c.weigh == nil {
		return err
	}
	return c.weigh(algebra.Vector[T]{c.weights})
}

func (c *Cycle[T]) findRows() (err error) {
	if source, is := c.a.Core().(rows.Source); is {
		c.rows = source.Rows()
	}
	if c.rows == nil {
		if c.assembled, err = band.Assemble(c.a); err != nil {
			return fmt.Errorf("multigrid needs the entries of a stencil, as fd.NewOperator and "+
				"linop.NewStencil give them: %w", err)
		}
		c.rows = c.assembled.Rows()
	}
	g := c.rows.Grid
	reach := geom.ReachOf(rows.Offsets(c.rows.Entries)).Depth
	if slices.Max(reach[:]) > MostReach {
		far := geom.Narrow(reach, g.Geometry().Axes)
		return unsupported(
			fmt.Sprintf("the operator reaches %v points away, and multigrid takes up to %d", far, MostReach),
			"build it for an operator of lower order, and let that precondition this one")
	}
	if c.weigh != nil {
		c.weights = mesh.NewScratch[T](g, 0)
	}
	c.surveyor, err = newSurveyor(c.rows, c.weights)
	return err
}

// setUp keeps the levels that there are, unless the operator has lost the symmetry that they rely on.
func (c *Cycle[T]) setUp() error {
	if c.levels == nil || c.levels.Symmetric && (!c.Symmetric || c.Weighted != c.levels.Weighted) {
		spacing, err := c.surveyor.spacing()
		if err := errors.Join(err, c.dropLevels()); err != nil {
			return err
		}
		c.levels = newHierarchy(c.rows, c.weights, c.Traits, spacing, c.surveyor.work)
		if err := c.levels.prepare(); err != nil {
			return err
		}
	}
	if err := run(c.levels.setUp, c.rows.Grid.Stream()); err != nil {
		return err
	}
	return c.surveyor.checkLevels(c.Traits)
}

func (c *Cycle[T]) dropLevels() error {
	if c.levels == nil {
		return nil
	}
	c.builds += 1 + c.levels.stamp()
	err := errors.Join(c.graphs.Close(), c.levels.free())
	c.levels = nil
	return err
}

// Shapes returns those of the levels that are smoothed, the finest first.
func (c *Cycle[T]) Shapes() []geom.Vec {
	if c.levels == nil {
		return nil
	}
	return c.levels.shapes
}

// Apply replays a graph of its own, unless it is a part of another or calls MPI.
func (c *Cycle[T]) Apply(q op.Queue, dst, src algebra.Vector[T]) error {
	if err := c.usable(); err != nil {
		return err
	} else if c.levels == nil {
		return errors.New("the multigrid cycle has no levels, as its last Update failed")
	}
	g := c.rows.Grid
	work := func(s *cuda.Stream) error { return c.cycle(s, dst[0], src[0]) }
	if _, replays := c.Stamp(); !replays || g.CallsMPI() || q.Stream != g.Stream() || q.Idle != nil {
		return work(q.Stream)
	}
	stamp := func() int {
		own, _ := c.Stamp()
		return own + op.Stamps(dst) + op.Stamps(src)
	}
	key, err := c.keyOf(dst[0], src[0])
	if err == nil {
		_, err = c.graphs.Do([]int{key}, stamp, work)
	}
	return err
}

// keyOf numbers the pairs of vectors alike on all ranks. A number serves a new pair only once the graphs are dropped.
func (c *Cycle[T]) keyOf(dst, src *mesh.Field[T]) (key int, err error) {
	const mostGraphs = 8
	pair := [2]*mesh.Field[T]{dst, src}
	if !slices.Contains(c.served, pair) {
		if len(c.served) == mostGraphs {
			c.served, err = nil, c.graphs.Close()
		}
		c.served = append(c.served, pair)
	}
	return slices.Index(c.served, pair), err
}

func (c *Cycle[T]) cycle(s *cuda.Stream, dst, src *mesh.Field[T]) error {
	h := c.levels
	b, err := c.plain.For(op.Queue{Stream: s}, src, h.input.Layout().Ghost)
	if err != nil {
		return err
	}
	if err := h.bind(dst, b); err != nil {
		return err
	}
	return run(h.cycle, s)
}

// Stamp follows the operator's coefficients, which the finest level reads.
func (c *Cycle[T]) Stamp() (stamp int, replays bool) {
	stamp, replays = c.a.Stamp()
	if c.levels == nil {
		return stamp + c.builds, false
	}
	return stamp + c.builds + c.levels.stamp(), replays || c.assembled != nil
}

// Transposed returns the cycle itself, if the operator is symmetric in the plain inner product.
func (c *Cycle[T]) Transposed(conjugate bool) (*op.Matrix[T], error) {
	if !c.Symmetric || c.Weighted || c.levels == nil || !c.levels.Symmetric {
		return c.Opaque.Transposed(conjugate)
	}
	return op.Conjugated(c.own, false)
}

// Reads reports whether the operator is made of a user's field.
func (c *Cycle[T]) Reads(f *mesh.Field[T]) bool { return c.a.Reads(f) }

// Costly has a solver look after each iteration.
func (*Cycle[T]) Costly() {}

// Close frees the levels.
func (c *Cycle[T]) Close() error {
	err := errors.Join(c.dropLevels(), c.surveyor.free(), c.plain.Close(), op.Release(c.weights))
	if c.assembled != nil {
		err = errors.Join(err, op.Release(c.assembled.Op))
	}
	return err
}
