package mpi

import (
	"errors"
	"fmt"
	"reflect"
)

// Alltoallw sends src[i] to rank i, and fills dst[i] with what rank i sends. Each block is a buffer or a view, of any
// kind and element type, or nil for none. It must have as many bytes as its other end.
//
// What is sent may overlap what is received. Views are written last, and are not checked for overlap.
func Alltoallw[D, S Buffer](c *Comm, dst []D, src []S) error {
	return newAssortment(c, everyone, dst, src).run("Alltoallw")
}

// Ialltoallw starts an [Alltoallw].
func Ialltoallw[D, S Buffer](c *Comm, dst []D, src []S) (*Request, error) {
	return newAssortment(c, everyone, dst, src).start("Ialltoallw")
}

// NeighbourAlltoallw is [NeighbourAlltoall] with a block for each neighbour, as in [Alltoallw].
func NeighbourAlltoallw[D, S Buffer](c *Comm, dst []D, src []S) error {
	return newAssortment(c, nearby, dst, src).run("NeighbourAlltoallw")
}

// IneighbourAlltoallw starts a [NeighbourAlltoallw].
func IneighbourAlltoallw[D, S Buffer](c *Comm, dst []D, src []S) (*Request, error) {
	return newAssortment(c, nearby, dst, src).start("IneighbourAlltoallw")
}

// newAssortment describes a crossing in which each block is a buffer of its own.
func newAssortment[D, S Buffer](c *Comm, r reach, dst []D, src []S) *collective {
	x, usable := describe(c.whole(), &linked)
	if !usable {
		return x
	}
	peers, err := r(c)
	if err != nil {
		return x.refuse(err)
	}
	receives, err1 := assort(peers.sources, dst)
	sends, err2 := assort(peers.dests, src)
	if err := errors.Join(within("the destination", err1), within("the source", err2)); err != nil {
		return x.refuse(err)
	}
	l := c.linksWith(peers, receives, sends)
	for i := range l.sends {
		x.packs(l.sends[i].view, &l.sends[i].memory, reads)
	}
	for i := range l.receives {
		x.packs(l.receives[i].view, &l.receives[i].memory, writes)
	}
	x.call.elem, x.call.count, x.call.links = reflect.TypeFor[byte](), varies, l
	return x.refuse(l.separate(true))
}

// assort pairs buffers with ranks.
func assort[B Buffer](peers []int, blocks []B) ([]link, error) {
	if len(blocks) != len(peers) {
		return nil, fmt.Errorf("there are %d blocks for %d ranks", len(blocks), len(peers))
	}
	list := make([]link, len(peers))
	for i, block := range blocks {
		list[i] = link{memory: bytesAt(nil), peer: peers[i]}
		if any(block) == nil {
			continue
		}
		var err error
		if list[i].memory, list[i].view, err = memoryOrView(block); err != nil {
			return nil, fmt.Errorf("block %d: %w", i, err)
		}
	}
	return list, nil
}
