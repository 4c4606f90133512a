package wave

import (
	"testing"

	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil/checkpoint"
)

func TestThinnedRecordKeepsItsPlacesAndTimes(t *testing.T) {
	for _, size := range [][2]int{{5000, 3}, {3, 5000}} {
		const ny, y, h, dt, every = 2, 1, 10, 0.5, 4
		rows, nx := size[0], size[1]
		s := &solver[float64]{shot: &shot{settings: settings{shape: []int{nx, ny, 5}, spacing: []float64{h, 1, 1}, dt: dt, recordEvery: every}}}
		s.traces = must.Get(checkpoint.NewLog[float64](testjob.CPU(t).World, t.TempDir(), nx, ny))
		values := make([]float64, rows*nx*ny)
		for n := y; n < len(values); n += ny {
			values[n] = 1e6*float64(n/(nx*ny)+1)*every*dt + float64(n/ny%nx)*h
		}
		must.OK(t, s.traces.Append(values))
		p := must.Get(s.recordPanel(y))
		if p.Rows*p.Columns != 3*1667 {
			t.Errorf("%v became %d rows and %d columns", size, p.Rows, p.Columns)
		}
		for n, v := range p.Values {
			if x, time := p.X0+float64(n/p.Rows)*p.DX, p.Y0+float64(n%p.Rows)*p.DY; v != 1e6*time+x {
				t.Fatalf("at %v m and %v s it shows %v", x, time, v)
			}
		}
		must.OK(t, s.traces.Close())
	}
}
