package stencil_test

import (
	"math"
	"math/big"
	"math/cmplx"
	"math/rand/v2"
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/operator/optest"
)

func TestAlgebra(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		_ = t.Run("float32", func(t *testing.T) { algebra[float32](t, job) }) &&
			t.Run("float64", func(t *testing.T) { algebra[float64](t, job) }) &&
			t.Run("complex128", func(t *testing.T) { algebra[complex128](t, job) }) &&
			t.Run("Scalars", func(t *testing.T) { scalars(t, job) }) &&
			t.Run("ExtremeNorms", func(t *testing.T) { extremeNorms(t, job) }) &&
			t.Run("ReproducibleSums", func(t *testing.T) { reproducibleSums(t, job) }) &&
			t.Run("BadInput", func(t *testing.T) { badAlgebra(t, job) })
	}, 3)
}

func algebra[T stencil.Number](t *testing.T, job *bind.Job) {
	var space stencil.Space
	for _, shape := range [][]int{{5, 7, 11}, {3001}, {6, 3}} {
		space = append(space, optest.Grid(t, job, shape))
	}
	x, xs := optest.Random[T](t, space, 1)
	y, ys := optest.Random[T](t, space, 2)
	z, _ := optest.Random[T](t, space, 3)
	// Ghosts that hold values, and layouts that differ, must not show.
	halo := must.Get(stencil.NewExchange(stencil.Halo{Pads: []int{2}, Corners: true}, x[0]))
	must.OK(t, halo.Run())

	a, b := elem.From[T](1.5-2i), elem.From[T](-0.25+1i)
	for _, c := range []struct {
		name string
		do   func() error
		want func(x, y T) T
	}{
		{"SetAll", func() error { return stencil.SetAll(z, a) }, func(_, _ T) T { return a }},
		{"Copy", func() error { return stencil.Copy(z, x) }, func(x, _ T) T { return x }},
		{"Conj", func() error { return stencil.Conj(z, x) }, func(x, _ T) T { return elem.Conj(x) }},
		{"Scale", func() error { return stencil.Scale(z, a, x) }, func(x, _ T) T { return a * x }},
		{"Axpy", func() error { return stencil.Axpy(z, 2, x) }, func(x, y T) T { return 2*x + y }},
		{"AxpyOfItself", func() error { return stencil.Axpy(z, 0.5, z) }, func(_, y T) T { return 1.5 * y }},
		{"Axpby", func() error { return stencil.Axpby(z, a, x, b) }, func(x, y T) T { return a*x + b*y }},
		{"Multiply", func() error { return stencil.Multiply(z, x, z) }, func(x, y T) T { return x * y }},
		{"Divide", func() error { return stencil.Divide(z, x, y) }, func(x, y T) T { return x / y }},
	} {
		must.OK(t, stencil.Copy(z, y), c.do())
		for i, got := range optest.Values(t, z) {
			if want := elem.Complex(c.want(xs[i], ys[i])); !(cmplx.Abs(elem.Complex(got)-want) <= 4*elem.Epsilon[T]()*(1+cmplx.Abs(want))) {
				t.Fatalf("%s: point %d is %v, want %v", c.name, i, got, want)
			}
		}
	}

	var inner complex128
	norms := map[float64]float64{}
	for i := range xs {
		size := cmplx.Abs(elem.Complex(xs[i]))
		inner += cmplx.Conj(elem.Complex(xs[i])) * elem.Complex(ys[i])
		norms[1], norms[2], norms[math.Inf(1)] = norms[1]+size, math.Hypot(norms[2], size), max(norms[math.Inf(1)], size)
	}
	first := must.Get(stencil.Inner(x, y))
	if !(cmplx.Abs(elem.Complex(first)-inner) <= 1e-12+elem.Epsilon[T]()*cmplx.Abs(inner)) {
		t.Errorf("the inner product is %v, want %v", first, inner)
	}
	if again := must.Get(stencil.Inner(x, y)); again != first {
		t.Errorf("one inner product is %v, and then %v", first, again)
	}
	for _, order := range []float64{1, 2, math.Inf(1)} {
		if got := must.Get(stencil.Norm(x, order)); !(math.Abs(got/norms[order]-1) <= 1e-13) {
			t.Errorf("the %v-norm is %v, want %v", order, got, norms[order])
		}
	}
}

// scalars takes the component along x out of y, without the host.
func scalars(t *testing.T, job *bind.Job) {
	grid := optest.Grid(t, job, []int{9, 70})
	x, _ := optest.Random[complex128](t, stencil.Space{grid}, 1)
	y, _ := optest.Random[complex128](t, stencil.Space{grid}, 2)
	along, length, zero := must.Get(stencil.NewScalar[complex128](grid)), must.Get(stencil.NewScalar[complex128](grid)), must.Get(stencil.NewScalar[complex128](grid))
	var before cuda.Counters
	if job.Device != nil {
		before = job.Device.Counters()
	}
	must.OK(t, along.Inner(x, y), length.Norm(x, 2), length.Mul(length, length), along.Div(along, length), along.Sub(zero, along), stencil.Axpy(y, along, x))
	if job.Device != nil && job.World.Size() == 1 {
		if after := job.Device.Counters(); after.HostWaits != before.HostWaits || after.Downloads != before.Downloads || after.Uploads != before.Uploads {
			t.Errorf("the host took part: the counters went from %+v to %+v", before, after)
		}
	}
	if left := must.Get(stencil.Inner(x, y)); !(cmplx.Abs(left) < 1e-13) || must.Get(along.Value()) == 0 {
		t.Errorf("%v of the component is left", left)
	}
	must.OK(t, along.Set(1+2i), length.Set(3), along.Add(along, length))
	if got := must.Get(along.Value()); got != 4+2i {
		t.Errorf("(1+2i) + 3 is %v", got)
	}
}

