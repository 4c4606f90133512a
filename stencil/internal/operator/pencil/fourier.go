package pencil

import (
	"fmt"

	"gonum.org/v1/gonum/dsp/fourier"

	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// longestWave keeps the indices of a padded period within 32 bits.
const longestWave = 1 << 28

// Transform returns the step that applies a wave in some form to each line. It computes in double precision.
func Transform[T mesh.Number](axis int, w Wave, form Form) Step[T] {
	return Step[T]{axis: axis, build: func(b *batch[T]) operation[T] {
		if b.n > longestWave {
			b.fail(fmt.Errorf("axis %d has %d points, and a transform takes at most 2^28", axis, b.n))
			return operation[T]{}
		}
		s := w.shape(b.n, form)
		switch {
		case b.onGPU():
			return stockham(b, s.dfts())
		case s.Type >= 1 && s.Type <= 3 && !s.transposed && smooth(s.period): // gonum is quadratic in large primes
			return b.onCPU(func() func(int, []T) { return realWave[T](s) })
		}
		dfts := s.dfts()
		return b.onCPU(func() func(int, []T) { return complexWave[T](dfts) })
	}}
}

// complexWave returns a worker's function for transforms of one length.
func complexWave[T mesh.Number](dfts []dft) func(int, []T) {
	length := dfts[0].length
	fft, x, y := fourier.NewCmplxFFT(length), make([]complex128, length), make([]complex128, length)
	return func(_ int, line []T) {
		for j, v := range line {
			x[j] = elem.Complex(v)
		}
		for _, d := range dfts {
			if d.before != nil {
				for p, weight := range d.before {
					y[p] = weight * x[d.source[p]]
				}
				x, y = y, x
			}
			fft.Coefficients(x, x)
			for k, weight := range d.after {
				x[k] *= weight
			}
		}
		for k := range line {
			line[k] = elem.From[T](x[k])
		}
	}
}

// realWave is complexWave for the cosine and sine transforms that gonum has.
func realWave[T mesh.Number](s shape) func(int, []T) {
	var transform func(dst, src []float64) []float64
	switch {
	case s.Type == 1 && s.Sine:
		transform = fourier.NewDST(s.n).Transform
	case s.Type == 1:
		transform = fourier.NewDCT(s.n).Transform
	case s.Type == 2 && s.Sine:
		transform, s.scale = fourier.NewQuarterWaveFFT(s.n).SinSequence, s.scale/2
	case s.Type == 2:
		transform, s.scale = fourier.NewQuarterWaveFFT(s.n).CosSequence, s.scale/2
	case s.Sine:
		transform = fourier.NewQuarterWaveFFT(s.n).SinCoefficients
	default:
		transform = fourier.NewQuarterWaveFFT(s.n).CosCoefficients
	}
	re, im := make([]float64, s.n), make([]float64, s.n)
	return func(_ int, line []T) {
		for j, v := range line {
			z := elem.Complex(v)
			re[j], im[j] = real(z), imag(z)
		}
		transform(re, re)
		if elem.IsComplex[T]() {
			transform(im, im)
		}
		for k := range line {
			line[k] = elem.From[T](complex(s.scale*re[k], s.scale*im[k]))
		}
	}
}
