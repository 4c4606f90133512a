package mpi

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/halogo/halogo/internal/order"
)

// Put starts writing src into a rank's part of the window, from the element offset on. It has read src when it returns.
func Put[B Buffer](w *Window, src B, rank, offset int) error {
	return wrap("Put", w.start(visit{rank: rank, offset: offset, op: Replace, sources: []Buffer{src}}))
}

// Get starts filling dst from a rank's part of the window, from the element offset on. It may hold dst until it has
// ended.
func Get[B Buffer](w *Window, dst B, rank, offset int) error {
	return wrap("Get", w.start(visit{rank: rank, offset: offset, fetches: true, dst: dst}))
}

// Accumulate is a [Put] that sets each element to op of its old value and that in src.
func Accumulate[B Buffer](w *Window, src B, rank, offset int, op Op) error {
	return wrap("Accumulate", w.start(visit{rank: rank, offset: offset, op: op, sources: []Buffer{src}}))
}

// GetAccumulate is a [Get] and then an [Accumulate], with no other access between them. The buffers have one length,
// and may be the same.
func GetAccumulate[D, S Buffer](w *Window, dst D, src S, rank, offset int, op Op) error {
	v := visit{rank: rank, offset: offset, op: op, sources: []Buffer{src}, fetches: true, dst: dst}
	return wrap("GetAccumulate", w.start(v))
}

// Iget is a [Get] with a request, which ends when dst has its values. The next flush returns its error too.
func Iget[B Buffer](w *Window, dst B, rank, offset int) (*Request, error) {
	return w.request("Iget", visit{rank: rank, offset: offset, fetches: true, dst: dst})
}

// IgetAccumulate is to [GetAccumulate] what [Iget] is to [Get].
func IgetAccumulate[D, S Buffer](w *Window, dst D, src S, rank, offset int, op Op) (*Request, error) {
	v := visit{rank: rank, offset: offset, op: op, sources: []Buffer{src}, fetches: true, dst: dst}
	return w.request("IgetAccumulate", v)
}

func (w *Window) request(call string, v visit) (*Request, error) {
	if err := w.awaitRoom(); err != nil { // not at each start, since that holds the request's lock
		return nil, wrap(call, err)
	}
	r := &Request{comm: w.comm, call: call, message: message{peer: NoRank}}
	r.repeat = func(r *Request) (err error) {
		r.errand, err = w.begin(v)
		return err
	}
	return started(r, nil)
}

// advanceErrand serves the window itself, as nothing else does after a fault.
func (r *Request) advanceErrand() {
	e := r.errand
	e.window.mu.Lock()
	defer e.window.mu.Unlock()
	_ = e.window.serve() // a fault ends the errand
	if e.ended {
		r.errand, r.err = nil, e.err
	}
}

// FetchAndOp is a [GetAccumulate] of one value, which waits for the old one and returns it.
func FetchAndOp[T any](w *Window, value T, rank, offset int, op Op) (T, error) {
	return fetchValue[T](w, "FetchAndOp", visit{rank: rank, offset: offset, op: op, sources: []Buffer{[]T{value}}})
}

// CompareAndSwap sets an element to value if it has the bits of expected, and returns what it was. T is no array or
// struct.
func CompareAndSwap[T any](w *Window, expected, value T, rank, offset int) (T, error) {
	v := visit{rank: rank, offset: offset, op: Replace, sources: []Buffer{[]T{value}, []T{expected}}}
	return fetchValue[T](w, "CompareAndSwap", v)
}

func fetchValue[T any](w *Window, call string, v visit) (T, error) {
	old := make([]T, 1)
	v.fetches, v.dst, v.waits = true, old, true
	err := w.start(v)
	return old[0], wrap(call, err)
}

// visit is an access as the program has asked for it.
type visit struct {
	rank, offset   int
	op             Op
	sources        []Buffer // the values, if it writes; then those that it expects, if it compares
	dst            Buffer
	fetches, waits bool
}

// mostErrands bounds the accesses that a rank has under way, and so the memory that they take at both ends.
const mostErrands = 64

// hasRoom does not count a wait for a lock, which may last until this very access has ended.
func (w *Window) hasRoom() bool {
	n := 0
	for _, e := range w.errands {
		if !e.attended {
			n++
		}
	}
	return n < mostErrands
}

