package geom

import "testing"

func TestRanksPreferSlowAxes(t *testing.T) {
	for _, c := range []struct {
		shape Vec
		n     int
		want  Vec
	}{
		{Vec{512, 512, 512}, 2, Vec{2, 1, 1}},
		{Vec{512, 512, 512}, 8, Vec{4, 2, 1}},
		{Vec{1681, 1, 481}, 4, Vec{4, 1, 1}},
		{Vec{8, 1, 4000}, 4, Vec{1, 1, 4}},
		{Vec{2, 1, 3}, 6, Vec{2, 1, 3}},
	} {
		if got, ok := ChooseRanks(c.shape, c.n); !ok || got != c.want {
			t.Errorf("%d ranks on %v: %v, want %v", c.n, c.shape, got, c.want)
		}
	}
}

// Kernels read whole vectors around every point and ghost, unchecked.
func TestVectorsAreAlignedAndInsideTheArray(t *testing.T) {
	for _, elemSize := range []int{4, 8} {
		lanes := VectorBytes / elemSize
		for n := 1; n < 140; n++ {
			for ghost := range 10 {
				l := NewLayout(Vec{2, 3, n}, Vec{1, 2, ghost}, elemSize)
				first := l.Index(Vec{-1, -2, -RoundUp(ghost, lanes)})
				end := l.Index(Vec{2, 4, RoundUp(n, lanes) + RoundUp(ghost, lanes)})
				if first < 0 || end > l.Len || l.Origin%lanes != 0 || l.Stride[1]%lanes != 0 || l.Stride[1] < n+2*ghost {
					t.Fatalf("rows of %d with %d ghosts of %d bytes: %+v", n, ghost, elemSize, l)
				}
			}
		}
	}
}

func TestWaveOn512CubedTakesUnderThreeAndAHalfFields(t *testing.T) {
	size := Vec{512, 512, 512}
	points := 2*NewLayout(size, Vec{4, 4, 4}, 4).Len + NewLayout(size, Vec{}, 4).Len
	if fields := float64(points) / float64(size.Count()); fields > 3.5 {
		t.Errorf("it takes %.2f", fields)
	}
}

func TestOneMessageANeighbourAndNoneToItself(t *testing.T) {
	p := Patch{Partition: Partition{Shape: Vec{8, 8, 8}, Ranks: Vec{2, 1, 1}, Periodic: [3]bool{true, true, true}}}
	plan := p.Plan(0, Reach{Depth: Vec{1, 1, 1}, Corners: true})
	if len(plan.Sends) != 1 || len(plan.Receives) != 1 || len(plan.Receives[0].Pieces) != 18 || len(plan.Local) != 8 {
		t.Errorf("the plan is %+v", plan)
	}
	if want := (Box{Vec{1, 0, 0}, Vec{3, 8, 8}}); plan.Interior != want {
		t.Errorf("the interior is %v, want %v", plan.Interior, want)
	}
}
