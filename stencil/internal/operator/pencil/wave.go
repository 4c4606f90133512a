package pencil

import (
	"math"
	"math/cmplx"

	"gonum.org/v1/gonum/dsp/fourier"

	"github.com/halogo/halogo/stencil/internal/device"
)

// Wave is a transform of lines: Fourier's if Type is zero, or else the cosine or sine transform of type 1 to 4.
type Wave struct {
	Type          int
	Sine, Inverse bool
}

// shape is a wave on n points. Its matrix is scale * exp(-2πi jk/period), or its conjugate if it runs
// backward, or else scale * 2 cos or 2 sin of 2π (j + a/2)(k + b/2)/period, for input j and output k.
type shape struct {
	Wave                 // with the type that an inverse comes to
	n, period, a, b      int
	scale                float64
	backward, transposed bool
}

func (w Wave) shape(n int, f form) shape {
	s := shape{Wave: w, n: n, period: 2 * n, scale: 1, backward: w.Inverse != f.conjugated, transposed: f.transposed}
	if w.Inverse {
		s.Type = [...]int{0, 1, 3, 2, 4}[w.Type]
	}
	whole := 2 * device.Flag(w.Sine) // a sine starts one point from its zero
	switch s.Type {
	case 0:
		s.period = n
	case 1:
		s.a, s.b, s.period = whole, whole, 2*(n-1+whole)
	case 2:
		s.a, s.b = 1, whole
	case 3:
		s.a, s.b = whole, 1
	case 4:
		s.a, s.b = 1, 1
	}
	if s.transposed {
		s.a, s.b = s.b, s.a
	}
	if w.Inverse {
		s.scale = 1 / float64(s.period)
	}
	return s
}

// dft is a discrete Fourier transform between two weightings:
//
//	out[k] = after[k] * sum over p < length of exp(-2πi pk/length) * before[p] * in[source[p]]
//
// Without before, the input is taken as it is, and without after, the output.
type dft struct {
	length        int
	source        []int32
	before, after []complex128
}

// dfts returns one or two transforms, with no prime factor above 7, that make up the wave.
func (s shape) dfts() []dft {
	d := s.extended()
	if smooth(d.length) {
		if s.Type == 0 && !s.backward && s.scale == 1 {
			d = dft{length: s.n}
		}
		return []dft{d}
	}

	// Bluestein: as 2pk = p² + k² - (k-p)², the sum is a convolution, which may be padded to any length.
	length := d.length + s.n - 1
	for !smooth(length) {
		length++
	}
	chirp := func(p int) complex128 { return root(p*p, 2*d.length) }
	there := dft{length: length, source: make([]int32, length), before: make([]complex128, length)}
	copy(there.source, d.source)
	for p, weight := range d.before {
		there.before[p] = weight * chirp(p)
	}
	spectrum := make([]complex128, length)
	for p := 1 - d.length; p < s.n; p++ {
		spectrum[(p+length)%length] = cmplx.Conj(chirp(p))
	}
	fourier.NewCmplxFFT(length).Coefficients(spectrum, spectrum)
	back := dft{length, make([]int32, length), make([]complex128, length), d.after}
	for p := range length {
		opposite := (length - p) % length // which makes the transform its own inverse
		back.source[p], back.before[p] = int32(opposite), spectrum[opposite]/complex(float64(length), 0)
	}
	for k := range back.after {
		back.after[k] *= chirp(k)
	}
	return []dft{there, back}
}

// extended returns the wave as one transform over its period. A cosine or
// sine is two exponentials, of which the second comes from the line's mirror image.
func (s shape) extended() dft {
	m := s.period
	d := dft{m, make([]int32, m), make([]complex128, m), make([]complex128, s.n)}
	for j := range s.n {
		d.after[j] = complex(s.scale, 0) * root(s.a*j, 2*m)
		if s.Type == 0 {
			p := j
			if s.backward {
				p = (m - j) % m
			}
			d.source[p], d.before[p] = int32(j), 1
			continue
		}
		weight := root((2*j+s.a)*s.b, 4*m)
		if s.Sine {
			weight *= 1i
		}
		// An input that is its own image counts once. In the transpose, that halves an output.
		image := (2*m - j - s.a) % m
		if !s.transposed && image == j {
			weight /= 2
		}
		if s.transposed && (2*j+s.b)%m == 0 {
			d.after[j] /= 2
		}
		d.source[j], d.source[image] = int32(j), int32(j)
		d.before[j] += weight
		d.before[image] += cmplx.Conj(weight)
	}
	return d
}

// root returns exp(-2πi k/n) for k >= 0. The angle is reduced in integers, to at most an eighth of a turn.
func root(k, n int) complex128 {
	k %= n
	quarters := (8*k + n) / (2 * n)
	sin, cos := math.Sincos(math.Pi / 2 * (float64(4*k-quarters*n) / float64(n)))
	return complex(cos, -sin) * [...]complex128{1, -1i, -1, 1i}[quarters%4]
}

// radices returns the factors of n for which the kernel has butterflies, and what is left.
func radices(n int) (factors []int, rest int) {
	for _, r := range []int{8, 4, 2, 3, 5, 7} {
		for ; n%r == 0; n /= r {
			factors = append(factors, r)
		}
	}
	return factors, n
}

func smooth(n int) bool {
	_, rest := radices(n)
	return rest == 1
}
