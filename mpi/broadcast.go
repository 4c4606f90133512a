package mpi

import "cmp"

// Bcast copies root's buf into every other rank's, which has the same length. Any of them may be a view.
func Bcast[B Buffer](c *Comm, buf B, root int) error { return newBroadcast(c, buf, root).run("Bcast") }

// Ibcast starts a [Bcast].
func Ibcast[B Buffer](c *Comm, buf B, root int) (*Request, error) {
	return newBroadcast(c, buf, root).start("Ibcast")
}

var broadcast = recipe{
	unpack: func(x *collective, dst []byte, m *meeting) { copy(dst, m.blockOf(x.call.root)) },
	block:  sweepAtOnce,
	plan:   func(x *collective) work { return newSweep(x, oneCall(broadcastWindow)) },
}

func newBroadcast[B Buffer](c *Comm, buf B, root int) *collective {
	if c.isBridge() {
		return c.broadcastBetween(buf, root)
	}
	x, usable := describe(c, &broadcast)
	if !usable {
		return x
	}
	m, v, err := memoryOrView(buf)
	err = cmp.Or(c.checkRank(root), err)
	side, a := &x.to, writes
	if c.rank == root {
		side, a = &x.from, reads
	}
	*side = m
	x.packs(v, side, a)
	x.blocks.bytes = m.Length
	x.call = call{root: root, refusal: err}.on(m)
	return x
}

func broadcastWindow(w *sweep) error {
	if w.blocking {
		return w.comm.engine.bcast(w.window, w.call.root)
	}
	return w.flight.issued(w.comm.engine.ibcast(w.window, w.call.root))
}
