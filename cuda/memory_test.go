package cuda_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/cudatest"
	"github.com/halogo/halogo/internal/testing/must"
)

type particle struct {
	Position [3]float32
	Kind     uint8
}

func roundTrip[T comparable](t *testing.T, values ...T) {
	t.Helper()
	s := cudatest.Stream(t)
	before := s.Device().Counters()
	a, b := closing(t, must.Get(cuda.Alloc[T](s, len(values)))), closing(t, must.Get(cuda.Alloc[T](s, len(values))))
	p := closing(t, must.Get(cuda.AllocPinned[T](s.Device(), len(values))))
	if got := download(s, a); !slices.Equal(got, make([]T, len(values))) || s.Device().Counters().Uploads != before.Uploads {
		t.Errorf("a new buffer holds %v, or was uploaded", got)
	}
	if half := must.Get(p.Slice(0, p.Len()/2)); half.Len() != len(values)/2 {
		t.Errorf("half of %d pinned values are %d", len(values), half.Len())
	}
	must.OK(t, a.Upload(s, values), cuda.Copy(s, p, a), cuda.Copy(s, b, p))
	if got := download(s, b); !slices.Equal(got, values) {
		t.Errorf("%v came back as %v", values, got)
	}
}

func TestElementTypes(t *testing.T) {
	roundTrip[float32](t, 1, -2.5)
	roundTrip(t, 1+2i, 3i)
	roundTrip[int8](t, 1, 2, -3)
	roundTrip(t, particle{[3]float32{1, 2, 3}, 4}, particle{})
	roundTrip[float64](t)

	s := cudatest.Stream(t)
	must.Say(t, must.Err(cuda.Alloc[struct{ next [1]*int }](s, 1)), "pointers")
	must.Say(t, must.Err(cuda.AllocPinned[string](s.Device(), 1)), "pointers")
}

func TestOutOfMemorySaysWhatWasAskedAndWhatIsFree(t *testing.T) {
	r := newRig(t)
	_, err := cuda.Alloc[byte](r.s, 1<<50)
	must.Be(t, err, cuda.ErrOutOfMemory)
	must.Say(t, err, "1125899906842624 bytes", "are free")
	must.Be(t, must.Err(cuda.Alloc[float64](r.s, math.MaxInt)), cuda.ErrOutOfMemory)
	r.holds(r.buffer(), 0)
}

func TestPoolGivesBackWhatItTook(t *testing.T) {
	s := cudatest.Stream(t)
	const bytes = 256 << 20
	before, held := must.Get(s.Device().FreeBytes()), s.Device().Counters().Bytes
	must.OK(t, must.Get(cuda.Alloc[byte](s, bytes, cuda.Pooled, cuda.Uninitialized)).Close(), s.Sync())
	if _, err := cuda.Alloc[byte](s, 1<<50, cuda.Pooled); !errors.Is(err, cuda.ErrOutOfMemory) || s.Device().Counters().Bytes != held {
		t.Errorf("an impossible allocation gave %v, and %d bytes stay counted", err, s.Device().Counters().Bytes-held)
	}
	// Other processes may share a real GPU, and change its free memory.
	if after := must.Get(s.Device().FreeBytes()); s.Device().Properties().Simulated && after != before {
		t.Errorf("%d bytes were free, and now %d", before, after)
	}
}

