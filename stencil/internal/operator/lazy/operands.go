package lazy

import (
	"errors"
	"fmt"
	"slices"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/operator/op"
)

// operands is what the operators that are made of others share.
type operands[T mesh.Number] struct {
	list        []*op.Matrix[T]
	owned       bool // they are transposes that nobody else has
	temporaries algebra.Vector[T]
}

// usable is checked before any operand is applied, so that a failure leaves the result as it was.
func (o *operands[T]) usable() error {
	for _, m := range o.list {
		if err := m.Usable(); err != nil {
			return fmt.Errorf("an operand: %w", err)
		}
	}
	return nil
}

func (o *operands[T]) Reads(f *mesh.Field[T]) bool {
	return slices.ContainsFunc(o.list, func(m *op.Matrix[T]) bool { return m.Reads(f) })
}

func (o *operands[T]) Stamp() (stamp int, replays bool) {
	stamp, replays = op.Stamps(o.temporaries), true
	for _, m := range o.list {
		s, r := m.Stamp()
		stamp, replays = stamp+s, replays && r
	}
	return stamp, replays
}

func (o *operands[T]) transposed(conjugate bool) (operands[T], error) {
	t := operands[T]{owned: true}
	for _, m := range o.list {
		mt, err := m.Transposed(conjugate)
		if err != nil {
			return t, errors.Join(err, t.Close())
		}
		t.list = append(t.list, mt)
	}
	return t, nil
}

// result returns a new vector for an operand's results, which is closed with the operator.
func (o *operands[T]) result(m *op.Matrix[T]) (algebra.Vector[T], error) {
	codomain, _ := m.Spaces()
	v, err := op.NewVector[T](codomain)
	o.temporaries = append(o.temporaries, v...)
	return v, err
}

func (o *operands[T]) Close() error {
	err := op.Release(o.temporaries...)
	if o.owned {
		err = errors.Join(err, op.Release(o.list...))
	}
	return err
}

func streamOf[T mesh.Number](v algebra.Vector[T]) *cuda.Stream { return v[0].Grid().Stream() }
