package mpi

import (
	"errors"
	"fmt"
	"slices"
)

// topology lists the ranks from which this one receives, and those to which it sends.
type topology struct {
	sources, dests []int
	paired         bool // both lists hold the ranks behind and ahead along each axis of a grid
	complete       bool // both lists hold all ranks

	inWeights, outWeights []int // nil if the edges have none
}

func nearby(c *Comm) (*topology, error) {
	if c.topology == nil {
		return nil, errors.New("the communicator has no neighbours: make one with Cart or Graph")
	}
	return c.topology, nil
}

// Graph returns a communicator with the same ranks, in which this one receives from the sources and sends to the dests
// in calls such as [NeighbourAlltoall]. Each edge must be listed at both its ends. A list may hold the rank itself,
// [NoRank], or a rank several times; such edges match in their order. It is collective.
func (c *Comm) Graph(sources, dests []int) (*Comm, error) {
	k := named("Comm.Graph")
	if err := c.ordinary(); err != nil {
		return nil, wrap(k.name, err)
	}
	in, refusal := c.countEdges(sources)
	coming, err := c.announceEdges(k.name, dests, refusal)
	if err != nil {
		return nil, err
	}
	if err := Agree(c, wrap(k.name, c.compareEdges(coming, in))); err != nil {
		return nil, err
	}
	return c.graph(k, sources, dests)
}

// GraphTo is [Comm.Graph] for ranks that know only their destinations. The sources are then the ranks that list this
// one, in rising order and as often as they list it. It is collective.
func (c *Comm) GraphTo(dests []int) (*Comm, error) {
	k := named("Comm.GraphTo")
	if err := c.ordinary(); err != nil {
		return nil, wrap(k.name, err)
	}
	coming, err := c.announceEdges(k.name, dests, nil)
	if err != nil {
		return nil, err
	}
	var sources []int
	for rank, edges := range coming {
		sources = append(sources, slices.Repeat([]int{rank}, edges)...)
	}
	return c.graph(k, sources, dests)
}

// announceEdges returns the number of edges that each rank lists to this one. It is collective.
func (c *Comm) announceEdges(name string, dests []int, refusal error) (coming []int, err error) {
	out, err := c.countEdges(dests)
	coming = make([]int, c.size)
	exchange := newPassage(c, alltoall, coming, out, NoRank)
	return coming, exchange.refuse(errors.Join(exchange.call.refusal, refusal, err)).run(name)
}

func (c *Comm) graph(k call, sources, dests []int) (*Comm, error) {
	graph, err := c.derive(k, c.engine.dup)
	if err == nil {
		graph.topology = &topology{sources: slices.Clone(sources), dests: slices.Clone(dests)}
	}
	return graph, err
}

// compareEdges checks the number of edges that each rank lists to this one against the number that this lists from it.
func (c *Comm) compareEdges(coming, in []int) error {
	for rank, n := range coming {
		if n != in[rank] {
			return fmt.Errorf("%w: rank %d lists %d edges to rank %d, which lists %d from it",
				ErrMismatch, rank, n, c.rank, in[rank])
		}
	}
	return nil
}

// countEdges returns how often a list holds each rank.
func (c *Comm) countEdges(ranks []int) ([]int, error) {
	counts := make([]int, c.size)
	for _, rank := range ranks {
		if rank == NoRank {
			continue
		}
		if err := c.checkRank(rank); err != nil {
			return counts, err
		}
		counts[rank]++
	}
	return counts, nil
}

// Neighbours returns the lists of [Comm.Graph]. In a [Cart], both hold the ranks behind and ahead of this one along
// the first axis, then along the second, and so on. Other communicators have none.
func (c *Comm) Neighbours() (sources, dests []int) {
	if c.isNil() || c.topology == nil {
		return nil, nil
	}
	return slices.Clone(c.topology.sources), slices.Clone(c.topology.dests)
}

