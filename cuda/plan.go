package cuda

import (
	"errors"
	"slices"
)

// Work queues operations on the stream that it is given.
type Work func(*Stream) error

// Ordered returns the work of doing each part after the one before.
func Ordered(parts ...Work) Work {
	return func(s *Stream) error {
		if s == nil {
			return wrap("Ordered", errNoStream)
		}
		if slices.ContainsFunc(parts, func(part Work) bool { return part == nil }) {
			return wrap("Ordered", errNoWork)
		}
		for _, part := range parts {
			if err := part(s); err != nil {
				return err
			}
		}
		return nil
	}
}

// Unordered returns the work of a [Plan] whose parts depend on nothing.
func Unordered(parts ...Work) Work {
	var p Plan
	for _, part := range parts {
		p.Add(part)
	}
	return p.Run
}

// Plan is work with explicit dependencies. In a graph, parts that do not depend
// on each other may overlap. Parts that conflict over a buffer still keep the
// order in which they were added, so a forgotten dependency gives no wrong result.
type Plan struct{ parts []planned }

type planned struct {
	work  Work
	after []Node
}

// Node names a part of a plan.
type Node struct {
	plan  *Plan
	index int
}

// Add adds a part that starts once the given ones have ended.
func (p *Plan) Add(work Work, after ...Node) Node {
	if p == nil {
		return Node{}
	}
	p.parts = append(p.parts, planned{work, slices.Clone(after)})
	return Node{p, len(p.parts) - 1}
}

// Run is the plan's Work: all its parts follow what the stream holds, and
// precede what comes next. Outside a capture they are queued one after another.
func (p *Plan) Run(s *Stream) error {
	if p == nil {
		return wrap("Plan.Run", errors.New("the plan is nil"))
	}
	if s == nil {
		return wrap("Plan.Run", errNoStream)
	}
	for _, part := range p.parts {
		if part.work == nil {
			return wrap("Plan.Run", errNoWork)
		}
		if slices.ContainsFunc(part.after, func(n Node) bool { return n.plan != p }) {
			return wrap("Plan.Run", errors.New("a part depends on a node that is not of this plan"))
		}
	}
	branches := make([]*Stream, len(p.parts))
	for i, part := range p.parts {
		var err error
		if branches[i], err = s.branch(branches, part.after); err == nil {
			err = part.work(branches[i])
		}
		if err != nil {
			return err
		}
	}
	for _, b := range branches {
		if b == s {
			break
		}
		if err := s.t.Join(b.t); err != nil {
			return wrap("Plan.Run", err)
		}
	}
	return nil
}

// branch returns the stream for a part that follows the given nodes, whose streams are in earlier.
func (s *Stream) branch(earlier []*Stream, after []Node) (*Stream, error) {
	if !s.t.Capturing() {
		return s, nil
	}
	t, err := s.t.Branch()
	for i := 0; i < len(after) && err == nil; i++ {
		err = t.Join(earlier[after[i].index].t)
	}
	return &Stream{t: t, device: s.device, graph: s.graph}, wrap("Plan.Run", err)
}
