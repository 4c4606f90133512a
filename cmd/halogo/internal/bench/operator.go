package bench

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/mat"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cmd/halogo/internal/measure"
	"github.com/halogo/halogo/cublas"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil/element"
)

// provided is what the result of an operator's product has beyond the others.
type provided struct {
	Provider string  `json:"provider"`
	Reason   string  `json:"provider_reason"`
	Speedup  float64 `json:"speedup,omitempty"` // the time of cuBLAS over this one
}

func (r result) describeProduct(copyRate float64) string {
	text := fmt.Sprintf("%.1f%% of the copy rate", 100*r.Rate/copyRate)
	if r.Speedup > 0 {
		text += fmt.Sprintf(", %.3f times the speed of %s (%.2f us)", r.Speedup, r.Baseline, r.BaselineSeconds*1e6)
	}
	return fmt.Sprintf("%s; %s: %s", text, r.Provider, r.Reason)
}

// speedups sums up the products against cuBLAS.
type speedups struct {
	Mean  float64 `json:"geometric_mean"`
	Least float64 `json:"least"`
}

// speedupsOf returns nil if no product was compared.
func speedupsOf(results []result) *speedups {
	logs, least, n := 0.0, math.Inf(1), 0.0
	for _, r := range results {
		if r.provided != nil && r.Speedup > 0 {
			logs, least, n = logs+math.Log(r.Speedup), min(least, r.Speedup), n+1
		}
	}
	if n == 0 {
		return nil
	}
	return &speedups{math.Exp(logs / n), least}
}

func builtInOperators(job *bind.Job, _ int) ([]result, error) {
	return operators(job, builtInMatrices())
}

// operators times C = A*B for each A. Every rank has a B and a C of its own.
func operators(job *bind.Job, matrices []matrix) (all []result, err error) {
	columns, onRealGPU := 1<<13, job.Device != nil && !job.Device.Properties().Simulated
	if onRealGPU {
		columns = 1 << 19
	} else if job.Device != nil {
		columns = 100
	}
	random := rand.New(rand.NewPCG(1, 2))
	for _, a := range matrices {
		rows, inner := a.Dims()
		p := wideProduct{job, a.Dense, mat.NewDense(inner, columns, uniform(random, inner*columns))}
		r, err := p.byElement()
		if err == nil && onRealGPU {
			r.Baseline = "cuBLAS"
			r.BaselineSeconds, err = p.byCuBLAS()
			r.Speedup = r.BaselineSeconds / r.Seconds
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", a.name, err)
		}
		r.Case = fmt.Sprintf("%v, %d columns of float64", a, columns)
		r.Rate = 8 * float64((rows+inner)*columns*job.World.Size()) / r.Seconds / 1e9
		all = append(all, r)
	}
	return all, nil
}

// wideProduct is a*b. Each way to do it frees its memory before it returns.
type wideProduct struct {
	job  *bind.Job
	a, b *mat.Dense
}

func (p wideProduct) byElement() (_ result, err error) {
	backend, err := element.New[float64](p.job)
	if err != nil {
		return result{}, err
	}
	defer func() { err = errors.Join(err, backend.Close()) }()
	rows, inner := p.a.Dims()
	_, columns := p.b.Dims()
	b, err1 := backend.NewMatrix(inner, 1, columns)
	c, err2 := backend.NewMatrix(rows, 1, columns)
	if err = errors.Join(err1, err2); err == nil {
		err = b.Set(p.b.RawMatrix().Data) // before Mul, so that it times the providers on these values
	}
	var product *element.Product
	if err == nil {
		product, err = backend.Mul(c, p.a, b)
	}
	if err := mpi.Agree(p.job.World, err); err != nil {
		return result{}, err
	}
	t, err := p.time(product.Run, c.Values)
	r := newResult("", t)
	provider, reason := product.Provider()
	r.provided = &provided{Provider: provider.String(), Reason: reason}
	return r, err
}

func (p wideProduct) byCuBLAS() (seconds float64, err error) {
	rows, inner := p.a.Dims()
	_, columns := p.b.Dims()
	s, open := p.job.Stream, &closer{}
	defer open.close(&err)
	h := keep(open, func() (*cublas.Handle, error) { return cublas.New(p.job.Device) })
	a, b, c := buffer[float64](open, s, rows*inner), buffer[float64](open, s, inner*columns), buffer[float64](open, s, rows*columns)
	if err = open.err; err == nil {
		err = errors.Join(a.Upload(s, p.a.RawMatrix().Data), b.Upload(s, p.b.RawMatrix().Data))
	}
	if err := mpi.Agree(p.job.World, err); err != nil {
		return 0, err
	}
	t, err := p.time(func() error {
		return cublas.Gemm(h, s, blas.NoTrans, blas.NoTrans, 1, cublas.Mat(rows, inner, a), cublas.Mat(inner, columns, b), 0, cublas.Mat(rows, columns, c))
	}, func() ([]float64, error) {
		values := make([]float64, rows*columns)
		return values, c.Download(s, values)
	})
	return t.Median, err
}

// time checks the values that run leaves, and then times it.
func (p wideProduct) time(run func() error, values func() ([]float64, error)) (measure.Timing, error) {
	var c []float64
	err := run()
	if err == nil {
		c, err = values()
	}
	if err == nil {
		err = p.check(c)
	}
	if err := mpi.Agree(p.job.World, err); err != nil {
		return measure.Timing{}, err
	}
	return measure.Repeat(p.job, 7, 0.02, run)
}

// check compares c with gonum's product in all rows, at columns spread from the first to the last.
func (p wideProduct) check(c []float64) error {
	const samples = 257
	rows, inner := p.a.Dims()
	_, columns := p.b.Dims()
	var moduli mat.Dense
	moduli.Apply(func(_, _ int, x float64) float64 { return math.Abs(x) }, p.a)
	var want, size mat.VecDense
	for sample := range samples {
		j := sample * (columns - 1) / (samples - 1)
		want.MulVec(p.a, p.b.ColView(j))
		size.MulVec(&moduli, p.b.ColView(j)) // b is not negative
		for i := range rows {
			// Each of the two sums rounds at most once a term.
			if got := c[i*columns+j]; !(math.Abs(got-want.AtVec(i)) <= float64(inner+1)*0x1p-52*size.AtVec(i)) {
				return fmt.Errorf("element %d, %d of the product is %v, not %v", i, j, got, want.AtVec(i))
			}
		}
	}
	return nil
}
