package mpi

// A collective call is described once, by a constructor that checks this rank's arguments. The description then runs in
// any of three forms: run waits, start returns a request, and persist returns one that compares the ranks only once.

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
)

// collective is this rank's side of a collective call.
type collective struct {
	comm   *Comm // nil if it is not usable, for which the call's refusal is the reason
	call   call
	recipe *recipe

	to, from memory // all that the rank writes and reads; empty if there is nothing, or if only its links tell
	blocks   blocks // its bytes are those that each rank brings
	blocking bool   // the library's call may block
	copies   []packedCopy

	// These are a reduction's.
	fold   fold
	op     Op
	method method

	// These are a harvest's.
	sends   []link
	sources []int
}

// recipe holds the ways in which a kind of call can move its data.
type recipe struct {
	// unpack makes the result of the blocks that a meeting has carried. It is nil if a meeting never does.
	unpack func(x *collective, dst []byte, m *meeting)
	// block makes the library's blocking call. If it is nil, a call that waits does the work of plan.
	block func(x *collective, m *meeting) error
	// plan returns the work that moves the data without blocking. It is nil if there is none to move.
	plan func(x *collective) work
	// computes is set if device memory is staged whatever the transport.
	computes bool
}

// work moves the data of a collective call, in steps that wait for no other rank. It can be repeated after its end.
type work interface {
	// lend takes the buffers, and waits for the device. Unless the ranks have agreed, it leaves their values alone.
	lend(agreed bool) error
	// advance is called with the venue held, by any goroutine.
	advance(m *meeting) (done bool, err error)
	// abandon leaves MPI the memory of operations that will never end.
	abandon()
	// end gives the buffers back. It follows every lend, also one that failed.
	end(complete bool) error
}

// spareCollectives keeps the calls that wait from allocating their descriptions.
var spareCollectives = sync.Pool{New: func() any { return new(collective) }}

func (x *collective) recycle() {
	*x = collective{}
	spareCollectives.Put(x)
}

// describe starts a description, and reports whether the communicator is usable.
func describe(c *Comm, r *recipe) (x *collective, usable bool) {
	x = spareCollectives.Get().(*collective)
	x.recipe, x.call.root = r, NoRank
	if x.call.refusal = c.ordinary(); x.call.refusal == nil {
		x.comm = c
	}
	return x, x.comm != nil
}

// refuse ends a description with the fault of its arguments, which may be nil.
func (x *collective) refuse(err error) *collective {
	x.call.refusal = err
	return x
}

// operands returns the memory of a collective call's two buffers, which have one
// element type. One that matters on the root alone is not looked at elsewhere.
func operands[W, P Buffer](c *Comm, whole W, part P, root int, rooted bool) (w, p memory, err error) {
	if rooted {
		err = c.checkRank(root)
	}
	if err == nil {
		p, err = memoryOf(part)
	}
	if err != nil || rooted && c.rank != root {
		return w, p, err
	}
	if w, err = memoryOf(whole); err == nil && w.Elem != p.Elem {
		err = fmt.Errorf("elements of %v do not hold those of %v", w.Elem, p.Elem)
	}
	return w, p, err
}

var errOverlap = errors.New("source and destination overlap")

// admit notes the refusal that a loan of the buffers would meet, so that the other ranks hear of it in time.
func (x *collective) admit() {
	if s := x.comm.session; x.call.refusal == nil {
		x.call.refusal = cmp.Or(s.admit(x.to, writes), s.admit(x.from, reads), x.call.links.admit(s))
	}
}

// small reports whether a meeting has room for the data. Ranks whose calls match have the same answer.
func (x *collective) small() bool {
	return x.call.refusal == nil && x.recipe.unpack != nil && x.comm.carries(x.blocks.bytes)
}

// offer returns the block that a meeting is to carry.
func (x *collective) offer() ([]byte, error) {
	block := make([]byte, x.blocks.bytes)
	return block, x.comm.session.view(x.from, reads, func(values []byte) { copy(block, values) })
}

