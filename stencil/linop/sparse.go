package linop

import (
	"errors"
	"fmt"

	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/operator/op"
	"github.com/halogo/halogo/stencil/internal/operator/sparse"
)

// NewSparse returns the operator with the entries of m, for a job of one rank.
// Points are numbered row-major, one field of a space after another.
func NewSparse[T stencil.Number](codomain, domain stencil.Space, m *CSR[T]) (*Matrix[T], error) {
	rows, columns := mesh.Cast[mesh.Grid](codomain), mesh.Cast[mesh.Grid](domain)
	if err := op.CheckSpaces(rows, columns); err != nil {
		return nil, wrap("NewSparse", err)
	}
	var entries []op.Entry[T]
	var err error
	switch ranks := rows[0].Comm().Size(); {
	case ranks > 1:
		err = fmt.Errorf("a CSR matrix serves one rank, and the job has %d; use a stencil matrix or a Kronecker product: %w", ranks, errors.ErrUnsupported)
	case m == nil:
		err = errors.New("the matrix is nil")
	default:
		entries, err = (*op.CSR[T])(m).Whole(op.Number(rows).Len(), op.Number(columns).Len())
	}
	return made[T]("NewSparse")(sparse.New(rows, columns, entries, err))
}
