package element

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"math/bits"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas32"
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/halogo/halogo/cublas"
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/kernel/tune"
	"github.com/halogo/halogo/stencil/internal/operator/unrolled"
)

// choice is how a product is done. Its fields are exported for the cache.
type choice struct {
	Provider Provider
	Variant  unrolled.Variant
	Reason   string
}

const (
	tuneFrom    = 1 << 20 // with fewer values, a product takes about as long as a launch, however it is done
	termsAValue = 8       // that take about as long as moving one
)

func (m *multiplication[T]) values() int { return (m.c.rows + m.x.rows) * m.c.width() }

// candidates returns the ways that can do the product, the likeliest first, and why a provider has none.
func (m *multiplication[T]) candidates(wanted Provider) (all []choice, lack error) {
	stream := m.home.Device.Stream()
	switch {
	case wanted == BLAS:
	case stream == nil:
		all = append(all, choice{Provider: Generated})
	case m.sparse.Entries > unrolled.MaxEntries:
		lack = fmt.Errorf("the operator has %d entries that are not zero, and a generated kernel takes %d", m.sparse.Entries, unrolled.MaxEntries)
	default:
		for _, v := range m.sparse.Variants(stream.Device().Properties()) {
			all = append(all, choice{Provider: Generated, Variant: v})
		}
	}
	if wanted == Generated || len(all) > 0 && !m.tunes() { // cuBLAS is slow to load, and takes memory
		return all, lack
	}
	if err := m.openBLAS(); err != nil {
		return all, errors.Join(lack, err)
	}
	return append(all, choice{Provider: BLAS}), lack
}

func (m *multiplication[T]) tunes() bool {
	return m.values() > 0 && tune.Wanted(m.home.Device, m.values()+m.sparse.Entries*m.c.width()/termsAValue >= tuneFrom)
}

func (m *multiplication[T]) openBLAS() (err error) {
	stream := m.home.Device.Stream()
	switch {
	case stream == nil:
	case m.c.shareRows(m.x):
		err = errors.New("cuBLAS takes no input and output that share rows of one matrix")
	case stream.Device().Properties().Simulated:
		err = errors.New("the simulator has no cuBLAS")
	case m.blas == nil:
		m.blas, err = cublas.New(stream.Device())
	}
	return err
}

func (m *multiplication[T]) choose(wanted Provider) (chosen choice, err error) {
	if wanted == Fastest && m.home.Reproducible {
		chosen, err = m.choose(Generated)
		chosen.Reason = "the back end is reproducible, and the bits of BLAS depend on the width"
		return chosen, err
	}
	all, lack := m.candidates(wanted)
	if len(all) == 0 {
		return chosen, lack
	}
	chosen = all[0]
	chosen.Reason = "the product is too small for timing to matter, or tuning is off"
	if len(all) > 1 && m.tunes() {
		// The first program stands for the code that makes them all.
		subject := fmt.Sprint("product", all, bits.Len(uint(m.c.width())), m.c.rows, sha256.Sum256(bytesOf(m.dense)), m.sparse.Program(unrolled.Variant{Bytes: 8, Threads: 1}, m.beta != 0))
		chosen, err = tune.Remembered(m.home.Device, subject, func() (choice, error) { return m.search(all) })
	}
	if wanted != Fastest {
		chosen.Reason = "it was asked for"
	} else if lack != nil {
		chosen.Reason = lack.Error()
	}
	return chosen, err
}

// search times the candidates on a matrix of its own in place of c.
func (m *multiplication[T]) search(all []choice) (best choice, err error) {
	c, err := m.matrix(m.c.Shape())
	if err != nil {
		return best, fmt.Errorf("timing needs room for a second output; Using(Generated) with HALOGO_TUNE=0 does not: %w", err)
	}
	defer func() { err = errors.Join(err, c.life.Close()) }()
	if stream := m.home.Device.Stream(); stream != nil { // all cores fill the cache, from which each is then loaded
		m.home.Device.Traits().Share.Each(len(all), func(_, i int) {
			if all[i].Provider == Generated {
				_, _ = nvrtc.Compile(m.sparse.Program(all[i].Variant, m.beta != 0), stream.Device().Properties().Arch) // an error recurs below
			}
		})
	}
	least := map[Provider]float64{Generated: math.Inf(1), BLAS: math.Inf(1)}
	for _, candidate := range all {
		trial, seconds := newResource(m.home, "trial"), 0.0
		queue, err := m.prepare(trial, candidate, c)
		if err == nil {
			seconds, err = tune.Seconds(m.home.Device, m.values(), func() error { return queue(m.home.Device.Stream()) })
		}
		if err = errors.Join(err, trial.Close()); err != nil {
			return best, err
		}
		if seconds < min(least[Generated], least[BLAS]) {
			best = candidate
		}
		least[candidate.Provider] = min(least[candidate.Provider], seconds)
	}
	best.Reason = fmt.Sprintf("the generated product took %.1f us, and that of BLAS %.1f us", 1e6*least[Generated], 1e6*least[BLAS])
	return best, nil
}

