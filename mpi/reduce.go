package mpi

import (
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"unsafe"

	"github.com/halogo/halogo/internal/elem"
)

// Op combines the ranks' values. Integers wrap, as in Go. The order of
// floating-point operations is the library's, and depends on the rank count.
type Op int

// The operations. Complex numbers have Sum alone.
const (
	Sum Op = iota
	Min
	Max
	Product
)

// Allreduce sets each element of dst to op over all ranks' values of it in src. The two may be the same buffer.
func Allreduce[D, S Buffer](c *Comm, dst D, src S, op Op) error {
	return foldNow(c, "Allreduce", dst, src, folding{fold: allreduce, op: op})
}

// Reduce is [Allreduce] to the root alone. Elsewhere dst is ignored.
func Reduce[D, S Buffer](c *Comm, dst D, src S, op Op, root int) error {
	return foldNow(c, "Reduce", dst, src, folding{fold: reduce, op: op, root: root})
}

// Scan is [Allreduce] over the ranks up to this one, itself included.
func Scan[D, S Buffer](c *Comm, dst D, src S, op Op) error {
	return foldNow(c, "Scan", dst, src, folding{fold: scan, op: op})
}

// Iallreduce starts an [Allreduce]. It has read src when it returns; the request holds dst.
func Iallreduce[D, S Buffer](c *Comm, dst D, src S, op Op) (*Request, error) {
	return startFold(c, "Iallreduce", dst, src, folding{fold: iallreduce, op: op})
}

func foldNow[D, S Buffer](c *Comm, call string, dst D, src S, f folding) error {
	r, err := startFold(c, call, dst, src, f)
	if err == nil {
		_, err = r.Wait()
	}
	return err
}

func startFold[D, S Buffer](c *Comm, call string, dst D, src S, f folding) (*Request, error) {
	to, from, err := operands(c, dst, src, f.root, f.fold == reduce)
	if err == nil {
		err = f.describe(from)
	}
	r := &Request{comm: c, call: call}
	if err == nil {
		f.isRoot = c.rank == f.root
		err = r.lendFolded(to, from)
	}
	if err != nil {
		return nil, wrap(call, errors.Join(err, r.loan.end(0)))
	}

	r.after = f.adapt(r.loan.region)
	for left := f.count; left > 0 && r.err == nil; left -= f.count {
		f.count = min(left, countLimit)
		var ticket uintptr
		if ticket, r.err = c.engine.combine(f); r.err == nil && f.fold == iallreduce {
			r.parts = append(r.parts, &Request{comm: c, call: call, active: true, posted: true, ticket: ticket})
		}
		f.address += uintptr(f.count * f.size)
	}
	r.activate()
	return r, nil
}

// lendFolded lends MPI host memory that starts with the values of from, and ends up in to if there is one.
func (r *Request) lendFolded(to, from memory) (err error) {
	s := r.comm.session
	switch {
	case to.Elem == nil:
		if from, err = s.copyOf(from); err != nil { // adapt may change the values
			return err
		}
		return r.loan.begin(s, from, reads)
	case to.Length != from.Length:
		return fmt.Errorf("lengths differ: %d and %d elements", to.len(), from.len())
	case to.is(from):
		return r.loan.begin(s, to, reads|writes|computes)
	case to.overlaps(from):
		return errOverlap
	}
	if err := r.loan.begin(s, to, writes|computes); err != nil {
		return err
	}
	return s.lend(from, reads|computes, func(values region) error {
		copy(r.loan.slice(), values.slice())
		return nil
	})
}

// describe sets the kind and count of m's numbers, and checks that the operation suits them.
func (f *folding) describe(m memory) error {
	f.kind, f.count = m.Elem.Kind(), m.len()
	switch class := elem.ClassOf(f.kind); {
	case f.op < Sum || f.op > Product:
		return fmt.Errorf("there is no operation %d", f.op)
	case f.kind == reflect.Complex64 && f.op == Sum:
		f.kind, f.count = reflect.Float32, 2*f.count
	case f.kind == reflect.Complex128 && f.op == Sum:
		f.kind, f.count = reflect.Float64, 2*f.count
	case class == elem.Other || class == elem.Bool || f.kind == reflect.Uintptr:
		return fmt.Errorf("the operation is not defined on %v", m.Elem)
	}
	return nil
}

// adapt points f at the values in r, in a form that every library gets right, and returns what undoes that.
func (f *folding) adapt(r region) (undo func()) {
	f.address = r.address
	if f.count == 0 {
		return func() {}
	}
	size, ordering := r.bytes/f.count, f.op == Min || f.op == Max
	f.size = size
	switch {
	case !ordering && size == 1:
		return widen[int8](f, r)
	case !ordering && size == 2:
		return widen[int16](f, r)
	case ordering && elem.ClassOf(f.kind) == elem.Unsigned:
		// MPICH 4.0 compares unsigned numbers of every width as signed ones. Flipping the top bit makes that order the right one.
		f.kind -= reflect.Uint - reflect.Int
		flip := func() {
			for bytes, i := r.slice(), size-1; i < len(bytes); i += size {
				bytes[i] ^= 0x80
			}
		}
		flip()
		return flip
	}
	return func() {}
}

// widen has narrow integers, signed or not, combined in 32 bits. Open MPI's vector
// loop would saturate where the loop for its remainder, like Go, wraps.
func widen[T int8 | int16](f *folding, r region) (undo func()) {
	narrow := unsafe.Slice((*T)(unsafe.Pointer(&r.slice()[0])), f.count)
	wide := make([]int32, f.count)
	for i, v := range narrow {
		wide[i] = int32(v)
	}
	var pin runtime.Pinner
	pin.Pin(&wide[0])
	f.address, f.kind, f.size = uintptr(unsafe.Pointer(&wide[0])), reflect.Int32, 4
	return func() {
		for i, v := range wide {
			narrow[i] = T(v)
		}
		pin.Unpin()
	}
}