func extremeNorms(t *testing.T, job *bind.Job) {
	x := must.Get(stencil.NewField[float64](optest.Grid(t, job, []int{400})))
	for _, value := range []float64{0, 5e-324, 1e-200, 1e-160, 1, 1e160, 1e300, math.Inf(1)} {
		must.OK(t, stencil.SetAll(x, -value))
		if got := must.Get(stencil.Norm(x, 2)); got != 20*value && !(math.Abs(got/(20*value)-1) < 1e-14) {
			t.Errorf("400 times %v have the 2-norm %v", -value, got)
		}
	}
	must.OK(t, stencil.SetAll(x, 1), x.Set(stencil.Box{Lo: []int{200}, Hi: []int{201}}, []float64{math.NaN()}))
	for _, order := range []float64{1, 2, math.Inf(1)} {
		if got := must.Get(stencil.Norm(x, order)); !math.IsNaN(got) {
			t.Errorf("the %v-norm hides a NaN: it is %v", order, got)
		}
	}
}

// reproducibleSums compares with one CPU rank's bits, and those with the exact sum.
func reproducibleSums(t *testing.T, job *bind.Job) {
	alone := must.Get(job.World.Split(job.World.Rank(), 0))
	t.Cleanup(func() { must.OK(t, alone.Close()) })
	shape := []int{7, 9, 61}
	for _, spread := range []float64{0, 20, 150} {
		random := rand.New(rand.NewPCG(1, uint64(spread)))
		xs, ys := make([]complex128, 7*9*61), make([]complex128, 7*9*61)
		exact, largest := new(big.Float).SetPrec(2200), 0.0
		for i := range xs {
			number := func() float64 { return random.NormFloat64() * math.Pow(10, spread*(2*random.Float64()-1)) }
			xs[i], ys[i] = complex(number(), number()), complex(number(), number())
			term := float64(real(xs[i])*real(ys[i])) + float64(imag(xs[i])*imag(ys[i]))
			exact, largest = exact.Add(exact, big.NewFloat(term)), max(largest, math.Abs(term))
		}
		sums := func(job *bind.Job) [3]complex128 {
			grid := optest.Grid(t, job, shape, stencil.Reproducible())
			x, y := must.Get(stencil.NewField[complex128](grid)), must.Get(stencil.NewField[complex128](grid))
			must.OK(t, x.Set(grid.Bounds(), xs), y.Set(grid.Bounds(), ys))
			return [3]complex128{must.Get(stencil.Inner(x, y)), complex(must.Get(stencil.Norm(x, 1)), 0), complex(must.Get(stencil.Norm(x, 2)), 0)}
		}
		got, want := sums(job), sums(&bind.Job{World: alone})
		if got != want {
			t.Errorf("over %v decades the sums are %v, and on one CPU rank %v", 2*spread, got, want)
		}
		if sum, _ := exact.Float64(); !(math.Abs(real(got[0])-sum) <= 0x1p-51*math.Abs(sum)+0x1p-66*largest) {
			t.Errorf("over %v decades the sum is %v, and exactly %v", 2*spread, real(got[0]), sum)
		}
	}

	x := must.Get(stencil.NewField[float64](optest.Grid(t, job, []int{6}, stencil.Reproducible())))
	ones := must.Get(stencil.NewField[float64](x.Grid()))
	must.OK(t, stencil.SetAll(ones, 1))
	for _, c := range [][7]float64{
		{1e20, 1, -1e20, 0.5, 0, 0, 1.5},
		{5e-324, 5e-324, 5e-324, 0, 0, -0x1p-1022, 3*5e-324 - 0x1p-1022},
		{math.MaxFloat64, math.MaxFloat64, -math.MaxFloat64, 0, 0, 0, math.MaxFloat64},
		{1, math.Inf(-1), 2, 3, 4, 5, math.Inf(-1)},
	} {
		must.OK(t, x.Set(x.Grid().Bounds(), c[:6]))
		if got := must.Get(stencil.Inner(x, ones)); got != c[6] {
			t.Errorf("%v sum to %v, want %v", c[:6], got, c[6])
		}
	}
}

func badAlgebra(t *testing.T, job *bind.Job) {
	grid, other := optest.Grid(t, job, []int{8}), optest.Grid(t, job, []int{9})
	x, y, z := must.Get(stencil.NewField[float64](grid)), must.Get(stencil.NewField[float64](grid)), must.Get(stencil.NewField[float64](other))
	closed, scalar := must.Get(stencil.NewField[float64](grid)), must.Get(stencil.NewScalar[float64](grid))
	must.OK(t, closed.Close(), scalar.Close())
	type block = stencil.Block[float64]
	must.Say(t, stencil.Copy(x, z), "mismatched spaces", "[8]", "[9]")
	must.Say(t, stencil.Copy(block{x, z}, y), "mismatched spaces", "2 and 1")
	must.Say(t, stencil.Copy(block{x, y}, block{y, x}), "aliased")
	must.Say(t, stencil.SetAll(block{x, x}, 1), "the same")
	must.Say(t, stencil.Copy[float64](x, nil), "nil")
	must.Say(t, stencil.Copy(x, (*stencil.Field[float64])(nil)), "nil")
	must.Say(t, stencil.Axpy(x, 1i, y), "complex")
	must.Say(t, stencil.Axpy(x, (*stencil.Scalar[float64])(nil), y), "nil")
	must.Say(t, must.Err(stencil.Norm(x, 3)), "order")
	must.Be(t, stencil.Copy(x, closed), cuda.ErrClosed)
	must.Be(t, stencil.Axpy(x, scalar, y), cuda.ErrClosed)
	must.Be(t, scalar.Close(), cuda.ErrClosed)
}
