package wave

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"math/cmplx"
	"os"
	"slices"

	"gonum.org/v1/gonum/dsp/fourier"

	"github.com/halogo/halogo/cmd/halogo/internal/cli"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil/segy"
)

const mostSamples = 1 << 20

// signature is a wavelet from a file. Times are in s.
type signature struct {
	start, interval float64
	samples         []float64
}

// readWavelet takes it from --wavelet. It sets freq to that of a Ricker wavelet with the same highest frequency.
func (t *shot) readWavelet(world *mpi.Comm) error {
	if t.waveletFile == "" {
		return nil
	}
	values, err := readOnce(world, "--wavelet "+t.waveletFile, func() ([]float64, error) {
		w, err := readSignature(t.waveletFile, t.waveletDt)
		if err != nil {
			return nil, err
		}
		return append([]float64{w.start, w.interval, w.highest() / band}, w.samples...), nil
	})
	if err != nil {
		return err
	}
	t.signature = &signature{start: values[0], interval: values[1], samples: values[3:]}
	t.freq = values[2]
	return nil
}

// readSignature takes the interval from the file if it is given as 0.
func readSignature(path string, interval float64) (w signature, err error) {
	if isSEGY(path) {
		w, err = signatureInSEGY(path, interval)
	} else {
		w, err = signatureInText(path, interval)
	}
	bad := slices.IndexFunc(w.samples, func(x float64) bool { return math.IsNaN(x - x) })
	switch {
	case err != nil:
		return w, err
	case len(w.samples) < 2:
		return w, fmt.Errorf("it has %s, and a wavelet needs 2 at least", cli.Count(len(w.samples), "sample"))
	case bad >= 0:
		return w, fmt.Errorf("its sample %d is %v", bad+1, w.samples[bad])
	case !slices.ContainsFunc(w.samples, func(x float64) bool { return x != 0 }):
		return w, errors.New("all its samples are zero")
	case w.interval == 0:
		return w, errors.New("it does not tell the time between its samples: give --wavelet-dt")
	}
	return w, nil
}

func signatureInSEGY(path string, interval float64) (w signature, err error) {
	file, err := segy.Open(path)
	if err != nil {
		return w, errors.Unwrap(err) // the caller names the file
	}
	defer func() { _ = file.Close() }() // it was only read
	info := file.Info()
	if info.Traces != 1 || info.Samples > mostSamples {
		return w, fmt.Errorf("it has %s of %d samples, but a wavelet is one trace of at most %d",
			cli.Count(info.Traces, "trace"), info.Samples, mostSamples)
	}
	h, err := file.Header(0)
	if err != nil {
		return w, err
	}
	w = signature{start: h.Delay / 1e3, interval: interval, samples: make([]float64, info.Samples)}
	if interval == 0 {
		w.interval = info.Interval / 1e6
	}
	return w, segy.Read(file, info.Bounds(), w.samples)
}

func signatureInText(path string, interval float64) (signature, error) {
	f, err := os.Open(path)
	if err != nil {
		return signature{}, errors.Unwrap(err) // the caller names the file
	}
	defer func() { _ = f.Close() }() // it was only read
	return readSamples(f, interval)
}

// highest returns the frequency above which the spectrum stays below 3% of its peak, as Ricker's does above band.
func (w *signature) highest() float64 {
	padded := make([]float64, 1<<bits.Len(uint(max(2*len(w.samples), 1<<13))))
	copy(padded, w.samples)
	spectrum := fourier.NewFFT(len(padded)).Coefficients(nil, padded)
	peak, last := 0.0, 0
	for k, c := range spectrum {
		peak = max(peak, cmplx.Abs(c))
		if cmplx.Abs(c) >= peak*band*band*math.Exp(1-band*band) {
			last = k
		}
	}
	return float64(last) / (float64(len(padded)) * w.interval)
}

// at interpolates with a sinc in Nuttall's window. It removes the frequencies that steps of dt could not carry.
func (w *signature) at(time, dt float64) float64 {
	const radius = 16
	place, stretch := (time-w.start)/w.interval, max(1, dt/w.interval)
	sum := 0.0
	for k := max(0, math.Ceil(place-radius*stretch)); k < min(float64(len(w.samples)), place+radius*stretch); k++ {
		x := math.Pi * (k - place) / stretch
		weight := 1.0
		if x != 0 {
			a := x / radius
			window := 0.355768 + 0.487396*math.Cos(a) + 0.144232*math.Cos(2*a) + 0.012604*math.Cos(3*a)
			weight = window * math.Sin(x) / x
		}
		sum += weight * w.samples[int(k)]
	}
	return sum / stretch
}

func (w *signature) String() string {
	sum := sha256.Sum256(fmt.Append(nil, w.start, w.interval, w.samples))
	return fmt.Sprintf("%d samples, digest %x", len(w.samples), sum[:8])
}

// start is the time before the first step. It is 0 unless the wavelet begins earlier.
func (t *shot) start() float64 {
	if t.signature == nil {
		return 0
	}
	return min(0, t.signature.start)
}

// firing is how long the source takes, from the run's start.
func (t *shot) firing() float64 {
	if w := t.signature; w != nil {
		return max(0, w.start) + float64(len(w.samples)-1)*w.interval
	}
	return 2 / t.freq
}

// wavelet returns the source's value in step n.
func (t *shot) wavelet(n int) float64 {
	if t.signature != nil {
		return t.signature.at(t.start()+float64(n)*t.dt, t.dt)
	}
	x := math.Pi * (t.freq*float64(n)*t.dt - 1)
	if a := x * x; a < 1000 {
		return (1 - 2*a) * math.Exp(-a)
	}
	return 0
}
