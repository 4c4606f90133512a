package element

import (
	"fmt"
	"slices"

	"github.com/halogo/halogo/mpi"
)

// match checks that each send of a plan has its receive, so that a mistake is an error and not a
// wait without end. It is collective.
func match(c *mpi.Comm, messages []*message) error {
	sends, receives := make([][]envelope, c.Size()), make([][]envelope, c.Size())
	for _, m := range messages {
		if m.sends {
			sends[m.peer] = append(sends[m.peer], m.envelope)
		} else {
			receives[m.peer] = append(receives[m.peer], m.envelope)
		}
	}
	sent, coming := make([]int, c.Size()), make([]int, c.Size())
	for rank, list := range sends {
		sent[rank] = len(list)
	}
	if err := mpi.Alltoall(c, coming, sent); err != nil {
		return err
	}
	all := make([]envelope, total(coming))
	if err := mpi.Alltoallv(c, all, coming, slices.Concat(sends...), sent); err != nil {
		return err
	}
	for rank, expected := range receives {
		for _, e := range all[:coming[rank]] {
			i := slices.IndexFunc(expected, func(r envelope) bool { return r.Tag == e.Tag })
			if i < 0 {
				return fmt.Errorf("rank %d sends under the tag %d, and rank %d does not receive it",
					rank, e.Tag, c.Rank())
			} else if r := expected[i]; r != e {
				return fmt.Errorf("mismatched shapes: under the tag %d, rank %d sends %s, and rank %d receives %s",
					e.Tag, rank, describe(e.Rows, e.Variables, e.Elements), c.Rank(), describe(r.Rows, r.Variables, r.Elements))
			}
			expected = slices.Delete(expected, i, i+1)
		}
		if all = all[coming[rank]:]; len(expected) > 0 {
			return fmt.Errorf("rank %d receives under the tag %d, and rank %d does not send it",
				c.Rank(), expected[0].Tag, rank)
		}
	}
	return nil
}

func total(counts []int) (sum int) {
	for _, n := range counts {
		sum += n
	}
	return sum
}

// event is an action that concerns other ranks.
type event struct {
	Kind  actionKind
	Sends int // 1 or 0
	Route route
}

// route names one end of a message, or with the ordinal alone a sum.
type route struct{ From, To, Tag, Ordinal int }

func eventsOf(rank int, steps []step, actions []action) (events []event) {
	ofStep, seen := make([]event, len(steps)), map[event]int{}
	for i, s := range steps {
		var e event
		switch m := s.message; {
		case m != nil && m.sends:
			e = event{starts, 1, route{From: rank, To: m.peer, Tag: m.Tag}}
		case m != nil:
			e = event{starts, 0, route{From: m.peer, To: rank, Tag: m.Tag}}
		case s.sums != "":
			e.Kind = sums
		}
		ofStep[i] = e
		ofStep[i].Route.Ordinal = seen[e]
		seen[e]++
	}
	for _, a := range actions {
		if e := ofStep[a.steps[0]]; a.kind != queues {
			events = append(events, event{a.kind, e.Sends, e.Route})
		}
	}
	return events
}

// rehearse has rank 0 go through all ranks' events, and report a wait without end. A send counts as ended
// only once its receive is posted, as a large one does. It is collective.
func rehearse(c *mpi.Comm, own []event) error {
	counts := make([]int, c.Size())
	if err := mpi.Gather(c, counts, []int{len(own)}, 0); err != nil {
		return err
	}
	all := make([]event, total(counts))
	if err := mpi.Gatherv(c, all, counts, own, 0); err != nil {
		return err
	}
	left, started, reached := make([][]event, c.Size()), map[event]bool{}, map[route]map[int]bool{}
	for rank, n := range counts {
		left[rank], all = all[:n], all[n:]
	}
	moved := true
	passes := func(rank int, e event) bool {
		switch e.Kind {
		case starts:
			started[e] = true
		case waits:
			return started[event{starts, 1 - e.Sends, e.Route}]
		default:
			if reached[e.Route] == nil {
				reached[e.Route] = map[int]bool{}
			}
			moved = moved || !reached[e.Route][rank]
			reached[e.Route][rank] = true
			return len(reached[e.Route]) == c.Size()
		}
		return true
	}
	for moved {
		moved = false
		for rank := range left {
			for len(left[rank]) > 0 && passes(rank, left[rank][0]) {
				left[rank], moved = left[rank][1:], true
			}
		}
	}
	for rank, events := range left {
		if len(events) > 0 && events[0].Kind == waits {
			r := events[0].Route
			return fmt.Errorf("deadlock: rank %d would wait without end for the message from rank %d to rank %d under the tag %d; "+
				"list each send before the parts that wait for a receive, and receive into another matrix than the one sent", rank, r.From, r.To, r.Tag)
		}
	}
	return nil
}
