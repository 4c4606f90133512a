package interpret

import (
	"math"
	"slices"
)

// A sum is exact, so it has the same bits in any order. Each term is cut at fixed binary places into bins of binBits,
// and bins are added as integers, without carries between them. The result takes the four bins from the highest that
// any term has reached, which hold every term to 78 bits below the largest. Terms that are not finite are added apart.
//
// A sweep adds to a tally: a table of all bins, in several copies so that workers need not wait for each other.
// A copy has the highest bin's number, the sum of the terms that are not finite, and from its fourth word on the bins.
// A maximum has only the first word: a key that orders like the numbers, with 0 for none and NaN on top.
const (
	TallyWords = 96 // of a copy
	binBits    = 26
	firstBin   = 3

	// MostTerms is how many a bin can take.
	MostTerms = 1 << (62 - binBits)
)

func addTerms(tally []uint64, terms []float64, maximum bool) {
	const mask = 1<<binBits - 1
	for _, x := range terms {
		bits := int64(math.Float64bits(x))
		exponent, digits := bits>>52&0x7ff, bits&(1<<52-1)
		switch {
		case maximum:
			tally[0] = max(tally[0], keyOf(x))
			continue
		case exponent == 0x7ff:
			tally[1] = math.Float64bits(math.Float64frombits(tally[1]) + x)
			exponent, digits = 0, 0
		case exponent > 0:
			exponent, digits = exponent-1, digits|1<<52
		}
		top, shift, sign := exponent/binBits+2, exponent%binBits, bits>>63|1
		tally[0] = max(tally[0], uint64(top))
		tally[firstBin+top] += uint64(sign * (digits >> (2*binBits - shift)))
		tally[firstBin+top-1] += uint64(sign * (digits >> (binBits - shift) & mask))
		tally[firstBin+top-2] += uint64(sign * (digits << shift & mask))
	}
}

func keyOf(x float64) uint64 {
	switch bits := math.Float64bits(x); {
	case math.IsNaN(x):
		return math.MaxUint64
	case bits>>63 == 1:
		return ^bits
	default:
		return bits | 1<<63
	}
}

func numberOf(key uint64) float64 {
	switch {
	case key == 0:
		return math.Inf(-1)
	case key>>63 == 1:
		return math.Float64frombits(key &^ (1 << 63))
	}
	return math.Float64frombits(^key)
}

// Sum is the bins that count, or a maximum. It is the Sum of csrc/frames/sums.h.
type Sum struct {
	plain float64 // the terms that are not finite, or the maximum
	top   int64
	bins  [4]int64
}

// Take empties the copies of a tally, and returns what they held.
func Take(copies []uint64, maximum bool) Sum {
	total := Merge(nil, maximum)
	for tally := range slices.Chunk(copies, TallyWords) {
		s := Sum{plain: numberOf(tally[0])}
		if top := int64(tally[0]); !maximum {
			s = Sum{plain: math.Float64frombits(tally[1]), top: top}
			for i := range s.bins {
				s.bins[i] = int64(tally[firstBin+top-int64(i)])
			}
		}
		if tally[0] != 0 {
			total = Merge([]Sum{total, s}, maximum)
			clear(tally)
		}
	}
	return total
}

// Merge returns the sum of some sums, or the largest of some maxima.
func Merge(parts []Sum, maximum bool) (total Sum) {
	key := uint64(0)
	for _, s := range parts {
		key = max(key, keyOf(s.plain))
		plain := total.plain + s.plain
		if s.top > total.top {
			total, s = s, total
		}
		for i, below := total.top-s.top, 0; i < int64(len(s.bins)); i, below = i+1, below+1 {
			total.bins[i] += s.bins[below]
		}
		total.plain = plain
	}
	if maximum {
		return Sum{plain: numberOf(key)}
	}
	return total
}

// Value rounds the sum.
func (s Sum) Value() float64 {
	if s.top == 0 {
		return s.plain
	}
	for i := len(s.bins) - 1; i > 0; i-- { // carry, so that the bins cannot cancel
		carry := (s.bins[i] + 1<<(binBits-1)) >> binBits
		s.bins[i], s.bins[i-1] = s.bins[i]-carry<<binBits, s.bins[i-1]+carry
	}
	total := 0.0
	for _, bin := range s.bins {
		total = total*(1<<binBits) + float64(bin)
	}
	exponent := binBits*(int(s.top)-3) - 1074
	return float64(total*math.Ldexp(1, exponent/2)*math.Ldexp(1, exponent-exponent/2)) + s.plain
}
