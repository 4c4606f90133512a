package revolve

import "testing"

// fewest returns the least number of steps that are advanced through, by trying every place for each checkpoint.
func fewest(known map[[2]int]int, steps, slots int) int {
	if steps == 1 || slots == 1 {
		return steps * (steps - 1) / 2
	}
	key := [2]int{steps, slots}
	if known[key] == 0 {
		known[key] = steps * steps
		for middle := 1; middle < steps; middle++ {
			known[key] = min(known[key], middle+fewest(known, middle, slots)+fewest(known, steps-middle, slots-1))
		}
	}
	return known[key]
}

// follow plays a plan, and returns how many steps it advances through.
func follow(t *testing.T, p Plan) (advanced int) {
	t.Helper()
	state, reversed, saved := 0, p.Steps, make([]int, p.Slots)
	var taped Move
	for _, m := range p.Moves() {
		ok := m.From == state
		switch m.Kind {
		case Save:
			saved[m.Slot] = state
		case Restore:
			ok, state = saved[m.Slot] == m.From, m.From
		case Advance:
			advanced, state = advanced+m.To-m.From, m.To
		case Tape:
			ok, taped, state = ok && m.To-m.From <= p.Block, m, m.To
		case Reverse:
			ok, reversed = m.To == reversed && taped.From == m.From && taped.To == m.To, m.From
		}
		if !ok {
			t.Fatalf("%+v has the move %+v at step %d", p, m, state)
		}
	}
	if state != 0 || reversed != 0 {
		t.Fatalf("%+v ends at step %d, and has reversed down to %d", p, state, reversed)
	}
	return advanced
}

func TestPlansAdvanceAsLittleAsAnyCan(t *testing.T) {
	known := map[[2]int]int{}
	for steps := 1; steps <= 70; steps++ {
		for slots := 1; slots <= 7; slots++ {
			p, want := Plan{steps, 1, slots}, fewest(known, steps, slots)
			if got := follow(t, p); got != want || p.advanced() != float64(want) {
				t.Errorf("%+v advances by %d steps and expects %v, want %d", p, got, p.advanced(), want)
			}
			follow(t, Plan{steps, 4, slots})
		}
	}
}

func TestTheBestPlanSharesMemoryBetweenTapeAndCheckpoints(t *testing.T) {
	within := func(arrays int) Plan { return Best(500, func(slots int) int { return arrays - 2*slots }) }
	if p := within(502); p != (Plan{500, 500, 1}) {
		t.Errorf("with room for all, the plan is %+v", p)
	}
	if p := within(40); p.Block+2*p.Slots > 40 || follow(t, p) > 800 {
		t.Errorf("with room for 20 states, %+v advances by %d steps", p, follow(t, p))
	}
	if p := within(2); p.Slots != 0 {
		t.Errorf("without room for a tape, the plan is %+v", p)
	}
}