// prepare returns what queues the product into c. The owner frees what that needs.
func (m *multiplication[T]) prepare(owner *resource, how choice, c *Matrix[T]) (func(*cuda.Stream) error, error) {
	to, from := unrolled.Wide[T]{Array: c.storage.Array, Origin: c.origin, Stride: c.stride}, unrolled.Wide[T]{Array: m.x.storage.Array, Origin: m.x.origin, Stride: m.x.stride}
	switch stream := m.home.Device.Stream(); {
	case stream == nil && how.Provider == Generated:
		return func(*cuda.Stream) error {
			m.sparse.OnCPU(m.home.Device.Traits().Share, to, from, c.width(), m.alpha, m.beta)
			return nil
		}, nil
	case stream == nil:
		return func(*cuda.Stream) error { m.gonum(to, from); return nil }, nil
	case how.Provider == BLAS:
		return m.cuBLAS(owner, c)
	default:
		module, err := stream.Device().Compile(m.sparse.Program(how.Variant, m.beta != 0))
		if err != nil {
			return nil, err
		}
		owner.own(module.Close)
		kernel, err := module.Kernel("operator_product")
		return func(s *cuda.Stream) error {
			return m.sparse.Launch(s, kernel, how.Variant, to, from, c.width(), m.alpha, m.beta)
		}, err
	}
}

// gonum gives each worker stretches so short that gonum starts no goroutines of its own for most operators.
func (m *multiplication[T]) gonum(c, x unrolled.Wide[T]) {
	const stretch = 64
	rows, inner := m.c.rows, m.x.rows
	m.home.Device.Traits().Share.Each(geom.CeilDiv(m.c.width(), stretch), func(_, item int) {
		n, from, to := min(stretch, m.c.width()-item*stretch), any(x.Array.Host[x.Origin+item*stretch:]), any(c.Array.Host[c.Origin+item*stretch:])
		switch a := any(m.dense).(type) {
		case []float32:
			blas32.Implementation().Sgemm(blas.NoTrans, blas.NoTrans, rows, n, inner, float32(m.alpha), a, inner, from.([]float32), x.Stride, float32(m.beta), to.([]float32), c.Stride)
		case []float64:
			blas64.Implementation().Dgemm(blas.NoTrans, blas.NoTrans, rows, n, inner, float64(m.alpha), a, inner, from.([]float64), x.Stride, float64(m.beta), to.([]float64), c.Stride)
		}
	})
}

func general[T stencil.Real](m *Matrix[T], columns int) (cublas.General[T], error) {
	part, _, err := m.extent()
	return cublas.General[T]{Rows: m.rows, Cols: columns, Stride: m.stride, Data: part.Device}, err
}

func (m *multiplication[T]) cuBLAS(owner *resource, output *Matrix[T]) (func(*cuda.Stream) error, error) {
	operator, err := m.constant(m.c.rows, 1, m.x.rows, m.dense)
	if err != nil {
		return nil, err
	}
	owner.adopt(operator.life)
	a, err1 := general(operator, m.x.rows)
	x, err2 := general(m.x, m.x.width())
	c, err3 := general(output, m.x.width())
	if err := errors.Join(err1, err2, err3); err != nil {
		return nil, err
	}
	plan, err := cublas.NewMatmul(m.blas, m.home.Device.Stream(), blas.NoTrans, blas.NoTrans, a, x, c)
	if err != nil {
		return nil, err
	}
	owner.own(plan.Close)
	return func(s *cuda.Stream) error { return plan.Run(s, m.alpha, a, x, m.beta, c) }, nil
}
