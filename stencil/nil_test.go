package stencil_test

import (
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/element"
	"github.com/halogo/halogo/stencil/fd"
	"github.com/halogo/halogo/stencil/invert"
	"github.com/halogo/halogo/stencil/linop"
	"github.com/halogo/halogo/stencil/particle"
	"github.com/halogo/halogo/stencil/segy"
	"github.com/halogo/halogo/stencil/solve"
	"github.com/halogo/halogo/stencil/spline"
)

// callWithZeros calls f with a zero for each argument but the given ones, and one among its variadic arguments.
// A panic fails the test, and so does a nil error.
func callWithZeros(t *testing.T, name string, f reflect.Value, given ...any) {
	t.Helper()
	defer func() {
		if p := recover(); p != nil {
			t.Errorf("%s panics: %v", name, p)
		}
	}()
	var args []reflect.Value
	for i := range f.Type().NumIn() {
		switch in := f.Type().In(i); {
		case i < len(given):
			args = append(args, reflect.ValueOf(given[i]))
		case f.Type().IsVariadic() && i == f.Type().NumIn()-1:
			args = append(args, reflect.Zero(in.Elem()))
		default:
			args = append(args, reflect.Zero(in))
		}
	}
	for _, result := range f.Call(args) {
		if result.Type() == reflect.TypeFor[error]() && result.IsNil() {
			t.Errorf("%s gives no error", name)
		}
	}
}

func TestNilReceiversAreErrors(t *testing.T) {
	type T = float64
	for _, receiver := range []any{
		(*bind.Job)(nil), (*stencil.Grid)(nil), (*stencil.Field[T])(nil), (*stencil.Profile[T])(nil),
		(*stencil.Scalar[T])(nil), (*stencil.Exchange[T])(nil), (*stencil.Kernel[T])(nil), &stencil.Mirrored[T]{},
		(*stencil.Mirrored[T])(nil),
		(*fd.Step)(nil), (*fd.Sources[T])(nil), (*fd.CPML[T])(nil), (*fd.Receivers[T])(nil), (*fd.History[T])(nil), (*fd.Clock)(nil),
		(*fd.Tangent[T])(nil), (*fd.Adjoint[T])(nil), &fd.Tangent[T]{}, &fd.Adjoint[T]{},
		(*linop.Matrix[T])(nil), (*linop.Stencil[T])(nil), (*solve.Solver[T])(nil),
		(*element.Backend[T])(nil), (*element.Matrix[T])(nil), (*element.View[T])(nil), (*element.Kernel)(nil),
		(*element.Product)(nil), (*element.Message)(nil), (*element.Plan)(nil),
		(*solve.Multigrid[T])(nil), (*solve.Newton[T])(nil), (*fd.Nonlinear[T])(nil), (*spline.Nonlinear)(nil),
		(*spline.Basis)(nil), (*spline.Domain)(nil), (*spline.Space)(nil), (*spline.Function)(nil), (*spline.Points)(nil),
		(*spline.View)(nil), (*particle.Set)(nil), (*invert.Problem[T])(nil), (*segy.Reader)(nil), (*segy.Writer[T])(nil),
	} {
		v := reflect.ValueOf(receiver)
		for i := range v.NumMethod() {
			callWithZeros(t, fmt.Sprintf("%T.%s", receiver, v.Type().Method(i).Name), v.Method(i))
		}
	}
	var m *stencil.Mirrored[T]
	for _, err := range []error{m.Upload(), m.Download(), m.Close()} {
		wantText(t, err, "nil")
	}
}

