package mesh

import (
	"slices"

	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
)

// Inbox is the ghosts beyond one end of all of a level's rows, which stay in the message that brings them.
// In the level's own array they would lie a few words to a cache line, which makes unpacking them slow.
type Inbox struct {
	Level  Level
	Side   int
	Layout geom.Layout // of the ghosts in the messages' memory, by the level's own indices
}

// markInboxes marks the links that are all the ghosts beyond one end of the rows.
func (e *Exchange[T]) markInboxes(n Need[T], links []link) {
	size, depth := e.grid.points().Size(), n.Reach.Depth[2]
	for side, lo := range []int{-depth, size[2]} {
		face := geom.Box{Lo: geom.Vec{2: lo}, Hi: geom.Vec{size[0], size[1], lo + depth}}
		for i, l := range links {
			if n.Reach.ReadsMail && l.Ghosts == face && l.copies == 1 {
				links[i].inbox = &Inbox{Level: n.Field, Side: side}
			}
		}
	}
}

// listInboxes returns those of the links that have been placed in a mailbox.
func listInboxes(links []link) (all []Inbox) {
	for _, l := range links {
		if l.inbox != nil {
			in := *l.inbox
			in.Layout = geom.Layout{Origin: l.points.at - l.Ghosts.Lo[2], Stride: l.points.stride}
			all = append(all, in)
		}
	}
	return all
}

// unpacked returns the links that are no inboxes.
func unpacked(links []link) []link {
	return slices.DeleteFunc(slices.Clone(links), func(l link) bool { return l.inbox != nil })
}

func (e *Exchange[T]) mail() ([]Inbox, device.Ref) { return e.inboxes, e.boxes[wanted].memory.Ref() }

// Inboxes returns the ghosts that End leaves in the messages, as of the last Prepare, and the memory of those.
// Only levels of one element type may ask for that.
func (e *Exchanges) Inboxes() (all []Inbox, memory device.Ref) {
	for i := 0; i < len(e.parts) && all == nil; i++ {
		all, memory = e.parts[i].mail()
	}
	return all, memory
}
