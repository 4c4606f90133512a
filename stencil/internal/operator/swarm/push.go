package swarm

import (
	"cmp"
	"errors"
	"fmt"
	"go/token"

	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
	"github.com/halogo/halogo/stencil/internal/kernel/symbolic"
)

// ErrPosition matches the error of a particle that was moved to no place in the domain.
var ErrPosition = errors.New("a particle has no place in the domain")

// Push applies equations to all particles. It is collective.
func (s *Set) Push(equations string, names map[string]any) error {
	c := s.begin(equations, names)
	c.run(equations)
	if s.astray {
		if err := s.tidy(); err != nil {
			return err
		}
	}
	return c.push(false)
}

// push compiles and runs the script's steps.
func (c *script) push(fresh bool) error {
	s := c.set
	nodes, facts := c.nodes()
	k, err := c.prepare(nodes, "a push", fresh, facts)
	if err != nil {
		return err
	}
	p, err := k.program("", func(p *program) { k.stages(p, fresh) })
	if err == nil {
		err = s.reserve(s.home.Device, p.columns, s.count)
	}
	if err := mesh.Agree(s.home.Comm, err); err != nil {
		return err
	}
	defer k.done()
	for _, stage := range p.kernels {
		if err := k.stage(stage); err != nil {
			return err
		}
	}
	return nil
}

func (c *call) stage(k *compiled) error {
	s := c.set
	if k.sums == nil {
		return c.run(k, 0, s.count, window{array: s.spare})
	}
	totals, err := c.reduce(k)
	if err != nil {
		return err
	}
	status := int(max(totals[0], stays))
	if s.displaced += totals[1]; status >= leaves || s.isDisordered() {
		var gone int
		gone, err = s.settle(k.kept)
		s.left += gone
	}
	if status < faults {
		return err
	}
	cause := "its new position is not finite"
	if status%faults == outside {
		cause = "it would cross a wall that neither reflects it nor lets it leave: see particle.Walls"
	}
	return errors.Join(fmt.Errorf("%w: for the one with the id %d, %s", ErrPosition, status/faults-1, cause), err)
}

// Remove drops the particles for which a formula is not 0, and returns their number. It is collective.
func (s *Set) Remove(test string, names map[string]any) (int, error) {
	c := s.begin(test, names)
	node := c.scalar(test)
	k, err := c.observe([]*symbolic.Node{node}, "a removal")
	if err != nil {
		return 0, err
	}
	defer k.done()
	return k.relocate(node)
}

// relocate sorts the particles and sends each to its rank, but drops those for which a test holds.
func (c *call) relocate(test *symbolic.Node) (int, error) {
	p, err := c.program("", func(p *program) {
		t := c.observer()
		holds := t.value(test)
		key := graph.Store{To: t.result(0), Value: t.where(holds, t.goneKey(), t.key(t.position()))}
		t.compile(p, "particle_locate", []graph.Store{key}, graph.Sum{Terms: t.is(holds, token.NEQ, holds)})
	})
	if err != nil {
		return 0, err
	}
	totals, err := c.reduce(p.kernels[0])
	if err != nil || totals[0] > 0 {
		return 0, cmp.Or(err, fmt.Errorf("the test is NaN for %v particles, so none is removed", totals[0]))
	}
	return c.set.settle(c.set.width())
}

// tidy sorts the particles, and sends each to its rank. It is collective.
func (s *Set) tidy() error {
	c := s.begin("", nil)
	never := c.Const(0)
	k, err := c.prepare([]*symbolic.Node{never}, "a removal")
	if err == nil {
		_, err = k.relocate(never)
	}
	return err
}

// observe is prepare for formulas. They need the particles on their ranks only if they read a field.
func (c *script) observe(nodes []*symbolic.Node, facts ...any) (*call, error) {
	if c.set.astray {
		if err := c.reading.Settle(keyOf(nodes, facts...)); err != nil { // so that the ranks decide alike
			return nil, err
		}
		if symbolic.Leaves(nodes, symbolic.Spline) != nil {
			if err := c.set.tidy(); err != nil {
				return nil, err
			}
		}
	}
	return c.prepare(nodes, facts...)
}
