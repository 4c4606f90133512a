package cublas

import (
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testenv"
	"github.com/halogo/halogo/internal/track"
)

func TestKernelsCompileWithRealNVRTC(t *testing.T) {
	for _, toolkit := range testenv.Sample(testenv.Toolkits(t), 2) {
		t.Run(filepath.Base(toolkit), func(t *testing.T) {
			testenv.UseNVRTC(t, toolkit)
			p, _ := new(kernels).program()
			binary := must.Get(nvrtc.Compile(p, "sm_90"))
			for _, name := range p.Kernels {
				if binary.Symbols[name] == "" {
					t.Errorf("there is no kernel %s", name)
				}
			}
		})
	}
}

func TestOverlapIsExact(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	memory := track.New(nil, track.DeviceMemory, 1<<20, 1<<20)
	draw := func(count, step int64) (o operand, elements map[int64]bool, repeats bool) {
		start, cols := rng.Int64N(40), 1+rng.Int64N(3)
		o = operand{shape: shape{1 + rng.Int64N(6), cols, cols + rng.Int64N(12), count, step}, span: track.Span{Allocation: memory, Offset: int(8 * start)}, size: 8}
		elements = map[int64]bool{}
		for p := range count * o.rows * cols {
			elements[start+p/cols/o.rows*step+p/cols%o.rows*o.stride+p%cols] = true
		}
		return o, elements, int64(len(elements)) < count*o.rows*cols
	}
	for range 50_000 {
		count, step := 1+rng.Int64N(4), rng.Int64N(30)
		a, inA, repeats := draw(count, step)
		if rng.IntN(2) == 0 {
			count, step = 1+rng.Int64N(4), rng.Int64N(30)
		}
		b, inB, _ := draw(count, step)
		shared := false
		for e := range inA {
			shared = shared || inB[e]
		}
		if a.overlaps(b) != shared || a.overlapsItself() != repeats {
			t.Fatalf("%+v and %+v: want an overlap: %v, and of the first with itself: %v", a, b, shared, repeats)
		}
	}
}
