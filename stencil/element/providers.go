package element

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas32"
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/halogo/halogo/cublas"
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/kernel"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
	"github.com/halogo/halogo/stencil/internal/kernel/schedule"
	"github.com/halogo/halogo/stencil/internal/kernel/tune"
)

// choice is how a product is done. Its fields are exported for the cache.
type choice struct {
	Provider Provider
	Schedule schedule.Schedule
	Reason   string
}

const (
	tuneFrom    = 1 << 20 // with fewer values, a product takes about as long as a launch, however it is done
	termsAValue = 8       // that take about as long as moving one
	maxEntries  = 1 << 15 // bounds the time of a GPU's compile, to some seconds
)

func (m *multiplication[T]) values() int { return (m.c.rows + m.x.rows) * m.c.width() }

// candidates returns the ways that can do the product, the likeliest first, and why a provider has none.
func (m *multiplication[T]) candidates(wanted Provider) (all []choice, lack error) {
	switch d := m.home.Device; {
	case wanted == BLAS:
	case m.entries > maxEntries && d.Traits().Language == device.CUDA:
		lack = fmt.Errorf("the operator has %d entries that are not zero, and a generated kernel takes %d",
			m.entries, maxEntries)
	default:
		m.sweep = kernel.New(d, graph.NewProduct(m.dense, m.x.rows, m.alpha, m.beta), kernel.Setting{})
		for _, how := range m.sweep.Seeds() {
			all = append(all, choice{Provider: Generated, Schedule: how})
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
	return m.values() > 0 && tune.Wanted(m.home.Device, m.values()+m.entries*m.c.width()/termsAValue >= tuneFrom)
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
		subject := fmt.Sprint(bits.Len(uint(m.c.width())), m.x.rows, m.sweep.Subject(), len(all))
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
		return best, fmt.Errorf("timing needs room for a second output; Using(Generated) with HALOGO_TUNE=0 does not: %w",
			err)
	}
	defer func() { err = errors.Join(err, c.life.Close()) }()
	d := m.home.Device
	trials := tune.Trials[choice]{Device: d}
	trials.Prepare = func(how choice) {
		if how.Provider == Generated && d.Traits().Language != device.None {
			m.sweep.Compile(how.Schedule)
		}
	}
	trials.Time = func(how choice) (seconds float64, err error) {
		trial := newResource(m.home, "trial")
		queue, err := m.prepare(trial, how, c)
		if err == nil {
			seconds, err = tune.Seconds(d, m.values(), func() error { return queue(d.Stream()) })
		}
		return seconds, errors.Join(err, trial.Close())
	}
	least := map[Provider]float64{BLAS: math.Inf(1)}
	for _, timed := range slices.Backward(trials.Rank(all)) {
		best, least[timed.Choice.Provider] = timed.Choice, timed.Seconds
	}
	best.Reason = fmt.Sprintf("the generated product took %.1f us, and that of BLAS %.1f us",
		1e6*least[Generated], 1e6*least[BLAS])
	return best, trials.Err
}

// prepare returns what queues the product into c. The owner frees what that needs.
func (m *multiplication[T]) prepare(owner *resource, how choice, c *Matrix[T]) (func(*cuda.Stream) error, error) {
	switch {
	case how.Provider == Generated:
		return m.generated(how.Schedule, c)
	case m.home.Device.Stream() == nil:
		return func(*cuda.Stream) error { m.gonum(c); return nil }, nil
	}
	return m.cuBLAS(owner, c)
}

func (m *multiplication[T]) generated(how schedule.Schedule, c *Matrix[T]) (func(*cuda.Stream) error, error) {
	o := kernel.Operands{Buffers: []device.Ref{c.storage.Ref(), m.x.storage.Ref()}}
	o.Places = []graph.Place{{Origin: c.origin, Step: c.stride}, {Origin: m.x.origin, Step: m.x.stride}}
	launch, err := m.sweep.Under(how, geom.Box{Hi: geom.Vec{1, 1, c.width()}})
	return func(s *cuda.Stream) error {
		o.Stream = s
		return launch(&o)
	}, err
}

// gonum gives each worker stretches so short that gonum starts no goroutines of its own for most operators.
func (m *multiplication[T]) gonum(c *Matrix[T]) {
	const stretch = 64
	x, rows, inner := m.x, m.c.rows, m.x.rows
	m.home.Device.Traits().Share.Each(geom.CeilDiv(m.c.width(), stretch), func(_, item int) {
		n := min(stretch, c.width()-item*stretch)
		from, to := any(x.storage.Host[x.origin+item*stretch:]), any(c.storage.Host[c.origin+item*stretch:])
		switch a := any(m.dense).(type) {
		case []float32:
			blas32.Implementation().Sgemm(blas.NoTrans, blas.NoTrans, rows, n, inner, float32(m.alpha), a, inner, from.([]float32), x.stride, float32(m.beta), to.([]float32), c.stride)
		case []float64:
			blas64.Implementation().Dgemm(blas.NoTrans, blas.NoTrans, rows, n, inner, float64(m.alpha), a, inner, from.([]float64), x.stride, float64(m.beta), to.([]float64), c.stride)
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