// WithWeights is a [Comm.Dup] in which the edge to destination i has the weight weights[i], which is not negative.
// Both ends of an edge then find it in [Comm.Weights]. Weights are for the program's use, and move no rank. It is
// collective.
func (c *Comm) WithWeights(weights []int) (*Comm, error) {
	const name = "Comm.WithWeights"
	sources, dests := c.Neighbours()
	in := make([]int, len(sources))
	exchange := newCrossing(c, nearby, in, layout{rule: evenly}, weights, layout{rule: evenly})
	switch {
	case exchange.comm == nil || c.topology == nil: // it has its refusal
	case len(weights) != len(dests):
		exchange.refuse(fmt.Errorf("there are %d weights for %d destinations", len(weights), len(dests)))
	case slices.ContainsFunc(weights, func(weight int) bool { return weight < 0 }):
		exchange.refuse(fmt.Errorf("the weights %v include a negative one", weights))
	}
	if err := exchange.run(name); err != nil {
		return nil, err
	}
	graph, err := c.derive(named(name), c.engine.dup)
	if err == nil {
		weighted := *c.topology
		weighted.inWeights, weighted.outWeights = in, append([]int{}, weights...)
		graph.topology = &weighted
	}
	return graph, err
}

// Weights returns those of the edges in [Comm.Neighbours], or nil if they have none. An edge from [NoRank] weighs 0.
func (c *Comm) Weights() (sources, dests []int) {
	if c.isNil() || c.topology == nil {
		return nil, nil
	}
	return slices.Clone(c.topology.inWeights), slices.Clone(c.topology.outWeights)
}

// NeighbourAllgather sends src to each destination of [Comm.Neighbours], and fills block i of dst with what source i
// sends. The block of a source that is [NoRank] stays as it is.
func NeighbourAllgather[D, S Buffer](c *Comm, dst D, src S) error {
	return newCrossing(c, nearby, dst, layout{rule: evenly}, src, layout{rule: entire}).run("NeighbourAllgather")
}

// IneighbourAllgather starts a [NeighbourAllgather].
func IneighbourAllgather[D, S Buffer](c *Comm, dst D, src S) (*Request, error) {
	return newCrossing(c, nearby, dst, layout{rule: evenly}, src, layout{rule: entire}).start("IneighbourAllgather")
}

// NeighbourAllgatherv is [NeighbourAllgather] with counts[i] elements from source i, placed as by [Gatherv].
func NeighbourAllgatherv[D, S Buffer](c *Comm, dst D, counts []int, src S) error {
	return newCrossing(c, nearby, dst, listed(counts), src, layout{rule: entire}).run("NeighbourAllgatherv")
}

// IneighbourAllgatherv starts a [NeighbourAllgatherv].
func IneighbourAllgatherv[D, S Buffer](c *Comm, dst D, counts []int, src S) (*Request, error) {
	return newCrossing(c, nearby, dst, listed(counts), src, layout{rule: entire}).start("IneighbourAllgatherv")
}

// NeighbourAlltoall is [NeighbourAllgather] with block i of src for destination i. In a [Cart], what a rank sends ahead
// arrives from behind, also where the same rank lies on both sides.
func NeighbourAlltoall[D, S Buffer](c *Comm, dst D, src S) error {
	return newCrossing(c, nearby, dst, layout{rule: evenly}, src, layout{rule: evenly}).run("NeighbourAlltoall")
}

// IneighbourAlltoall starts a [NeighbourAlltoall].
func IneighbourAlltoall[D, S Buffer](c *Comm, dst D, src S) (*Request, error) {
	return newCrossing(c, nearby, dst, layout{rule: evenly}, src, layout{rule: evenly}).start("IneighbourAlltoall")
}

// NeighbourAlltoallv is [NeighbourAlltoall] with a count for each neighbour, and blocks that lie as in [Alltoallv].
func NeighbourAlltoallv[D, S Buffer](c *Comm, dst D, dstCounts []int, src S, srcCounts []int) error {
	return newCrossing(c, nearby, dst, listed(dstCounts), src, listed(srcCounts)).run("NeighbourAlltoallv")
}

// IneighbourAlltoallv starts a [NeighbourAlltoallv].
func IneighbourAlltoallv[D, S Buffer](c *Comm, dst D, dstCounts []int, src S, srcCounts []int) (*Request, error) {
	return newCrossing(c, nearby, dst, listed(dstCounts), src, listed(srcCounts)).start("IneighbourAlltoallv")
}
