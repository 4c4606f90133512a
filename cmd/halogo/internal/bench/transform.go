package bench

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/cmplx"
	"math/rand/v2"
	"slices"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cmd/halogo/internal/measure"
	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/linop"
	"github.com/halogo/halogo/stencil/solve"
)

// rankOne is a cube whose values are products of three vectors. Its transform is the product of theirs.
type rankOne [3][]complex128

func randomRankOne[T stencil.Number](n int) (r rankOne) {
	random := rand.New(rand.NewPCG(1, 2))
	for axis := range r {
		for range n {
			value := elem.From[T](complex(random.NormFloat64(), random.NormFloat64()))
			r[axis] = append(r[axis], elem.Complex(value))
		}
	}
	return r
}

// cubeTransform is one transform along all three axes.
type cubeTransform struct {
	name    string
	kind    solve.Transform
	inverse bool
	pads    int                          // the depth of the fields' ghosts
	entry   func(k, j, n int) complex128 // of its matrix along an axis
}

// expected applies the defining sums.
func (c cubeTransform) expected(x rankOne) (y rankOne) {
	for axis, line := range x {
		y[axis] = make([]complex128, len(line))
		for k := range line {
			for j, v := range line {
				y[axis][k] += c.entry(k, j, len(line)) * v
			}
		}
	}
	return y
}

// inChunks gives put the values of each part of a box, row-major.
func inChunks[T stencil.Number](r rankOne, whole stencil.Box, put func(stencil.Box, []T) error) error {
	const limit = 1 << 22
	values := make([]T, 0, min(limit, whole.Len()))
	for box := range whole.Chunks(limit) {
		values = values[:0]
		row := make([]T, 0, box.Shape()[2])
		for _, c := range r[2][box.Lo[2]:box.Hi[2]] {
			row = append(row, elem.From[T](c))
		}
		for _, a := range r[0][box.Lo[0]:box.Hi[0]] {
			for _, b := range r[1][box.Lo[1]:box.Hi[1]] {
				factor := elem.From[T](a * b)
				for _, c := range row {
					values = append(values, factor*c)
				}
			}
		}
		if err := put(box, values); err != nil {
			return err
		}
	}
	return nil
}

// matches compares some rows, among them the first and the last, with the cube. On ranks that get no values it passes.
func matches[T stencil.Number](want rankOne, row func(i, j int) ([]T, error)) (wrong error) {
	n, tolerance := len(want[0]), 1e-12
	for _, line := range want { // so it is relative to the largest value
		tolerance *= cmplx.Abs(slices.MaxFunc(line, func(a, b complex128) int { return cmp.Compare(cmplx.Abs(a), cmplx.Abs(b)) }))
	}
	for _, at := range [][2]int{{0, 0}, {n / 2, n / 3}, {n / 5, n / 2}, {n - 1 - n/7, n / 9}, {n - 1, n - 1}} {
		got, err := row(at[0], at[1])
		if err != nil {
			return err
		}
		for k, v := range got {
			if w := want[0][at[0]] * want[1][at[1]] * want[2][k]; !(cmplx.Abs(elem.Complex(v)-w) <= tolerance) {
				wrong = fmt.Errorf("wrong value at %v, %d: %v, not %v", at, k, v, w)
			}
		}
	}
	return wrong
}

// onFields returns the call that applies the transform to a field, once it has checked the result.
func onFields[T stencil.Number](job *bind.Job, c *closer, t cubeTransform, input rankOne) (apply func() error, err error) {
	n, build := len(input[0]), solve.NewTransform[T]
	if t.inverse {
		build = solve.NewInverseTransform[T]
	}
	g := keep(c, func() (*stencil.Grid, error) { return stencil.NewGrid(job, []int{n, n, n}) })
	field := func() (*stencil.Field[T], error) { return stencil.NewField[T](g) }
	x, y := keep(c, field), keep(c, field)
	a := keep(c, func() (*linop.Matrix[T], error) { return build(g, t.kind, t.kind, t.kind) })
	if t.pads > 0 {
		halo := keep(c, func() (*stencil.Exchange[T], error) {
			return stencil.NewExchange(stencil.Halo{Pads: []int{t.pads}}, x, y)
		})
		if c.err == nil {
			c.err = halo.Run()
		}
	}
	if c.err != nil {
		return nil, c.err
	}
	apply = func() error { return a.Apply(y, x) }
	if err := errors.Join(inChunks(input, g.Owned(), x.Set), apply()); err != nil {
		return nil, err
	}
	err = matches(t.expected(input), func(i, j int) ([]T, error) {
		return y.Gather(stencil.Box{Lo: []int{i, j, 0}, Hi: []int{i + 1, j + 1, n}})
	})
	return apply, mpi.Agree(job.World, err)
}

// cubeRate counts one read and one write of a cube, in GB/s.
func cubeRate[T any](n int, seconds float64) float64 {
	return float64(2*n*n*n*elem.Size[T]()) / seconds / 1e9
}

func dct(job *bind.Job, size int) (all []result, _ error) {
	cosine := func(k, j, n int) float64 { return math.Cos(math.Pi * float64((2*j+1)*k%(4*n)) / float64(2*n)) }
	forward := func(k, j, n int) complex128 { return complex(2*cosine(k, j, n), 0) }
	inverse := func(k, j, n int) complex128 { return complex(cosine(j, k, n)*float64(min(2, j+1))/float64(2*n), 0) }
	for _, t := range []cubeTransform{
		{name: "DCT2", kind: solve.DCT2, entry: forward},
		{name: "the inverse of DCT2", kind: solve.DCT2, inverse: true, entry: inverse},
	} {
		r, err := timeCosines(job, size, t)
		if err != nil {
			return nil, err
		}
		all = append(all, r)
	}
	return all, nil
}

func timeCosines(job *bind.Job, n int, t cubeTransform) (_ result, err error) {
	c := &closer{}
	defer c.close(&err)
	apply, err := onFields[float64](job, c, t, randomRankOne[float64](n))
	if err != nil {
		return result{}, err
	}
	took, err := measure.Repeat(job, 5, 0.03, apply)
	r := newResult(fmt.Sprintf("%d^3 float64, %s", n, t.name), took)
	r.Rate = cubeRate[float64](n, r.Seconds)
	return r, err
}