func TestNilArgumentsAreErrors(t *testing.T) {
	type T = float64
	job := testjob.CPU(t)
	grid := must.Get(stencil.NewGrid(job, []int{8}))
	t.Cleanup(func() { must.OK(t, grid.Close()) })
	u := must.Get(stencil.NewField[T](grid))
	space := stencil.Space{grid}
	identity := must.Get(linop.Identity[T](space))
	backend := must.Get(element.New[T](job))
	matrix := must.Get(backend.NewMatrix(1, 1, 1))
	bases := []*spline.Basis{must.Get(spline.Uniform(4, 2))}
	domain := must.Get(spline.NewDomain(job, bases))
	t.Cleanup(func() { must.OK(t, domain.Close()); must.OK(t, backend.Close()) })
	splines := must.Get(domain.NewSpace(spline.H1))
	function := must.Get(splines.NewFunction())
	none := spline.Names{}

	// Each row is a function, then valid first arguments. It is called with each number of those.
	for _, row := range [][]any{
		{stencil.NewGrid, job, []int{8}}, {stencil.NewField[T], grid}, {stencil.NewProfile[T]}, {stencil.NewScalar[T]},
		{stencil.NewMirrored[T], grid, make([]T, 8), stencil.CopyNever}, {stencil.NewKernel[T], grid},
		{stencil.NewExchange[T], stencil.Halo{Pads: []int{1}}}, {stencil.NewBlock[T], stencil.Space{nil}},
		{stencil.Join[T], stencil.Face[T]{Field: u}}, {stencil.Copy[T], u}, {stencil.Conj[T], u}, {stencil.Inner[T], u},
		{stencil.Convert[T, float32], u},
		{stencil.Norm[T]}, {stencil.Multiply[T], u, u}, {stencil.SetAll[T, *stencil.Scalar[T]], u},
		{stencil.Axpy[T, *stencil.Scalar[T]], u}, {u.Fill}, {must.Get(stencil.NewProfile[T](grid, 0)).Fill},
		{fd.Compile, grid, "u = 1", fd.Names{"u": u}}, {fd.NewOperator[T], grid, "y = x", fd.Names{}},
		{solve.NewMultigrid[T], identity}, {linop.Assemble[T]}, {linop.RightHandSide[T], u, identity},
		{fd.NewHistory[T], u, 2}, {fd.NewSources[T], u}, {fd.NewReceivers[T], u},
		{fd.NewSourcesWith[T], fd.Weighting{}, u}, {fd.NewReceiversWith[T], fd.Weighting{}, u}, {fd.NewCPML[T], grid},
		{linop.Identity[T]}, {linop.NewDiagonal[T]}, {linop.Sum[T]}, {linop.Product[T]}, {linop.Scale[T]},
		{linop.Adjoint[T]}, {linop.Transpose[T]}, {linop.NewBlock[T]}, {linop.DiagonalOf[T], u},
		{linop.NewSparse[T], space, space}, {linop.NewStencil[T], grid}, {linop.NewConstant[T], grid, grid},
		{linop.NewKronecker[T], grid}, {linop.NewKroneckerSum[T], grid}, {linop.NewInterface[T]},
		{linop.ExportCSR[T]}, {linop.ExportCOO[T]}, {linop.ExportDense[T]}, {linop.ExportCDense[T]},
		{linop.WriteMatrixMarket[T]}, {linop.LocalValues[T]}, {linop.SetLocalValues[T], u}, {identity.Apply, u},
		{solve.New[T], solve.CG, identity}, {solve.NewJacobi[T]}, {solve.NewKronecker[T]}, {solve.NewLinewise[T], grid},
		{solve.NewTransform[T]}, {solve.NewInverseTransform[T]}, {solve.NewFastDiagonalization[T], grid},
		{must.Get(solve.New(solve.CG, linop.Operator[T](identity))).Solve, t.Context(), u},
		{element.New[T], job}, {element.ReadMatrixMarket}, {backend.Copy, matrix}, {backend.NewPlan},
		{backend.Mul, matrix, mat.NewDense(1, 1, nil), must.Get(backend.NewMatrix(1, 1, 1))},
		{backend.Send}, {backend.Recv}, {backend.Norm}, {backend.ErrorNorm}, {backend.Combine, matrix, []float64{1}},
		{spline.Uniform, 4, 2}, {spline.NewBasis, []float64{0, 1}, 1}, {spline.NewDomain, job, bases},
		{spline.Assemble, splines, splines, "u*v", none}, {spline.Preconditioner, splines, "u*v", none},
		{spline.Load, function, "v", none}, {spline.Project, function, "1", none},
		{spline.DegreesOfFreedom, function, "1", none}, {spline.Lift, function, spline.Faces(1), "1", none},
		{spline.Derivative, splines}, {domain.Integrate, "1", none}, {domain.Norm, "1", none}, {domain.Sample},
	} {
		f := reflect.ValueOf(row[0])
		name := runtime.FuncForPC(f.Pointer()).Name()
		for n := range row {
			callWithZeros(t, fmt.Sprintf("%s, of type %T, after %d arguments", name, row[0], n), f, row[1:1+n]...)
		}
	}

	// A nil factor is the identity, so what is made from nil must be something else.
	for _, m := range []*linop.CSR[T]{
		linop.FromMatrix[T](nil), linop.FromMatrix[T]((*mat.Dense)(nil)), linop.Banded[T](8, 8, 1, 1, false, nil),
	} {
		_, err := linop.NewKronecker(grid, grid, m)
		wantText(t, err, "nil matrix or function")
	}
	if m := linop.FromCMatrix(nil); m == nil || m.Rows != 0 {
		t.Errorf("no complex matrix gives %v", m)
	}
}

func wantText(t *testing.T, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want an error with %q", err, text)
		}
	}
}
