package cuda_test

import (
	"math"
	"slices"
	"testing"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/cudatest"
	"github.com/halogo/halogo/internal/must"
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
		x.Close(), p.Close(), p.Read(nil), part.Download(r.s, make([]float64, 2)), cuda.Copy(r.s, r.buffer(), x),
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