func (w *Window) awaitRoom() error {
	if err := w.usable(); err != nil {
		return err
	}
	return w.await(nil, w.hasRoom)
}

func (w *Window) start(v visit) error {
	if err := w.awaitRoom(); err != nil {
		return err
	}
	e, err := w.begin(v)
	if e == nil || !v.waits {
		return err
	}
	return w.attend(e)
}

// begin returns no errand if the access is refused, or has nothing to do.
func (w *Window) begin(v visit) (*errand, error) {
	s, sources, dst, err := w.check(v)
	if err != nil || v.rank == NoRank || s.bytes == 0 {
		return nil, err
	}
	session, e := w.comm.session, &errand{rank: v.rank, attended: v.waits}
	data, err := w.newParcel(s, len(sources)*s.bytes)
	for i := 0; i < len(sources) && err == nil; i++ {
		err = session.view(sources[i], reads, func(values []byte) { copy(data[slipBytes+i*s.bytes:], values) })
	}
	if err == nil && v.fetches {
		err = e.loan.begin(session, &dst, writes|computes)
	}
	if err != nil {
		session.scratch.giveBack(data)
		return nil, err
	}
	w.dispatch(e, data)
	return e, nil
}

// check returns the slip of an access, and the memory of its buffers.
func (w *Window) check(v visit) (s slip, sources []memory, dst memory, err error) {
	buffers := v.sources
	if v.fetches {
		buffers = append(buffers, v.dst)
	}
	all := make([]memory, len(buffers))
	for i, buf := range buffers {
		switch all[i], err = memoryOf(buf); {
		case err != nil:
		case all[i].Elem != w.elem:
			err = fmt.Errorf("the window holds %v, and not %v", w.elem, all[i].Elem)
		case all[i].Length != all[0].Length:
			err = fmt.Errorf("lengths differ: %d and %d elements", all[i].len(), all[0].len())
		}
		if err != nil {
			return s, nil, dst, err
		}
	}
	s = slip{kind: accessing, offset: v.offset * int(w.elem.Size()), bytes: all[0].Length, fetches: v.fetches}
	if len(v.sources) > 0 {
		var name string
		name, _, err = v.op.on(w.elem)
		s.op = order.MixText(0, name)
	}
	if kind := w.elem.Kind(); len(v.sources) == 2 && (kind == reflect.Struct || kind == reflect.Array) {
		err = errors.New("only a number or a bool can be compared")
	}
	return s, all[:len(v.sources)], all[len(all)-1], cmp.Or(err, w.checkTarget(v.rank, v.offset, all[0].len()))
}

func (w *Window) checkTarget(rank, offset, count int) error {
	if rank == NoRank {
		return nil
	}
	if err := w.comm.checkRank(rank); err != nil {
		return err
	}
	if w.dynamic && (offset < 0 || count > w.offsets()-offset) { // only the target knows more
		return errNotAttached(count, offset)
	}
	if !w.dynamic && (offset < 0 || count > w.lengths[rank]-offset) {
		return fmt.Errorf("%d elements from element %d on do not lie in the window, where rank %d has %d",
			count, offset, rank, w.lengths[rank])
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.fenced && !w.locked[rank] && !slices.Contains(w.targets.ranks, rank) {
		return fmt.Errorf("rank %d is not open to accesses: call Fence, Lock or Start first", rank)
	}
	return nil
}

// errand is a request to a target, until its answer. The window's lock guards it.
type errand struct {
	window   *Window
	id, rank int
	attended bool // its caller waits for it, and takes its error
	loan     loan // of the buffer for the values that it fetches
	blocker  int  // a rank that holds the lock for which it waits, or NoRank
	ended    bool
	err      error
}

// dispatch sends an errand's message.
func (w *Window) dispatch(e *errand, data []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lastID++
	e.window, e.id, e.blocker = w, w.lastID, NoRank
	slipOf(data).id = e.id
	w.errands = append(w.errands, e)
	w.post(e.rank, data)
}

func (w *Window) attend(e *errand) error {
	if err := w.await(e, func() bool { return e.ended }); err != nil {
		return err
	}
	return e.err
}

// conclude ends an errand that has left the list.
func (w *Window) conclude(e *errand, values []byte, err error) {
	copy(e.loan.slice(), values)
	e.ended, e.err = true, errors.Join(err, e.loan.end(len(values)))
	if !e.attended {
		w.failed = cmp.Or(w.failed, e.err)
	}
}
