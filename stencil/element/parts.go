package element

import (
	"errors"
	"slices"

	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// Part is a *[Kernel], a *[Product], a *[Message], or a group of parts.
type Part interface {
	// list appends the part's tasks, each of which also waits for the given steps.
	list(l *listing, after []int) error
}

// step is one use of a task in a plan.
type step struct {
	*task
	after []int // earlier steps that it waits for
	gates []int // those of them that must end before a receive may even be posted
}

// listing is a plan's steps in the order in which they were given.
type listing struct {
	home  *mesh.Home
	steps []step
}

func (l *listing) add(t *task, after []int) {
	if t.renew != nil { // a kernel may be in a plan twice, and a function may give it another number each time
		own := *t
		t = &own
		t.renew(t)
	}
	s := step{task: t, after: slices.Clone(after)}
	for i, earlier := range l.steps {
		m, e := t.message, earlier.message
		inLine := m != nil && e != nil && m.sends == e.sends && m.peer == e.peer && m.Tag == e.Tag
		if t.conflicts(earlier.task) || inLine || t.sums != "" && earlier.sums != "" {
			s.after, s.gates = append(s.after, i), append(s.gates, i)
		}
	}
	l.steps = append(l.steps, s)
}

func (k *Kernel) list(l *listing, after []int) error {
	if err := k.usable(); err != nil {
		return err
	} else if k.life.home != l.home {
		return errors.New("a part belongs to another back end")
	}
	for _, t := range k.tasks {
		l.add(t, after)
	}
	return nil
}

func (p *Product) list(l *listing, after []int) error {
	return p.inner().list(l, after)
}

func (m *Message) list(l *listing, after []int) error {
	if m == nil {
		return errors.New("the message is nil")
	}
	return m.kernel.list(l, slices.DeleteFunc(slices.Clone(after), func(i int) bool { return l.steps[i].travels }))
}

type group struct {
	parts   []Part
	ordered bool
}

// Unordered returns the group whose parts may overlap. Those that touch one matrix, where one of
// them writes it, still keep their order.
func Unordered(parts ...Part) Part { return group{slices.Clone(parts), false} }

// Ordered returns the group in which each part waits for those before it. No result needs that: it
// is for steering the schedule.
// A send counts as done once it has started, a receive is still posted early, and messages do not wait for each other.
func Ordered(parts ...Part) Part { return group{slices.Clone(parts), true} }

func (g group) list(l *listing, after []int) error {
	for _, part := range g.parts {
		first := len(l.steps)
		if part == nil {
			return errors.New("a part is nil")
		} else if err := part.list(l, after); err != nil {
			return err
		}
		for i := first; g.ordered && i < len(l.steps); i++ {
			after = append(slices.Clip(after), i)
		}
	}
	return nil
}
