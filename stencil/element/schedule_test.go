package element

import (
	"fmt"
	"strings"
	"testing"
)

func TestScheduleOverlapsMessagesWithIndependentWork(t *testing.T) {
	var l listing
	var names []string
	add := func(name, reads, writes string, m *message) {
		step := &task{message: m}
		for _, r := range reads {
			step.reads = append(step.reads, r)
		}
		for _, w := range writes {
			step.writes = append(step.writes, w)
		}
		l.add(step, nil)
		names = append(names, name)
	}
	// As a user would write it: each exchange whole, and the volume's work last.
	add("faces", "u", "f", nil)
	add("pack1", "f", "a", nil)
	add("send1", "a", "", &message{sends: true, peer: 1})
	add("receive1", "", "A", &message{peer: 1})
	add("pack2", "f", "b", nil)
	add("send2", "b", "", &message{sends: true, peer: 2})
	add("receive2", "", "B", &message{peer: 2})
	add("inner", "", "f", nil)
	add("outer1", "A", "f", nil)
	add("outer2", "B", "f", nil)
	add("volume", "u", "r", nil)
	add("correct", "f", "r", nil)
	var got []string
	for _, a := range arrangeRun(l.steps) {
		var steps []string
		for _, i := range a.steps {
			steps = append(steps, names[i])
		}
		got = append(got, fmt.Sprint([]string{queues: "queue", starts: "start", waits: "wait"}[a.kind], steps))
	}
	const want = "start[receive1] start[receive2] queue[faces pack1] queue[pack2] queue[inner volume] start[send1] start[send2] " +
		"wait[receive1] queue[outer1] wait[receive2] queue[outer2 correct] wait[send1] wait[send2]"
	if strings.Join(got, " ") != want {
		t.Errorf("the schedule is\n%s, want\n%s", strings.Join(got, " "), want)
	}
}
