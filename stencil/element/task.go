package element

import (
	"errors"
	"slices"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil"
)

// task is the least part of a plan: one launch, one sum over the ranks, or one message.
type task struct {
	reads, writes []any // storages and scalars
	needs         []*resource

	queue   func(*cuda.Stream) error // on the back end's stream, that of a capture, or nil for the CPU
	prepare func() error             // before each run, if set: it finds the scalars that have been closed
	sample  func()                   // after that, if set: it reads the numbers that change
	renew   func(*task)              // if set, it gives a copy of the task its own room for those
	sums    string                   // what it is, if it is collective; no graph can hold it then
	message *message                 // instead of queue

	touches []touch
	stage   any // a *stage, if a chain may take it
	joins   int // the tasks that it does, if it is a chain's

	travels bool           // it is a message, its pack or its unpack
	packs   any            // the operand, if it is a pack
	meets   func(any) bool // for an unpack: whether an operand has one of its points
}

func use[T stencil.Real](t *task, o Operand[T], written bool) {
	t.needs = append(t.needs, o.resources()...)
	for _, s := range o.memory() {
		if written {
			t.writes = append(t.writes, s)
		} else {
			t.reads = append(t.reads, s)
		}
	}
}

// conflicts reports whether a task must follow an earlier one.
func (t *task) conflicts(o *task) bool {
	if t.packs != nil && o.meets != nil { // so that a matrix may take in its neighbours' values before it gives out its own
		return o.meets(t.packs)
	}
	uses := func(t *task) func(any) bool {
		return func(x any) bool { return slices.Contains(t.reads, x) || slices.Contains(t.writes, x) }
	}
	return slices.ContainsFunc(t.writes, uses(o)) || slices.ContainsFunc(o.writes, uses(t))
}

// usable finds what has been closed since.
func (t *task) usable() error {
	if err := allUsable(t.needs); err != nil || t.prepare == nil {
		return err
	}
	return t.prepare()
}

// ready comes before a run changes anything.
func (t *task) ready() error {
	err := t.usable()
	if err == nil && t.sample != nil {
		t.sample()
	}
	return err
}

// Kernel is work that is made once and run many times, alone or in a [Plan].
type Kernel struct {
	life  *resource
	tasks []*task
}

func (k *Kernel) add(t *task) {
	t.needs = append(t.needs, k.life)
	k.tasks = append(k.tasks, t)
}

// done ends the making of a kernel.
func (k *Kernel) done(call string, err error) (*Kernel, error) {
	if err := k.life.made(err); err != nil {
		return nil, wrap(call, err)
	}
	return k, nil
}

func (k *Kernel) usable() error {
	if k == nil || k.life == nil {
		return errors.New("the kernel is nil")
	}
	return k.life.usable()
}

// Run does the work. On a GPU it may return before that is done; whatever reads the results waits by itself.
// A kernel with a sum or a norm is collective.
func (k *Kernel) Run() error {
	err := k.usable()
	if err == nil && slices.ContainsFunc(k.tasks, func(t *task) bool { return t.touches != nil }) {
		err = errors.New("a scratch matrix has values only within a plan: run this as a part of one")
	}
	for i := 0; err == nil && i < len(k.tasks); i++ {
		err = k.tasks[i].ready()
	}
	for i := 0; err == nil && i < len(k.tasks); i++ {
		err = k.tasks[i].queue(k.life.home.Device.Stream())
	}
	return wrap("Kernel.Run", err)
}

// Close frees the kernel's own memory.
func (k *Kernel) Close() error {
	if err := k.usable(); err != nil {
		return wrap("Kernel.Close", err)
	}
	return wrap("Kernel.Close", k.life.Close())
}
