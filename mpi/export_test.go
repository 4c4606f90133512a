package mpi

import "testing"

// HeaderBytes is the length of message that a pipelining job treats specially.
const HeaderBytes = headerBytes

// Shrink lowers the largest count and the length of a piece until the test ends. It must precede Init.
func Shrink(t *testing.T, count, piece int) {
	oldCount, oldPiece := countLimit, pieceBytes
	countLimit, pieceBytes = count, piece
	t.Cleanup(func() { countLimit, pieceBytes = oldCount, oldPiece })
}

// MonitorThread looks for the thread of Go's monitor.
var MonitorThread = monitorThread

// Pipelines reports whether large staged messages go in pieces.
func (c *Comm) Pipelines() bool { return c.pipe != nil }
