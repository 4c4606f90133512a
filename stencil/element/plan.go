package element

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/halogo/halogo/cuda/nccl"
	"github.com/halogo/halogo/internal/relay"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// Plan is kernels and messages that are scheduled once and run many times.
type Plan struct {
	life     *resource
	steps    []step
	requests []*mpi.Request // by step
	serial   int
	actions  []func() error
	failed   bool
}

// NewPlan returns that for doing the parts one after another. It has the same results, but only keeps the order
// of parts that touch one matrix or scalar, where one of them writes it. Slices and views count as their whole
// matrices, but the send of one waits for an earlier receive into one only if they share a point.
//
// A run posts the receives first. It queues the work for each send, then all else that needs no
// message, and starts each send once its own pack is done. On a GPU the kernels replay as graphs.
// Making a plan and running it are collective.
//
// Kernels and generated products that follow each other on the same elements may be joined into one launch, which
// changes no bit of a result. For large matrices NewPlan times the ways to do that, once for a device, and remembers the
// fastest on disk. What such parts hand on through a matrix from [Backend.NewScratch] then never reaches memory.
//
// It is an error if the ranks' messages do not match or would deadlock, or if their sums differ or
// come in another order.
func (b *Backend[T]) NewPlan(parts ...Part) (*Plan, error) {
	if err := b.usable(); err != nil {
		return nil, wrap("Backend.NewPlan", err)
	}
	l, comm := &listing{home: b.home}, b.home.Comm
	agree := func(err error) error { return mesh.Agree(comm, err) }
	err := Unordered(parts...).list(l, nil)
	var messages []*message
	var collective []string
	for _, s := range l.steps {
		if err == nil {
			err = allUsable(s.needs)
		}
		if s.message != nil {
			messages = append(messages, s.message)
		} else if s.sums != "" {
			collective = append(collective, s.sums)
		}
	}
	if err == nil {
		err = checkScratch(l.steps)
	}
	if err == nil {
		l.steps, err = b.fuse(l.steps)
	}
	if err = agree(err); err == nil {
		err = mesh.SameEverywhere(comm, "plans", fmt.Sprintf("one with the sums %q", collective))
	}
	if err == nil {
		err = agree(match(comm, messages))
	}
	actions := arrangeRun(l.steps)
	events := eventsOf(comm.Rank(), l.steps, actions)
	var timings []timing
	var rounds int
	if err == nil {
		timings, rounds, err = rehearse(comm, events)
		err = agree(err)
	}
	if err != nil {
		return nil, wrap("Backend.NewPlan", err)
	}
	p := &Plan{life: newResource(b.home, "plan"), steps: l.steps, requests: make([]*mpi.Request, len(l.steps))}
	if b.home.Link != nil {
		err = p.buildRounds(actions, events, timings, rounds)
	} else {
		err = p.build(actions)
	}
	if err := p.life.made(agree(err)); err != nil {
		return nil, wrap("Backend.NewPlan", err)
	}
	p.serial = b.home.Serial()
	return p, nil
}

func (p *Plan) build(actions []action) error {
	for _, a := range actions {
		do, err := p.action(a)
		if err != nil {
			return err
		} else if do != nil {
			p.actions = append(p.actions, do)
		}
	}
	return nil
}

// buildRounds is build for NCCL, which takes the messages of a round as one group, where the host would first wait for one.
func (p *Plan) buildRounds(actions []action, events []event, timings []timing, rounds int) error {
	groups, next := p.groups(actions, events, timings, rounds), 0
	sendUntil := func(round int) {
		home := p.life.home
		for ; next < round; next++ {
			group := groups[next]
			p.actions = append(p.actions, func() error { return home.Link.Exchange(home.Device.Stream(), relay.Collective, group) })
		}
	}
	for i, a := range actions {
		if a.kind != queues {
			sendUntil(timings[0].After)
			timings = timings[1:]
		}
		if a.kind == queues || a.kind == sums {
			if err := p.build(actions[i : i+1]); err != nil {
				return err
			}
		}
	}
	sendUntil(rounds)
	return nil
}

// groups lists each round's messages in an order that both their ends share, since NCCL has no tags.
func (p *Plan) groups(actions []action, events []event, timings []timing, rounds int) [][]nccl.Message {
	actions = slices.DeleteFunc(slices.Clone(actions), func(a action) bool { return a.kind == queues })
	var order []int
	for i, a := range actions {
		if a.kind == starts && p.steps[a.steps[0]].message.open != nil {
			order = append(order, i)
		}
	}
	slices.SortFunc(order, func(i, j int) int {
		a, b := events[i].Route, events[j].Route
		return cmp.Or(a.Tag-b.Tag, a.Ordinal-b.Ordinal)
	})
	groups := make([][]nccl.Message, rounds)
	for _, i := range order {
		round := timings[i].Round
		groups[round] = append(groups[round], p.steps[actions[i].steps[0]].message.direct)
	}
	return groups
}

func (p *Plan) action(a action) (do func() error, err error) {
	i, home := a.steps[0], p.life.home
	switch s := p.steps[i]; {
	case a.kind == sums:
		return func() error { return s.queue(home.Device.Stream()) }, nil
	case a.kind == queues:
		return p.graph(a.steps)
	case s.message.open == nil:
		return nil, nil
	case a.kind == starts:
		p.requests[i], err = s.message.open(home.Comm)
		return p.requests[i].Start, err
	}
	return func() error { _, err := p.requests[i].Wait(); return err }, nil
}

// graph returns what queues some kernels. A capture finds the dependencies through memory by
// itself, and so keeps to those of the steps.
func (p *Plan) graph(steps []int) (func() error, error) {
	d := p.life.home.Device
	tasks := make([]device.Task, len(steps))
	for n, i := range steps {
		tasks[n].Work = p.steps[i].queue
		for _, before := range p.steps[i].after {
			if at := slices.Index(steps, before); at >= 0 {
				tasks[n].After = append(tasks[n].After, at)
			}
		}
	}
	graph, err := d.Capture(tasks...)
	if err != nil {
		return nil, err
	}
	p.life.own(graph.Close)
	return func() error { return graph.Launch(d.Stream()) }, nil
}

// Fused returns, for each launch that joins several kernels and products, how many it does.
func (p *Plan) Fused() (counts []int) {
	for i := 0; p != nil && i < len(p.steps); i++ {
		if p.steps[i].joins > 0 {
			counts = append(counts, p.steps[i].joins)
		}
	}
	return counts
}

func (p *Plan) usable() error {
	if p == nil || p.life == nil {
		return errors.New("the plan is nil")
	}
	return p.life.usable()
}

// Run does the plan once. It returns when all kernels are queued and all messages have arrived, or under NCCL are
// queued too. Whatever reads the results waits by itself. [Backend.Sync] waits for the kernels.
func (p *Plan) Run() error {
	err := p.usable()
	if err == nil && p.failed {
		err = errors.New("an earlier run has failed halfway")
	}
	for i := 0; err == nil && i < len(p.steps); i++ {
		err = p.steps[i].ready()
	}
	if err == nil {
		mesh.Note[float64](p.life.home, "element.Plan.Run", p.serial, 1)
	}
	for i := 0; err == nil && i < len(p.actions); i++ {
		err = p.actions[i]()
		p.failed = err != nil
	}
	return wrap("Plan.Run", err)
}

// Close frees the plan. Its parts stay.
func (p *Plan) Close() error {
	if err := p.usable(); err != nil {
		return wrap("Plan.Close", err)
	}
	return wrap("Plan.Close", p.life.Close())
}
