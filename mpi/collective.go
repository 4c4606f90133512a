package mpi

import (
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"unsafe"

	"github.com/halogo/halogo/internal/dl"
	"github.com/halogo/halogo/internal/elem"
)

// Barrier returns once every rank has called it. It does not wait for devices.
func (c *Comm) Barrier() error {
	r, err := c.ibarrier()
	if err == nil {
		_, err = r.Wait()
	}
	return err
}

func (c *Comm) ibarrier() (*Request, error) {
	r := &Request{comm: c, call: "Comm.Barrier"}
	err := c.usable()
	if err == nil {
		r.ticket, err = c.engine.ibarrier()
	}
	return r, wrap(r.call, err)
}

func operand[B Buffer](c *Comm, buf B) (memory, error) {
	if err := c.usable(); err != nil {
		return memory{}, err
	}
	return memoryOf(buf)
}

// Bcast copies root's buf into every other rank's, which has the same length.
func Bcast[B Buffer](c *Comm, buf B, root int) error {
	m, err := operand(c, buf)
	if err == nil {
		err = c.checkRank(root)
	}
	if err != nil {
		return wrap("Bcast", err)
	}
	a := writes
	if c.rank == root {
		a = reads
	}
	return wrap("Bcast", c.session.lend(m, a, func(r region) error { return c.engine.bcast(r, root) }))
}

// Allgather fills dst with every rank's src, in the order of the ranks. Each
// src has the same length, and does not overlap dst.
func Allgather[D, S Buffer](c *Comm, dst D, src S) error {
	to, err := operand(c, dst)
	if err != nil {
		return wrap("Allgather", err)
	}
	from, err := memoryOf(src)
	switch {
	case err != nil:
	case to.Elem != from.Elem || to.len() != c.size*from.len():
		err = fmt.Errorf("%d elements of %v do not hold %d times %d of %v", to.len(), to.Elem, c.size, from.len(), from.Elem)
	default:
		err = c.session.lend(from, reads, func(src region) error {
			return c.session.lend(to, writes, func(dst region) error {
				if src.address < dst.address+uintptr(dst.bytes) && dst.address < src.address+uintptr(src.bytes) {
					return errors.New("source and destination overlap")
				}
				return c.engine.allgather(dst, src)
			})
		})
	}
	return wrap("Allgather", err)
}

// Op combines the ranks' values.
type Op int

// The operations. Complex numbers have Sum alone.
const (
	Sum Op = iota
	Min
	Max
)

// Allreduce replaces each element of buf by op over all ranks' values of it.
// Integer sums wrap, as in Go. The order of a floating-point sum is the
// library's, and depends on the rank count.
func Allreduce[B Buffer](c *Comm, buf B, op Op) error {
	m, err := operand(c, buf)
	if err != nil {
		return wrap("Allreduce", err)
	}
	kind, count := m.Elem.Kind(), m.len()
	switch class := elem.ClassOf(kind); {
	case op < Sum || op > Max:
		return fmt.Errorf("mpi.Allreduce: there is no operation %d", op)
	case kind == reflect.Complex64 && op == Sum:
		kind, count = reflect.Float32, 2*count
	case kind == reflect.Complex128 && op == Sum:
		kind, count = reflect.Float64, 2*count
	case class == elem.Other || class == elem.Bool || kind == reflect.Uintptr:
		return fmt.Errorf("mpi.Allreduce: the operation is not defined on %v", m.Elem)
	}
	return wrap("Allreduce", c.session.lend(m, reads|writes|computes, func(r region) error {
		switch size := int(m.Elem.Size()); {
		case op == Sum && size == 1:
			return sumWidened[int8](c.engine, r)
		case op == Sum && size == 2:
			return sumWidened[int16](c.engine, r)
		case op != Sum && elem.ClassOf(kind) == elem.Unsigned:
			// MPICH 4.0 compares unsigned numbers of every width as signed ones. Flipping the top bit makes that order the right one.
			flipTopBits(r, size)
			defer flipTopBits(r, size)
			kind -= reflect.Uint - reflect.Int
		}
		return c.engine.allreduce(r.address, count, kind, op)
	}))
}

// sumWidened adds narrow integers, signed or not, in 32 bits. Open MPI's vector
// loop would saturate where the loop for its remainder, like Go, wraps.
func sumWidened[T int8 | int16](e engine, r region) error {
	narrow := unsafe.Slice((*T)(dl.Pointer(r.address)), r.bytes/int(unsafe.Sizeof(T(0))))
	if len(narrow) == 0 {
		return nil
	}
	wide := make([]int32, len(narrow))
	for i, v := range narrow {
		wide[i] = int32(v)
	}
	var pin runtime.Pinner
	pin.Pin(&wide[0])
	defer pin.Unpin()
	err := e.allreduce(uintptr(unsafe.Pointer(&wide[0])), len(wide), reflect.Int32, Sum)
	for i, v := range wide {
		narrow[i] = T(v)
	}
	return err
}

func flipTopBits(r region, size int) {
	bytes := r.slice()
	for i := size - 1; i < len(bytes); i += size {
		bytes[i] ^= 0x80
	}
}

// AllgatherText returns every rank's text, in the order of the ranks.
func AllgatherText(c *Comm, text string) ([]string, error) {
	if err := c.usable(); err != nil {
		return nil, wrap("AllgatherText", err)
	}
	lengths := make([]int, c.size)
	if err := Allgather(c, lengths, []int{len(text)}); err != nil {
		return nil, err
	}
	width := 0
	for _, n := range lengths {
		width = max(width, n)
	}
	mine, all := make([]byte, width), make([]byte, width*c.size)
	copy(mine, text)
	if err := Allgather(c, all, mine); err != nil {
		return nil, err
	}
	texts := make([]string, c.size)
	for rank, n := range lengths {
		texts[rank] = string(all[rank*width:][:n])
	}
	return texts, nil
}