func TestStridedCopies(t *testing.T) {
	s := cudatest.Stream(t)
	random := rand.New(rand.NewPCG(1, 2))
	for trial := range 60 {
		axes := 1 + trial%3
		var windows [2]cuda.Window[int16]
		size, lengths := make([]int, axes), [2]int{1, 1}
		for axis := range size {
			size[axis] = random.IntN(6)
			for w := range windows {
				at := random.IntN(3)
				windows[w].At, windows[w].Shape = append(windows[w].At, at), append(windows[w].Shape, at+size[axis]+1+random.IntN(2))
				lengths[w] *= windows[w].Shape[axis]
			}
		}
		src, want := make([]int16, lengths[1]), make([]int16, lengths[0])
		for i := range src {
			src[i] = int16(i + 1)
		}
		var walk func(axis, to, from int)
		walk = func(axis, to, from int) {
			if axis == axes {
				want[to] = src[from]
				return
			}
			for i := range size[axis] {
				walk(axis+1, to*windows[0].Shape[axis]+windows[0].At[axis]+i, from*windows[1].Shape[axis]+windows[1].At[axis]+i)
			}
		}
		walk(0, 0, 0)

		dst, host := must.Get(cuda.Alloc[int16](s, lengths[0])), must.Get(cuda.AllocPinned[int16](s.Device(), lengths[1]))
		device := must.Get(cuda.Alloc[int16](s, lengths[1]))
		must.OK(t, host.Write(func(v []int16) { copy(v, src) }), cuda.Copy(s, device, host))
		windows[0].Memory, windows[1].Memory = dst, []cuda.Memory[int16]{host, device}[trial%2]
		must.OK(t, cuda.CopyBox(s, windows[0], windows[1], size...))
		if got := download(s, dst); !slices.Equal(got, want) {
			t.Errorf("%v from %v to %v gave %v, want %v", size, windows[1], windows[0], got, want)
		}
		must.OK(t, dst.Close(), host.Close(), device.Close())
	}

	x := closing(t, must.Get(cuda.Alloc[int16](s, 6)))
	at := func(index ...int) cuda.Window[int16] {
		return cuda.Window[int16]{Memory: x, Shape: []int{2, 3}, At: index}
	}
	must.OK(t, x.Upload(s, []int16{1, 2, 3, 4, 5, 6}), cuda.CopyBox(s, at(0, 2), at(), 2, 1))
	if got := download(s, x); !slices.Equal(got, []int16{1, 2, 1, 4, 5, 4}) {
		t.Errorf("a column copied within its array gave %v", got)
	}
	must.Say(t, cuda.CopyBox(s, at(0, 1), at(), 2, 2), "overlap")
	must.Say(t, cuda.CopyBox(s, at(0, 2), at(), 2, 2), "not within")
	must.Say(t, cuda.CopyBox(s, at(), at(), 2), "axes")
	must.Say(t, cuda.CopyBox(s, at(), cuda.Window[int16]{Memory: x, Shape: []int{1 << 40, 1 << 40}}, 1, 1), "do not hold")
}

func TestMisuseOfMemoryIsAnError(t *testing.T) {
	r := newRig(t)
	x, p := r.buffer(), r.pinned()
	part := must.Get(x.Slice(1, 3))
	must.Say(t, must.Err(cuda.Alloc[int](r.s, -1)), "negative")
	must.Say(t, must.Err(cuda.Alloc[int](nil, 1)), "nil")
	must.Say(t, must.Err(x.Slice(2, n+1)), "out of range")
	must.Say(t, cuda.Copy(r.s, part, p), "2 and 1000")
	must.Say(t, cuda.Copy(r.s, part, must.Get(x.Slice(2, 4))), "overlap")
	must.Say(t, cuda.Copy(r.s, x, (*cuda.Buffer[float64])(nil)), "nil")
	must.Say(t, x.Upload(r.s, nil), "lengths differ")
	must.Say(t, part.Close(), "parent")

	must.OK(t, x.Close(), p.Close())
	for _, err := range []error{
		x.Close(), p.Close(), p.Read(func([]float64) {}), part.Download(r.s, make([]float64, 2)), cuda.Copy(r.s, r.buffer(), x),
		common.fill.Launch(r.s, cuda.Over(n), cuda.Out(x), n, 1, 0),
	} {
		must.Be(t, err, cuda.ErrClosed)
	}
	y := r.buffer()
	must.OK(t, r.s.Close())
	for _, err := range []error{r.s.Close(), r.s.Sync(), y.Upload(r.s, make([]float64, n)), must.Err(r.s.Record()), must.Err(cuda.Alloc[int](r.s, 1))} {
		must.Be(t, err, cuda.ErrClosed)
	}
}
