package fd_test

import (
	"fmt"
	"testing"

	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/fd"
)

const waveEquation = "next(u) = 2*u - prev(u) + c*laplace(u, 8)"

// byHand is the wave step as one would write it for speed: weights unrolled, and
// rows sliced so that the inner loop has no bounds checks. All arrays have 4 ghosts.
func byHand(next, u, c []float32, n int) {
	const w0, w1, w2, w3, w4 = 3 * -205.0 / 72, 8.0 / 5, -1.0 / 5, 8.0 / 315, -1.0 / 560
	y, x := n+8, (n+8)*(n+8)
	for i := 4; i < n+4; i++ {
		for j := 4; j < n+4; j++ {
			p := i*x + j*y + 4
			out, speed, z := next[p:][:n], c[p:][:n], u[p-4:][:n+8]
			xa, xb, xc, xd := u[p-x:][:n], u[p-2*x:][:n], u[p-3*x:][:n], u[p-4*x:][:n]
			xe, xf, xg, xh := u[p+x:][:n], u[p+2*x:][:n], u[p+3*x:][:n], u[p+4*x:][:n]
			ya, yb, yc, yd := u[p-y:][:n], u[p-2*y:][:n], u[p-3*y:][:n], u[p-4*y:][:n]
			ye, yf, yg, yh := u[p+y:][:n], u[p+2*y:][:n], u[p+3*y:][:n], u[p+4*y:][:n]
			for k := range out {
				v := (*[9]float32)(z[k:])
				laplace := w0*v[4] +
					w1*(xa[k]+xe[k]+ya[k]+ye[k]+v[3]+v[5]) +
					w2*(xb[k]+xf[k]+yb[k]+yf[k]+v[2]+v[6]) +
					w3*(xc[k]+xg[k]+yc[k]+yg[k]+v[1]+v[7]) +
					w4*(xd[k]+xh[k]+yd[k]+yh[k]+v[0]+v[8])
				out[k] = 2*v[4] - out[k] + speed[k]*laplace
			}
		}
	}
}

// waveData returns u, prev(u) and c for byHand, and the same as a compiled step with its field u.
func waveData(tb testing.TB, n int) (arrays [3][]float32, step *fd.Step, u *stencil.Field[float32]) {
	grid := must.Get(stencil.NewGrid(testjob.CPU(tb), []int{n, n, n}))
	tb.Cleanup(func() { must.OK(tb, grid.Close()) })
	u, c := must.Get(stencil.NewField[float32](grid)), must.Get(stencil.NewField[float32](grid))
	step = must.Get(fd.Compile(grid, waveEquation, fd.Names{"u": u, "c": c}))
	for a, f := range []*stencil.Field[float32]{u, u.Prev(), c} {
		arrays[a] = make([]float32, (n+8)*(n+8)*(n+8))
		must.OK(tb, f.Fill(func(p []int) float32 {
			v := float32(scrambled(a)(p) / 8)
			arrays[a][((p[0]+4)*(n+8)+p[1]+4)*(n+8)+p[2]+4] = v
			return v
		}))
	}
	return arrays, step, u
}

func TestLoopByHandIsTheSameEquation(t *testing.T) {
	const n = 10
	a, step, u := waveData(t, n)
	byHand(a[1], a[0], a[2], n)
	must.OK(t, step.Run())
	agreeField(t, testjob.CPU(t), "u", u, global{shape: []int{n, n, n}}.like(func(p []int) float64 {
		return float64(a[1][((p[0]+4)*(n+8)+p[1]+4)*(n+8)+p[2]+4])
	}), rounding[float32]())
}

// BenchmarkWaveOnCPU compares on one core with -cpu 1. With more, only the compiled step uses them.
func BenchmarkWaveOnCPU(b *testing.B) {
	for _, n := range []int{64, 256} {
		for _, way := range []string{"by-hand", "compiled"} {
			b.Run(fmt.Sprintf("%d/%s", n, way), func(b *testing.B) {
				a, step, _ := waveData(b, n)
				b.ResetTimer()
				for range b.N { // b.Loop would run once, before -cpu takes effect
					if way == "compiled" {
						must.OK(b, step.Run())
						continue
					}
					byHand(a[1], a[0], a[2], n)
					a[0], a[1] = a[1], a[0]
				}
				b.ReportMetric(float64(n*n*n)*float64(b.N)/b.Elapsed().Seconds()/1e6, "Mpoints/s")
			})
		}
	}
}
