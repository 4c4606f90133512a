package algebra

import "math"

// sum is an accumulator: the Sum of csrc/kernels/sums.h.
//
// A plain sum, and a maximum, use plain alone. A reproducible sum cuts each term at fixed
// binary places into bins of binBits, and adds bins as integers, without carries between
// them. It keeps the bins from the highest that any term reached. Those hold the same
// in any order, and every term to 78 bits below the largest. Terms that are not finite go to plain.
type sum struct {
	plain float64
	top   int64
	bins  [4]int64
}

const (
	binBits = 26
	// maxReproducible is how many terms a bin can take.
	maxReproducible = 1 << (62 - binBits)
)

func (s *sum) addExactly(x float64) {
	bits := int64(math.Float64bits(x))
	exponent, digits := bits>>52&0x7ff, bits&(1<<52-1)
	if exponent == 0x7ff {
		s.plain += x
		return
	}
	if exponent > 0 {
		exponent, digits = exponent-1, digits|1<<52
	}
	const mask = 1<<binBits - 1
	shift, sign := exponent%binBits, bits>>63|1
	s.merge(sum{top: exponent/binBits + 2, bins: [4]int64{
		sign * (digits >> (2*binBits - shift)), sign * (digits >> (binBits - shift) & mask), sign * (digits << shift & mask),
	}})
}

func (s *sum) merge(o sum) {
	plain := s.plain + o.plain
	if o.top > s.top {
		*s, o = o, *s
	}
	for i, below := s.top-o.top, 0; i < int64(len(s.bins)); i, below = i+1, below+1 {
		s.bins[i] += o.bins[below]
	}
	s.plain = plain
}

// raise makes s a maximum with x. NaN wins.
func (s *sum) raise(x float64) {
	if x > s.plain || math.IsNaN(x) {
		s.plain = x
	}
}

func (s sum) value() float64 {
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

// modulus is that of csrc/kernels/complex.h.
func modulus(z complex128) float64 {
	x, y := math.Abs(real(z)), math.Abs(imag(z))
	large, small := max(x, y), min(x, y)
	if !(small > 0) || math.IsInf(small, 0) {
		return x + y
	}
	return large * math.Sqrt(1+float64(small/large*(small/large)))
}
