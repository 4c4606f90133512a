package stencil_test

import (
	"errors"
	"io"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/element"
	"github.com/halogo/halogo/stencil/fd"
	"github.com/halogo/halogo/stencil/linop"
	"github.com/halogo/halogo/stencil/particle"
	"github.com/halogo/halogo/stencil/solve"
	"github.com/halogo/halogo/stencil/spline"
)

// A family is an owner and things that it closes, of which later ones may refer to earlier ones.
type family func(job *bind.Job) (owner io.Closer, things []io.Closer)

func TestEverythingClosesOnce(t *testing.T) {
	job := testjob.CPU(t)
	for _, build := range []family{onAGrid, onABackend, onADomain} {
		owner, things := build(job)
		for i := range things {
			thing := things[len(things)-1-i]
			must.OK(t, thing.Close())
			isClosed(t, thing, "its own Close")
		}
		must.OK(t, owner.Close())
		isClosed(t, owner, "its own Close")

		owner, things = build(job)
		must.OK(t, owner.Close())
		for _, thing := range things {
			isClosed(t, thing, "its owner's")
		}
	}
}

func isClosed(t *testing.T, thing io.Closer, after string) {
	t.Helper()
	if err := thing.Close(); !errors.Is(err, cuda.ErrClosed) {
		t.Errorf("after %s, closing a %T gives %v, want ErrClosed", after, thing, err)
	}
}

func onAGrid(job *bind.Job) (io.Closer, []io.Closer) {
	type T = float64
	grid := must.Get(stencil.NewGrid(job, []int{32}))
	u := must.Get(stencil.NewField[T](grid))
	step := must.Get(fd.Compile(grid, "next(u) = 2*u", fd.Names{"u": u}))
	a := must.Get(fd.NewOperator[T](grid, "y = -laplace(x, 2)", nil))
	f := must.Get(fd.NewNonlinear[T](grid, "y = x*x", nil))
	return grid, []io.Closer{
		u, step, a, f,
		must.Get(stencil.NewBlock[T](stencil.Space{grid})),
		must.Get(stencil.NewProfile[T](grid, 0)),
		must.Get(stencil.NewScalar[T](grid)),
		must.Get(stencil.NewMirrored(grid, make([]T, 32), stencil.CopyOut)),
		must.Get(stencil.NewExchange(stencil.Halo{Pads: []int{1}}, u)),
		must.Get(stencil.NewKernel(grid, stencil.KernelSpec[T]{
			Fields: []stencil.Access{stencil.Write()},
			Go:     func(stencil.Region, []stencil.View[T], []float64) {},
		})),
		must.Get(fd.NewSources(u, nil, []float64{3})),
		must.Get(fd.NewReceivers(u, []float64{3})),
		must.Get(fd.NewHistory(u, 2)),
		must.Get(fd.NewCPML[T](grid, fd.Layers{Points: [][2]int{{4, 4}}, Speed: 1, Frequency: 0.1, Dt: 0.5})),
		must.Get(fd.NewTangent[T](step, fd.Wrt{u})),
		must.Get(fd.NewAdjoint[T](step, 2, fd.Wrt{u})),
		must.Get(linop.NewStencil[T](grid, grid, linop.Band{Pads: []int{1}})),
		must.Get(solve.New[T](solve.CG, a)),
		must.Get(solve.NewMultigrid[T](a)),
		must.Get(solve.NewNewton[T](solve.GMRES, f)),
		must.Get(particle.New(grid)),
	}
}

func onABackend(job *bind.Job) (io.Closer, []io.Closer) {
	b := must.Get(element.New[float64](job))
	x, y := must.Get(b.NewMatrix(1, 1, 2)), must.Get(b.NewMatrix(1, 1, 2))
	kernel := must.Get(b.Copy(y, x))
	return b, []io.Closer{
		x, y, kernel,
		must.Get(b.NewView(1, []element.Point[float64]{{Matrix: x}})),
		must.Get(b.Mul(y, mat.NewDense(1, 1, []float64{2}), x)),
		must.Get(b.Send(x, 0, 0)),
		must.Get(b.NewPlan(kernel)),
	}
}

func onADomain(job *bind.Job) (io.Closer, []io.Closer) {
	d := must.Get(spline.NewDomain(job, []*spline.Basis{must.Get(spline.Uniform(4, 2))}))
	space := must.Get(d.NewSpace(spline.H1))
	return d, []io.Closer{
		must.Get(space.NewFunction()),
		must.Get(d.NewPoints([]float64{0.5})),
		must.Get(d.NewView(1)),
		must.Get(d.NewParticles()),
		must.Get(spline.NewNonlinear(space, "u*u*v", nil)),
	}
}