// prepare names the call, and adds to it whether this rank stages long buffers.
func (x *collective) prepare(name string, blocking bool) {
	x.call.name, x.blocking = name, blocking
	if x.comm != nil && !x.pipelines() {
		x.call.least = 1
	}
}

// run is the form that waits. It uses the description up.
func (x *collective) run(name string) error {
	defer x.recycle()
	x.prepare(name, x.recipe.block != nil)
	c := x.comm
	switch {
	case c == nil:
		return wrap(name, x.call.refusal)
	case x.recipe.block == nil && !x.small():
		return wrap(name, x.runWork())
	}
	x.call.refusal = cmp.Or(x.call.refusal, x.packViews())
	err := x.runAtOnce()
	return wrap(name, cmp.Or(err, x.unpackViews(err == nil)))
}

// runAtOnce leaves the data to the meeting, or to the library's blocking call.
func (x *collective) runAtOnce() error {
	c := x.comm
	x.admit()
	var block []byte
	if x.small() && (x.recipe.computes || !c.session.direct(x.to) && !c.session.direct(x.from)) {
		block, x.call.refusal = x.offer()
	}
	return c.meet(x.call, block, func(m *meeting) error {
		if m.head.carried {
			return c.session.view(x.to, writes, func(dst []byte) { x.unpack(dst, m) })
		}
		return m.together(func() error { return x.recipe.block(x, m) })
	})
}

func (x *collective) unpack(dst []byte, m *meeting) {
	if len(dst) > 0 {
		x.recipe.unpack(x, dst, m)
	}
}

func (x *collective) runWork() error {
	m := x.newMeeting()
	m.enter()
	defer m.leave()
	err := m.attend()
	if m.work != nil {
		err = errors.Join(err, m.work.end(err == nil))
	}
	return err
}

// newMeeting takes the buffers, and returns a meeting that does the work if the ranks agree.
func (x *collective) newMeeting() *meeting {
	m := &meeting{comm: x.comm, call: x.call}
	if x.call.refusal != nil || x.recipe.plan == nil {
		return m
	}
	var w work
	if x.small() {
		w = &delivery{collective: x, meeting: m}
	} else {
		w = x.recipe.plan(x)
	}
	w = x.withViews(w)
	if err := w.lend(false); err != nil {
		m.call.refusal = errors.Join(err, w.end(false))
		return m
	}
	m.work = w
	return m
}

// start is the form that returns at once.
func (x *collective) start(name string) (*Request, error) {
	x.prepare(name, false)
	if x.comm == nil {
		return nil, wrap(name, x.call.refusal)
	}
	return started(&Request{comm: x.comm, call: name, repeat: x.begin}, nil)
}

func (x *collective) begin(r *Request) error {
	m := x.newMeeting()
	m.then = unattended
	m.enter() // also after a refusal, of which the other ranks must hear
	x.comm.advanceMeetings(nil)
	if m.call.refusal == nil {
		r.meeting, r.number, r.work = m, m.entry.Number, m.work
	}
	return m.call.refusal
}

// delivery is the work of a call whose data its meeting has carried.
type delivery struct {
	*collective
	meeting *meeting
	loan    loan
}

func (d *delivery) lend(bool) (err error) {
	if d.meeting.block, err = d.offer(); err != nil {
		return err
	}
	return d.loan.begin(d.comm.session, &d.to, writes|computes)
}

func (d *delivery) abandon() {}

func (d *delivery) advance(m *meeting) (bool, error) {
	d.unpack(d.loan.slice(), m)
	return true, nil
}

func (d *delivery) end(complete bool) error { return d.loan.settle(complete) }

var barrier = recipe{}

// Barrier returns once every rank has called it. It does not wait for devices.
func (c *Comm) Barrier() error {
	x, _ := describe(c.whole(), &barrier)
	return x.run("Comm.Barrier")
}

// Ibarrier starts a [Comm.Barrier].
func (c *Comm) Ibarrier() (*Request, error) {
	x, _ := describe(c.whole(), &barrier)
	return x.start("Comm.Ibarrier")
}
