package mpi

// An intercommunicator is a view of an ordinary communicator of both its groups, the union. Its messages travel on the
// union's engines with their ranks translated, and its collective calls are the union's. So ranks are compared, and
// hopeless waits are found, as anywhere else.

import (
	"errors"
	"fmt"
	"slices"

	"github.com/halogo/halogo/internal/order"
)

// bridge joins the two groups of an intercommunicator.
type bridge struct {
	union        *Comm
	members      Group // of the union
	ours, theirs []int // ranks in the union, by the rank in this one's group and in the other
	inGroup      []int // by rank in the union
}

// Between returns an intercommunicator of two groups of c's processes that share none. It is collective over both
// groups, which may each pass them in either order. Any other rank need not call it, and gets nil at once if it does.
//
// [Comm.Rank], [Comm.Size] and [Comm.Group] describe this rank's own group. Sources, destinations and blocks are those
// of the other one, so a gather or a reduction gives each group the values of the other. In a call with a root, the
// root's own group names it by [Ours].
func (c *Comm) Between(g, h Group) (*Comm, error) {
	inter, err := c.between(g, h)
	return inter, wrap("Comm.Between", err)
}

func (c *Comm) between(g, h Group) (*Comm, error) {
	switch err := c.ordinary(); {
	case err != nil:
		return nil, err
	case len(g) == 0 || len(h) == 0:
		return nil, errors.New("a group is empty")
	case len(g.Intersection(h)) > 0:
		return nil, fmt.Errorf("the world's rank %d is in both groups", g.Intersection(h)[0])
	case h[0] < g[0]:
		g, h = h, g
	}
	members := slices.Concat(g, h)
	union, err := c.createGroup(members, order.Mix(0, uint64(len(g))))
	if union == nil || err != nil {
		return nil, err
	}
	return union.bridged(members, g)
}

// bridged returns the intercommunicator between those of c's members that are in a group, and the rest. It takes c
// over. If either side is empty it closes c, and returns nil.
func (c *Comm) bridged(members, side Group) (*Comm, error) {
	b, inSide := &bridge{union: c, members: members}, side.set()
	for rank, member := range members {
		list := &b.theirs
		if inSide[member] == inSide[members[c.rank]] {
			list = &b.ours
		}
		b.inGroup = append(b.inGroup, len(*list))
		*list = append(*list, rank)
	}
	if len(b.theirs) == 0 {
		return nil, c.Close()
	}
	inter := c.session.blankComm(b.inGroup[c.rank], len(b.theirs))
	inter.bridge, inter.log = b, c.log
	inter.engine, inter.shadow.engine = translator{c.engine, b}, translator{c.shadow.engine, b}
	inter.id.Store(c.id.Load())
	c.side.Store(inter.group)
	c.session.comms.add(inter)
	return inter, nil
}

// derive takes the result of a call that makes a communicator of the union, and divides it as b is.
func (b *bridge) derive(union *Comm, err error) (*Comm, error) {
	if union == nil || err != nil {
		return nil, err
	}
	members, err := union.Group()
	if err != nil {
		return nil, errors.Join(err, union.Close())
	}
	return union.bridged(members, b.remote())
}

func (b *bridge) remote() Group {
	g, _ := b.members.pick(b.theirs) // they are ranks of the union
	return g
}

// RemoteGroup returns the other group of an intercommunicator, and nil for any other communicator. It is local.
func (c *Comm) RemoteGroup() Group {
	if !c.isBridge() {
		return nil
	}
	return c.bridge.remote()
}

var errOneGroup = errors.New("the communicator has only one group: make an intercommunicator with Between")

// Merge returns an ordinary communicator of both groups of an intercommunicator, one after the other. The ranks of a
// group all pass the same value, and the group that passes true comes last. If the two pass the same, the one whose
// rank 0 is lower in the world comes first. It is collective.
func (c *Comm) Merge(high bool) (*Comm, error) {
	k := named("Comm.Merge")
	if err := c.usable(); err != nil {
		return nil, wrap(k.name, err)
	}
	b := c.bridge
	if b == nil {
		return nil, wrap(k.name, errOneGroup)
	}
	highs := make([]bool, b.union.size)
	if err := newPassage(b.union, allgather, highs, []bool{high}, NoRank).run(k.name); err != nil {
		return nil, err
	}
	for _, side := range [][]int{b.ours, b.theirs} {
		if slices.ContainsFunc(side, func(rank int) bool { return highs[rank] != highs[side[0]] }) {
			return nil, wrap(k.name, fmt.Errorf("%w: the ranks of one group pass both true and false", ErrMismatch))
		}
	}
	key, tied := c.rank, high == highs[b.theirs[0]]
	if high && !tied || tied && b.members[b.ours[0]] > b.members[b.theirs[0]] {
		key += len(b.theirs)
	}
	return b.union.split(k, 0, key)
}

func (c *Comm) isBridge() bool { return c != nil && c.bridge != nil }

// ordinary is usable for a call that an intercommunicator cannot make.
func (c *Comm) ordinary() error {
	if err := c.usable(); err != nil || c.bridge == nil {
		return err
	}
	return errors.New("an intercommunicator cannot make this call: use the communicator that its Merge returns")
}

// whole returns the communicator on which c makes its collective calls.
func (c *Comm) whole() *Comm {
	if c.isBridge() {
		return c.bridge.union
	}
	return c
}

// inWhole returns the rank there of a message's other end.
func (c *Comm) inWhole(peer int) int {
	if c.bridge == nil {
		return peer
	}
	return c.bridge.inUnion(peer)
}

// inUnion leaves AnySource and NoRank as they are.
func (b *bridge) inUnion(peer int) int {
	if peer < 0 {
		return peer
	}
	return b.theirs[peer]
}

// translator passes an intercommunicator's messages. Only the other group sends any, so AnySource needs no care.
type translator struct {
	engine
	bridge *bridge
}

func (t translator) isend(src region, dest, tag int) (uintptr, error) {
	return t.engine.isend(src, t.bridge.inUnion(dest), tag)
}

func (t translator) issend(src region, dest, tag int) (uintptr, error) {
	return t.engine.issend(src, t.bridge.inUnion(dest), tag)
}

func (t translator) irecv(dst region, source, tag int) (uintptr, error) {
	return t.engine.irecv(dst, t.bridge.inUnion(source), tag)
}

func (t translator) iprobe(source, tag int) (bool, Status, error) {
	found, s, err := t.engine.iprobe(t.bridge.inUnion(source), tag)
	if found {
		s.Source = t.bridge.inGroup[s.Source]
	}
	return found, s, err
}

func (t translator) claim(s Status) (uintptr, error) {
	s.Source = t.bridge.inUnion(s.Source)
	return t.engine.claim(s)
}
