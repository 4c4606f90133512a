package offheap

import (
	"math"
	"slices"
	"testing"
	"unsafe"
)

func TestAllocationsAreZeroedAlignedAndKnown(t *testing.T) {
	for _, n := range []int{1, 100, ownPages/8 - 1, ownPages / 8, 2*hugePage/8 + 1} {
		for range 3 { // a later round may get the memory of an earlier one
			s, err := Alloc[float64](n)
			if err != nil {
				t.Fatal(err)
			}
			first, last := unsafe.Pointer(&s[0]), unsafe.Pointer(&s[n-1])
			if len(s) != n || uintptr(first)%128 != 0 || slices.Max(s) != 0 {
				t.Errorf("%d values: got %d at %p, the largest being %g", n, len(s), first, slices.Max(s))
			}
			if !Contains(first, 8*n) || !Contains(last, 8) || Contains(last, 9) {
				t.Errorf("%d values: Contains has the wrong bounds", n)
			}
			for i := range s {
				s[i] = 1
			}
			Free(s[:0])
			if Contains(first, 1) {
				t.Errorf("%d values: still known after Free", n)
			}
		}
	}
	if Contains(unsafe.Pointer(new([64]byte)), 1) {
		t.Error("Go's memory counts as an allocation")
	}
}

func TestRefusals(t *testing.T) {
	for _, n := range []int{-1, math.MaxInt, 1 << 58} {
		if _, err := Alloc[float64](n); err == nil {
			t.Errorf("%d values were allocated", n)
		}
	}
	if _, err := Alloc[*int](1); err == nil {
		t.Error("pointers were allocated where the collector cannot see them")
	}
	Free([]int(nil))
	defer func() {
		if recover() == nil {
			t.Error("Go's memory was freed")
		}
	}()
	Free(make([]int, 1))
}
