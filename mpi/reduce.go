package mpi

import (
	"fmt"
	"reflect"
)

// Allreduce sets each element of dst to op over all ranks' values of it in src. The two may be the same buffer.
func Allreduce[D, S Buffer](c *Comm, dst D, src S, op Op) error {
	return newReduction(c, allreduce, dst, src, op, NoRank).run("Allreduce")
}

// Iallreduce starts an [Allreduce]. It has read src when it returns; the request holds dst.
func Iallreduce[D, S Buffer](c *Comm, dst D, src S, op Op) (*Request, error) {
	return newReduction(c, allreduce, dst, src, op, NoRank).start("Iallreduce")
}

// AllreduceValue returns op over all ranks' values. With an error it returns the zero value.
func AllreduceValue[T any](c *Comm, value T, op Op) (T, error) {
	values := []T{value, *new(T)}
	err := newReduction(c, allreduce, values[1:], values[:1], op, NoRank).run("AllreduceValue")
	return values[1], err
}

// Reduce is [Allreduce] to the root alone. Elsewhere dst is ignored.
func Reduce[D, S Buffer](c *Comm, dst D, src S, op Op, root int) error {
	return newReduction(c, reduce, dst, src, op, root).run("Reduce")
}

// Ireduce starts a [Reduce].
func Ireduce[D, S Buffer](c *Comm, dst D, src S, op Op, root int) (*Request, error) {
	return newReduction(c, reduce, dst, src, op, root).start("Ireduce")
}

// Scan is [Allreduce] over the ranks up to this one, itself included.
func Scan[D, S Buffer](c *Comm, dst D, src S, op Op) error {
	return newReduction(c, scan, dst, src, op, NoRank).run("Scan")
}

// Iscan starts a [Scan].
func Iscan[D, S Buffer](c *Comm, dst D, src S, op Op) (*Request, error) {
	return newReduction(c, scan, dst, src, op, NoRank).start("Iscan")
}

// Exscan is [Allreduce] over the ranks before this one. On rank 0, which has none, dst stays as it is.
func Exscan[D, S Buffer](c *Comm, dst D, src S, op Op) error {
	return newReduction(c, exscan, dst, src, op, NoRank).run("Exscan")
}

// Iexscan starts an [Exscan].
func Iexscan[D, S Buffer](c *Comm, dst D, src S, op Op) (*Request, error) {
	return newReduction(c, exscan, dst, src, op, NoRank).start("Iexscan")
}

// The recipes for an operation that the library has, and for any other.
var (
	libraryReduction = recipe{unpack: foldCarried, block: sweepAtOnce, plan: planCombining, computes: true}
	ownReduction     = recipe{unpack: foldCarried, plan: planRelay, computes: true}
)

// newReduction describes one. Its destination is empty if the rank gets no result.
func newReduction[D, S Buffer](c *Comm, f fold, dst D, src S, op Op, root int) *collective {
	if c.isBridge() && (f == reduce || f == allreduce) {
		return c.reductionBetween(f, dst, src, op, root)
	}
	x, usable := describe(c, &libraryReduction)
	if !usable {
		return x
	}
	var err error
	if x.to, x.from, err = operands(c, dst, src, root, f == reduce); err != nil {
		return x.refuse(err)
	}
	x.call.elem, x.call.count, x.call.root = x.from.Elem, x.from.len(), root
	x.blocks.bytes, x.fold, x.op = x.from.Length, f, op
	switch x.call.op, x.method, err = op.on(x.from.Elem); {
	case err != nil:
	case x.to.Elem != nil && x.to.Length != x.from.Length:
		err = fmt.Errorf("lengths differ: %d and %d elements", x.to.len(), x.from.len())
	case !x.to.is(x.from) && x.to.overlaps(x.from):
		err = errOverlap
	case x.method.kind == reflect.Invalid:
		x.recipe = &ownReduction
	}
	if f == exscan && c.rank == 0 {
		x.to = memory{}
	}
	return x.refuse(err)
}

// foldCarried combines the blocks that a meeting has carried, in the order of the ranks.
func foldCarried(x *collective, dst []byte, m *meeting) {
	c := x.comm
	ranks := [...]int{reduce: c.size, allreduce: c.size, scan: c.rank + 1, exscan: c.rank}[x.fold]
	copy(dst, m.blockOf(0))
	for rank := 1; rank < ranks; rank++ {
		x.method.fold(dst, m.blockOf(rank), x.op)
	}
}

// combining is a pass in which the library combines the values.
type combining struct {
	undo func()
	twin []byte // of the values, or nil
}

func planCombining(x *collective) work { return newSweep(x, &combining{}) }

func (p *combining) issue(w *sweep) (err error) {
	c := w.comm
	f := folding{fold: w.fold, op: w.op, root: w.call.root, isRoot: c.rank == w.call.root, blocks: w.blocking}
	f.kind, f.count = w.method.kind, w.window.bytes/w.method.size
	p.undo, err = f.adapt(&c.session.scratch, w.window)
	if f.isRoot && f.root != 0 && err == nil { // where MPICH 4.0 crashes if it works in place
		p.twin, err = c.session.scratch.take(f.count * f.size)
		copy(p.twin, region{f.address, len(p.twin)}.slice())
	}
	first := f.address
	for left := f.count; left > 0 && err == nil; left -= f.count {
		f.count = min(left, countLimit)
		if p.twin != nil {
			f.source = regionOf(p.twin).address + f.address - first
		}
		if f.blocks {
			_, err = c.engine.combine(f)
		} else {
			err = w.flight.issued(c.engine.combine(f))
		}
		f.address += uintptr(f.count * f.size)
	}
	return err
}

func (p *combining) conclude(w *sweep) bool {
	w.comm.session.scratch.giveBack(p.twin)
	p.twin = nil
	p.undo()
	return true
}
