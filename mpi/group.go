package mpi

import (
	"fmt"
	"slices"

	"github.com/halogo/halogo/internal/order"
)

// Group is an ordered set of processes, each given by its rank in the world. A process's rank in the group is its
// index. The methods are local, and return new slices.
type Group []int

// Group returns the communicator's processes, in the order of their ranks. For an intercommunicator they are this
// rank's group. It is local.
func (c *Comm) Group() (Group, error) {
	if err := c.usable(); err != nil {
		return nil, wrap("Comm.Group", err)
	}
	if c.bridge != nil {
		return c.bridge.members.pick(c.bridge.ours)
	}
	g, err := c.engine.members(c.session.world.engine, c.size)
	return g, wrap("Comm.Group", err)
}

// Create returns a communicator of a group of c's processes, in the group's order. The others get nil, as from
// [Comm.Split]. It is collective over c, all of whose ranks pass the same group.
func (c *Comm) Create(g Group) (*Comm, error) {
	k := named("Comm.Create")
	if err := c.ordinary(); err != nil {
		return nil, wrap(k.name, err)
	}
	k.details = fmt.Sprintf("a group of %d that starts with %v (checksum %x)", len(g), g[:min(len(g), 8)], g.hash(0))
	_, k.refusal = c.ranksOf(g)
	own := g.Rank(c.session.world.rank)
	return c.split(k, min(own, 0), own)
}

// ranksOf returns the ranks that a group's processes have in c.
func (c *Comm) ranksOf(g Group) ([]int, error) {
	all, err := c.engine.members(c.session.world.engine, c.size)
	switch strangers := g.Difference(all); {
	case err != nil:
		return nil, err
	case len(strangers) > 0:
		return nil, fmt.Errorf("the world's rank %d is not in the communicator", strangers[0])
	case len(g.set()) < len(g):
		return nil, fmt.Errorf("the group %v lists a rank twice", g)
	}
	rankOf := make([]int, c.session.world.size)
	for rank, member := range all {
		rankOf[member] = rank
	}
	return Group(rankOf).pick(g)
}

func (g Group) hash(hash uint64) uint64 {
	for _, member := range g {
		hash = order.Mix(hash, uint64(member))
	}
	return hash
}

// Rank returns the rank in the group of the process with that rank in the world, or [NoRank].
// So h.Rank(g[i]) translates the rank i from g to h.
func (g Group) Rank(inWorld int) int {
	if i := slices.Index(g, inWorld); i >= 0 {
		return i
	}
	return NoRank
}

// Include returns the processes that have those ranks in g, in that order.
func (g Group) Include(ranks ...int) (Group, error) {
	part, err := g.pick(ranks)
	return part, wrap("Group.Include", err)
}

// Exclude returns g without the processes that have those ranks in it.
func (g Group) Exclude(ranks ...int) (Group, error) {
	part, err := g.pick(ranks)
	if err != nil {
		return nil, wrap("Group.Exclude", err)
	}
	return g.Difference(part), nil
}

func (g Group) pick(ranks []int) (Group, error) {
	part := make(Group, len(ranks))
	for i, rank := range ranks {
		if rank < 0 || rank >= len(g) {
			return nil, fmt.Errorf("there is no rank %d among %d", rank, len(g))
		}
		part[i] = g[rank]
	}
	if len(part.set()) < len(part) {
		return nil, fmt.Errorf("%v lists a rank twice", ranks)
	}
	return part, nil
}

// Union returns g, and then the processes that only h has.
func (g Group) Union(h Group) Group { return slices.Concat(g, h.Difference(g)) }

// Intersection returns the processes that h has too, in g's order.
func (g Group) Intersection(h Group) Group { return g.Difference(g.Difference(h)) }

// Difference returns the processes that h lacks, in g's order.
func (g Group) Difference(h Group) Group {
	others := h.set()
	return slices.DeleteFunc(slices.Clone(g), func(member int) bool { return others[member] })
}

func (g Group) set() map[int]bool {
	set := make(map[int]bool, len(g))
	for _, member := range g {
		set[member] = true
	}
	return set
}

func (l *library) members(world engine, size int) (Group, error) {
	if !l.HasComm_group() || !l.HasGroup_translate_ranks() || !l.HasGroup_free() {
		return nil, l.Unusable("it has no groups")
	}
	l.gate.enter()
	defer l.gate.leave()
	var groups [2]uintptr
	for i, comm := range [...]uintptr{l.comm, world.(*library).comm} {
		if err := l.Check("MPI_Comm_group", l.Comm_group(comm, &groups[i])); err != nil {
			return nil, err
		}
		defer l.Group_free(&groups[i])
	}
	ranks, inWorld := make([]int32, size), make([]int32, size)
	for i := range ranks {
		ranks[i] = int32(i)
	}
	code := l.Group_translate_ranks(groups[0], int32(size), &ranks[0], groups[1], &inWorld[0])
	if err := l.Check("MPI_Group_translate_ranks", code); err != nil {
		return nil, err
	}
	g := make(Group, size)
	for i, rank := range inWorld {
		g[i] = int(rank)
	}
	return g, nil
}

func (l *library) subset(ranks []int) (engine, error) {
	if !l.HasComm_create_group() || !l.HasGroup_incl() {
		return nil, l.Unusable("it has no MPI_Comm_create_group")
	}
	narrow := make([]int32, len(ranks))
	for i, rank := range ranks {
		narrow[i] = int32(rank)
	}
	return l.derive("MPI_Comm_create_group", func(c *uintptr) int32 {
		var all, part uintptr
		if code := l.Comm_group(l.comm, &all); code != 0 {
			return code
		}
		defer l.Group_free(&all)
		if code := l.Group_incl(all, int32(len(narrow)), &narrow[0], &part); code != 0 {
			return code
		}
		defer l.Group_free(&part)
		return l.Comm_create_group(l.ctx, l.comm, part, creationTag, c)
	})
}
