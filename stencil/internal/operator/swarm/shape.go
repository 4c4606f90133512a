package swarm

import (
	"math"
	"slices"
	"sort"
)

// Shape is the basis functions along an axis, as a polynomial on each piece between two breaks. At a break, the piece is
// the one above. The polynomials are in Bernstein's form, which is exact at both ends and has no cancellation.
type Shape struct {
	Breaks []float64
	First  []int         // by piece, the first of the functions that are not zero there; on a periodic axis it may be any
	Pieces [][][]float64 // by piece, by function from that one on, the factors of t^m (1 - t)^(degree - m) binomial(degree, m)
}

// BSplines returns the polynomials of those that are not zero from knot span to the next, on a piece from lo to hi there.
// Each factor is a blossom: Cox and de Boor's recurrence, with some of its rounds at hi and the others at lo.
func BSplines(knots []float64, degree, span int, lo, hi float64) [][]float64 {
	functions := make([][]float64, degree+1)
	for m := range degree + 1 {
		values := []float64{1}
		for q := 1; q <= degree; q++ {
			x, higher := lo, make([]float64, q+1)
			if q <= m {
				x = hi
			}
			for j, value := range values {
				below, above := knots[span-q+1+j], knots[span+1+j]
				higher[j] += float64(value * ((above - x) / (above - below)))
				higher[j+1] = value * ((x - below) / (above - below))
			}
			values = higher
		}
		for j, value := range values {
			functions[j] = append(functions[j], value)
		}
	}
	return functions
}

func (s *Shape) width() int  { return len(s.Pieces[0]) }
func (s *Shape) degree() int { return len(s.Pieces[0][0]) - 1 }

// piece returns the one that holds x.
func (s *Shape) piece(x float64) int {
	return sort.Search(len(s.First)-1, func(i int) bool { return s.Breaks[i+1] > x })
}

// piecesOf returns those that some cells of an axis meet.
func (s *Shape) piecesOf(a Axis, lo, hi int) (first, last int) {
	end := a.Breaks[hi]
	if hi < len(a.Breaks)-1 {
		end = math.Nextafter(end, math.Inf(-1))
	}
	return s.piece(a.Breaks[lo]), s.piece(end)
}

// factors returns, for each piece, those of a function's derivative.
func (s *Shape) factors(function, order int) [][]float64 {
	all := make([][]float64, len(s.Pieces))
	for i, piece := range s.Pieces {
		c := slices.Clone(piece[function])
		for range order {
			for m := range c[1:] {
				c[m] = (c[m+1] - c[m]) * float64(len(c)-1) / (s.Breaks[i+1] - s.Breaks[i])
			}
			c = c[:len(c)-1]
		}
		all[i] = c
	}
	return all
}

// bounds returns, for each piece, a number that no function's derivative exceeds there.
func (s *Shape) bounds(order int) []float64 {
	bounds := make([]float64, len(s.Pieces))
	for function := range s.width() {
		for i, factors := range s.factors(function, order) {
			for _, c := range factors {
				bounds[i] = max(bounds[i], math.Abs(c))
			}
		}
	}
	return bounds
}

// rounding returns by what fraction the rounding of the breaks may change the polynomials of a piece.
func (s *Shape) rounding() float64 {
	lo, hi := s.Breaks[0], s.Breaks[len(s.First)]
	return 0x1p-50 * max(-lo, hi) / (hi - lo) * float64(len(s.First))
}

// pad returns how many functions apart a row of a matrix may be from its columns.
func pad(rows, columns *Shape) (pad int) {
	for _, x := range slices.Concat(rows.Breaks, columns.Breaks) {
		ahead := columns.First[columns.piece(x)] - rows.First[rows.piece(x)]
		pad = max(pad, ahead+columns.width()-1, rows.width()-1-ahead)
	}
	return pad
}
