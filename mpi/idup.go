package mpi

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/halogo/halogo/internal/track"
)

// errUnborn is the fault of a communicator from Idup until its request has ended. Its address tells it from others.
var errUnborn = fmt.Errorf("%w: wait for the request of Idup first", track.ErrBusy)

// Idup starts a [Comm.Dup]. Every call on the new communicator is an error until the request has ended well. The
// request cannot be repeated.
func (c *Comm) Idup() (*Comm, *Request, error) {
	k := named("Comm.Idup")
	if err := c.ordinary(); err != nil {
		return nil, nil, wrap(k.name, err)
	}
	k.least = rand.Uint64() // the least becomes the id
	child := c.session.blankComm(c.rank, c.size)
	child.topology = c.topology
	child.adoptNeighbours(slices.Collect(maps.Keys(c.neighbours)))
	child.fault.Store(&errUnborn)
	d := &duplication{flight: flight{comm: c}, child: child}
	r := &Request{comm: c, call: k.name, duplicates: true}
	r.repeat = func(r *Request) error { return d.begin(r, k) }
	if err := r.Start(); err != nil {
		return nil, nil, err
	}
	return child, r, nil
}

// duplication is the work of an Idup. It holds the rank's token while the library works, as [meeting.together] does.
// Open MPI makes one communicator at a time, so a blocking call on another could wait for this one, which some rank
// inside that call has yet to start.
type duplication struct {
	flight
	child *Comm
	begun bool

	pass    *meeting // that asks whether all ranks have their tokens, while it is under way
	attempt int
	resume  time.Time // of the next attempt
	token   bool      // this rank has its own
	cleared bool      // all have

	room []byte // of the library's call that is under way
	made []engine
}

func (d *duplication) begin(r *Request, k call) error {
	if d.begun {
		return errors.New("its request cannot be repeated: call Idup again")
	}
	d.begun = true
	m := &meeting{comm: d.comm, call: k, then: unattended, work: d}
	m.enter()
	d.comm.advanceMeetings(nil)
	r.meeting, r.number, r.work = m, m.entry.Number, d
	return nil
}

func (d *duplication) lend(bool) error { return nil }

func (d *duplication) advance(m *meeting) (done bool, err error) {
	if cleared, err := d.seekTokens(); !cleared {
		return false, err
	}
	for len(d.made) < 2 { // the communicator and its shadow
		if done, err := d.makeEngine(); !done || err != nil {
			return false, err
		}
	}
	d.release()
	d.child.engine, d.child.shadow.engine = d.made[0], d.made[1]
	d.child.id.Store(m.head.least)
	d.comm.session.comms.add(d.child)
	return true, nil
}

// seekTokens reports whether all ranks have theirs, or need none.
func (d *duplication) seekTokens() (bool, error) {
	c := d.comm
	if d.cleared || c.size == 1 || !c.session.tokens {
		return true, nil
	}
	if d.pass == nil {
		if time.Now().Before(d.resume) {
			return false, nil
		}
		d.pass, d.token = &meeting{comm: c}, c.session.token.TryLock()
		if d.token {
			d.pass.head.least = 1
		}
	}
	if !d.pass.compare() || d.pass.err != nil {
		return false, d.pass.err
	}
	d.cleared, d.pass = d.pass.head.least != 0, nil
	if !d.cleared {
		d.release()
		d.resume = time.Now().Add(backOff(c.id.Load(), d.attempt))
		d.attempt++
	}
	return d.cleared, nil
}

// makeEngine reports whether it has added one to those that are made.
func (d *duplication) makeEngine() (done bool, err error) {
	parent, scratch := d.comm.engine, &d.comm.session.scratch
	if d.room == nil {
		if d.room, err = scratch.take(handleBytes); err != nil {
			return false, err
		}
		if err := d.issued(parent.idup(d.room)); err != nil {
			return false, err
		}
	}
	if done, err := d.landed(); !done {
		return false, err
	}
	e, err := parent.duplicate(d.room)
	scratch.giveBack(d.room)
	d.room, d.made = nil, append(d.made, e)
	return true, err
}

func (d *duplication) release() {
	if d.token {
		d.token = false
		d.comm.session.token.Unlock()
	}
}

func (d *duplication) abandon() {
	if d.pass != nil {
		d.pass.abandon()
	}
	d.release()
}

var errStillborn = errors.New("the Idup that was to make this communicator has failed")

func (d *duplication) end(complete bool) error {
	var fault *error
	if !complete {
		fault = &errStillborn
	}
	d.child.fault.CompareAndSwap(&errUnborn, fault)
	return nil
}
