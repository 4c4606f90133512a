package wave

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil/checkpoint"
	"github.com/halogo/halogo/stencil/segy"
)

func TestRowsBecomeTracesInPiecesOfAnySize(t *testing.T) {
	s := &solver[float32]{shot: &shot{settings: settings{
		shape: []int{2, 5}, spacing: []float64{1, 1}, source: []float64{0, 0}, dt: 0.001, steps: 3, recordEvery: 1,
		out: filepath.Join(t.TempDir(), "a.sgy"),
	}}}
	s.traces = must.Get(checkpoint.NewLog[float32](testjob.CPU(t).World, t.TempDir(), 2))
	must.OK(t, s.traces.Append([]float32{1, 4, 2, 5, 3, 6}))
	for _, samples := range []int{1, 5, 100} {
		must.OK(t, s.writeSEGY(samples))
		r, got := must.Get(segy.Open(s.out)), make([]float32, 8)
		must.OK(t, segy.Read(r, r.Info().Bounds(), got), r.Close())
		if !slices.Equal(got, []float32{0, 1, 2, 3, 0, 4, 5, 6}) {
			t.Errorf("%d samples at a time give %v", samples, got)
		}
	}
	must.OK(t, s.traces.Close())
}
