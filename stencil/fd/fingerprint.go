package fd

import (
	"errors"

	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/grid/stage"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
)

// fingerprint returns a sum of a field's values, each with a weight that follows from its place. Unlike a norm, it
// changes when values swap places or signs. It is collective.
func fingerprint(f mesh.Level, single bool) (_ float64, err error) {
	g, arrays := f.Grid(), stage.Arrays(f)
	b := stage.NewBuilder("fingerprint", g, single, true, arrays)
	turns := b.Const(0.5)
	for axis, stride := range []float64{0.8191725134, 0.6710436067, 0.5497004779} { // no two have a simple ratio
		turns = b.Add(turns, b.Mul(b.Const(stride), b.Index(axis)))
	}
	weight := b.Sub(turns, b.Call(graph.Funcs["floor"], turns))
	terms := b.Mul(b.Add(weight, b.Const(1)), b.Convert(b.Read(0, 0), false))
	if _, is := f.(*mesh.Field[complex128]); is {
		terms = b.Add(terms, b.Mul(b.Sub(b.Const(3), weight), b.Read(0, 1)))
	}
	b.Total(0, terms)

	program, work := b.Program(), algebra.NewWorkspace(g.Home())
	call := program.On(g, f.Patch().Inner(), arrays, nil, work)
	result, err := device.NewArray[complex128](g.Device(), 1)
	defer func() { err = errors.Join(err, call.Free(), program.Close(), work.Close(), result.Free()) }()
	if err = mpi.Agree(g.Comm(), errors.Join(err, work.Reserve(1))); err == nil {
		err = call.Run(g.Stream())
	}
	if err == nil {
		err = algebra.Finish(work, g.Stream(), graph.Update{Reduce: "sum"}, algebra.At(&result, 0))
	}
	var sum [1]complex128
	if err == nil {
		err = result.Values(sum[:])
	}
	return real(sum[0]), err
}
