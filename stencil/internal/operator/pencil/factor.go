package pencil

import (
	"errors"
	"fmt"
	"math"
	"math/cmplx"
	"math/rand/v2"

	"gonum.org/v1/gonum/cmplxs"

	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/operator/op"
)

// Factor is a square matrix on the host, without repeated or zero entries.
type Factor struct {
	n       int
	entries []op.Entry[complex128]
}

// NewFactor checks and copies a user's matrix for an axis of n points. Nil is the identity.
func NewFactor[T mesh.Number](m *op.CSR[T], n int) (Factor, error) {
	if m == nil {
		return Factor{n, op.Identity[complex128](n)}, nil
	}
	f := Factor{n: n}
	entries, err := m.Whole(n, n)
	for _, e := range entries {
		if !elem.Finite(e.Value) {
			return f, fmt.Errorf("the entry in row %d and column %d is %v, which is not finite", e.Row, e.Column, e.Value)
		}
		f.entries = append(f.entries, op.Entry[complex128]{Row: e.Row, Column: e.Column, Value: elem.Complex(e.Value)})
	}
	return f, err
}

// in returns a copy of the factor in the given form.
func (f Factor) in(as form) Factor {
	entries := make([]op.Entry[complex128], len(f.entries))
	for i, e := range f.entries {
		if as.transposed {
			e.Row, e.Column = e.Column, e.Row
		}
		e.Value = op.ConjIf(as.conjugated, e.Value)
		entries[i] = e
	}
	return Factor{f.n, entries}
}

// place returns a point's number among the unknowns. Folded, those are points 0, n-1, 1, n-2, ...,
// which brings the corners of a periodic matrix into a band of twice the width.
func place(point, n int, folded bool) int {
	if !folded {
		return point
	}
	return min(2*point, 2*(n-point)-1)
}

func (f Factor) band(folded bool) (below, above int) {
	for _, e := range f.entries {
		d := place(e.Column, f.n, folded) - place(e.Row, f.n, folded)
		below, above = max(below, -d), max(above, d)
	}
	return below, above
}

func (f Factor) narrowestBand() (below, above int, folded bool) {
	below, above = f.band(false)
	if b, a := f.band(true); b+a < below+above {
		return b, a, true
	}
	return below, above, false
}

var errSingular = errors.New("the matrix is singular")

// factorize is Gaussian elimination with partial pivoting, in whichever order has the narrower band.
// Its tables are at least so wide.
func (f Factor) factorize(least int) (substitution, error) {
	n := f.n
	below, above, folded := f.narrowestBand()
	s := substitution{pivots: make([]int32, n), folded: folded}
	reach := min(below+above, n-1) // of U, with the fill from exchanges of rows
	rows := make([]complex128, n*(below+reach+1))
	at := func(i, j int) *complex128 { return &rows[i*(below+reach+1)+below+j-i] }
	for _, e := range f.entries {
		*at(place(e.Row, n, s.folded), place(e.Column, n, s.folded)) = e.Value
	}

	s.below = forRegisters(max(below, least))
	s.lower = make([]complex128, n*s.below)
	for i := range n {
		down, right, pivot := min(below, n-1-i), min(reach, n-1-i), 0
		for d := 1; d <= down; d++ {
			if cmplx.Abs(*at(i+d, i)) > cmplx.Abs(*at(i+pivot, i)) {
				pivot = d
			}
		}
		if *at(i+pivot, i) == 0 {
			return s, fmt.Errorf("%w: elimination finds no pivot at step %d", errSingular, i)
		}
		s.pivots[i] = int32(pivot)
		for j := i; j <= i+right; j++ {
			if *at(i, j), *at(i+pivot, j) = *at(i+pivot, j), *at(i, j); *at(i, j) != 0 {
				s.above = max(s.above, j-i)
			}
		}
		for d := 1; d <= down; d++ {
			multiple := -*at(i+d, i) / *at(i, i)
			s.lower[i*s.below+d-1] = multiple
			for j := i + 1; j <= i+right; j++ {
				*at(i+d, j) += multiple * *at(i, j)
			}
		}
	}

	s.above = forRegisters(max(s.above, least))
	s.upper = make([]complex128, n*(s.above+1))
	for i := range n {
		row := s.upper[i*(s.above+1):]
		row[0] = 1 / *at(i, i)
		for d := 1; d <= min(s.above, reach); d++ {
			row[d] = -*at(i, i+d) / *at(i, i)
		}
	}
	return s, nil
}

// largest returns the largest modulus in each row.
func (f Factor) largest() []float64 {
	largest := make([]float64, f.n)
	for _, e := range f.entries {
		largest[e.Row] = max(largest[e.Row], cmplx.Abs(e.Value))
	}
	return largest
}

// Exponent returns the mean exponent of two of the rows' largest entries, which a few penalties hardly move.
func (f Factor) Exponent() int {
	sum, rows := 0, 0
	for _, x := range f.largest() {
		if x > 0 {
			sum, rows = sum+math.Ilogb(x), rows+1
		}
	}
	return sum / max(rows, 1)
}

// Scaled returns a copy of the factor times a power of two.
func (f Factor) Scaled(exponent int) Factor {
	f = f.in(form{})
	for i, e := range f.entries {
		f.entries[i].Value = ldexp(e.Value, exponent)
	}
	return f
}

func ldexp(z complex128, exponent int) complex128 {
	return complex(math.Ldexp(real(z), exponent), math.Ldexp(imag(z), exponent))
}

// equilibrated returns a copy in which the largest entry of each row, and then of each column, has modulus one.
func (f Factor) equilibrated() Factor {
	for range 2 {
		largest := f.largest()
		f = f.in(form{transposed: true})
		for i, e := range f.entries {
			f.entries[i].Value /= complex(largest[e.Column], 0)
		}
	}
	return f
}

// CheckRegular reports a factor that rounding to T could make singular. Mere scaling, as by a penalty, does not count.
func CheckRegular[T mesh.Number](f Factor) error {
	f = f.equilibrated()
	var solvers [2]substitution
	norm := 1.0 // the geometric mean of the 1-norm and the infinity-norm, which bounds the 2-norm
	for i, m := range []Factor{f, f.in(form{true, true})} {
		var err error
		if solvers[i], err = m.factorize(0); err != nil {
			return err
		}
		sums, most := make([]float64, f.n), 0.0
		for _, e := range m.entries {
			sums[e.Row] += cmplx.Abs(e.Value)
			most = max(most, sums[e.Row])
		}
		norm *= math.Sqrt(most)
	}

	// Inverse iteration finds the least singular value, and the sooner the more it stands out.
	// A factor and its adjoint order their unknowns alike.
	x, random := make([]complex128, f.n), rand.New(rand.NewPCG(1, 2))
	for i := range x {
		x[place(i, f.n, solvers[0].folded)] = complex(random.NormFloat64(), 0)
	}
	for i := range 6 {
		cmplxs.ScaleReal(1/cmplxs.Norm(x, 2), x)
		solvers[i%2].solve(x)
		if condition := norm * cmplxs.Norm(x, 2); !(condition*elem.Epsilon[T]() < 0.25) {
			return fmt.Errorf("%w to the precision of %T: its condition number is at least %.1e", errSingular, T(0), condition)
		}
	}
	return nil
}
