package element

import "slices"

// action is one thing that the host does in a run of a plan.
type action struct {
	kind  actionKind
	steps []int // one, unless it queues
}

type actionKind int

const (
	queues actionKind = iota // kernels, as one graph
	starts                   // a message
	waits                    // for one
	sums                     // over the ranks
)

// scheduler orders a plan's steps once, so that the host blocks only when nothing else is left to queue or to start.
// It blocks for the earliest step that is left, with all before that under way. So a plan that
// would not deadlock step by step does not.
type scheduler struct {
	steps        []step
	issued, done []bool // a kernel is done, for what follows it, once it is queued
	actions      []action
}

func arrangeRun(steps []step) []action {
	s := &scheduler{steps: steps, issued: make([]bool, len(steps)), done: make([]bool, len(steps))}
	for {
		for s.advance() {
		}
		next := slices.Index(s.issued, false)
		if next < 0 {
			break
		}
		for _, before := range s.needs(next) {
			if !s.met(next, before) {
				s.wait(before)
			}
		}
		if s.steps[next].sums != "" {
			s.issue(sums, next)
		}
	}
	for i := range steps {
		s.wait(i)
	}
	return s.actions
}

func (s *scheduler) receives(i int) bool {
	return s.steps[i].message != nil && !s.steps[i].message.sends
}

func (s *scheduler) sends(i int) bool { return s.steps[i].message != nil && s.steps[i].message.sends }

func (s *scheduler) kernel(i int) bool { return s.steps[i].message == nil && s.steps[i].sums == "" }

// needs returns the steps before which one cannot be issued.
func (s *scheduler) needs(i int) []int {
	if s.receives(i) {
		return s.steps[i].gates
	}
	return s.steps[i].after
}

// startSuffices reports whether step i may follow an earlier message that has only started.
// It may not if that has the step's memory, or is a receive and the step is none.
func (s *scheduler) startSuffices(i, before int) bool {
	return !s.steps[i].conflicts(s.steps[before].task) && (s.sends(before) || s.receives(i))
}

// met reports whether an earlier step holds step i up no longer.
func (s *scheduler) met(i, before int) bool {
	return s.done[before] || s.issued[before] && s.startSuffices(i, before)
}

func (s *scheduler) issue(kind actionKind, steps ...int) {
	for _, i := range steps {
		s.issued[i], s.done[i] = true, kind != starts
	}
	if len(steps) > 0 {
		s.actions = append(s.actions, action{kind, steps})
	}
}

func (s *scheduler) wait(i int) {
	if !s.done[i] {
		s.done[i], s.actions = true, append(s.actions, action{waits, []int{i}})
	}
}

// advance issues all that can be without a wait for a message, and reports whether there was any.
func (s *scheduler) advance() bool {
	first := len(s.actions)
	// Posting a receive waits for the last kernel on its memory, and starting a send for its pack. So both come after
	// the kernels, but for the receives that nothing in the plan precedes.
	for i := range s.steps {
		if s.receives(i) && !s.issued[i] && !slices.ContainsFunc(s.needs(i), func(before int) bool { return !s.receives(before) || !s.met(i, before) }) {
			s.issue(starts, i)
		}
	}
	free := make([]bool, len(s.steps))
	for i := range s.steps {
		free[i] = !s.issued[i] && s.steps[i].sums == "" && !slices.ContainsFunc(s.needs(i), func(before int) bool {
			follows := s.kernel(before) || !s.kernel(i) && s.startSuffices(i, before) // in the order of issue below
			return !s.met(i, before) && (!free[before] || !follows)
		})
	}
	kernels := func(wanted []bool) (list []int) {
		for i, w := range wanted {
			if w && free[i] && s.kernel(i) && !s.issued[i] {
				list = append(list, i)
			}
		}
		return list
	}
	// A graph ends with each pack, as the host can wait only for a whole one.
	for i := range s.steps {
		if free[i] && s.sends(i) {
			s.issue(queues, kernels(s.ancestors(i))...)
		}
	}
	s.issue(queues, kernels(free)...)
	for i := range s.steps {
		if free[i] && !s.kernel(i) {
			s.issue(starts, i)
		}
	}
	return len(s.actions) > first
}

func (s *scheduler) ancestors(of int) []bool {
	marked := make([]bool, of+1)
	marked[of] = true
	for i := of; i >= 0; i-- {
		for _, before := range s.needs(i) {
			marked[before] = marked[before] || marked[i]
		}
	}
	return marked
}
