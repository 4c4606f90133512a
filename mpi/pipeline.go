package mpi

// A large staged message goes in pieces, so that copying one piece from the
// device overlaps sending the one before, and likewise at the receiver.
//
// In its place the user's communicator carries a header, so matching and order
// stay MPI's own. The pieces follow on the shadow communicator. A header is known
// by its length, and so a message of just that length goes in pieces too. Before
// each header a note with the same contents goes on the shadow, since a probe
// must learn the true length without receiving.

import (
	"encoding/binary"
	"errors"
	"reflect"
	"slices"
	"sync"

	"github.com/halogo/halogo/internal/track"
)

// headerBytes is prime, so only messages of single bytes can have that length.
const headerBytes = 509

// noteBytes is the length of a header's contents.
const noteBytes = 24

// pieceBytes is the length of a piece. Tests lower it.
var pieceBytes = 2 << 20

// Tags on a shadow communicator.
const (
	noteTag = iota
	collectiveTag
	meetingTag
	sentryTag
	rollTag
	creationTag // the library's own, in MPI_Comm_create_group
	firstPieceTag
	pieceTags = 1<<15 - firstPieceTag // MPI guarantees no more
)

type header struct{ id, tag, bytes int }

func (h header) write(dst []byte) {
	for i, v := range [...]int{h.id, h.tag, h.bytes} {
		binary.LittleEndian.PutUint64(dst[8*i:], uint64(v))
	}
}

func readHeader(r region) header {
	word := func(i int) int { return int(binary.LittleEndian.Uint64(r.slice()[8*i:])) }
	return header{word(0), word(1), word(2)}
}

// pipe is a communicator's state for messages in pieces. It is nil in a job that sends none.
type pipe struct {
	sending sync.Mutex // keeps notes in the order of their headers
	sent    int

	receiving sync.Mutex
	notes     map[int][]header // by source: those read whose header has not been received
}

// carries reports whether a message is sent in pieces.
func (p *pipe) carries(m *message) bool {
	return p != nil && m.access == reads && (m.Length == headerBytes || m.Length >= 2*pieceBytes && m.onDevice())
}

// announces reports whether a status is a header's.
func (p *pipe) announces(s Status) bool { return p != nil && s.Count == headerBytes }

// mayGetHeader reads only what is fixed before the request starts.
func (r *Request) mayGetHeader() bool {
	return r.comm.pipe != nil && !r.plain && r.access == writes
}

// addPart starts a message that must end before r does.
func (r *Request) addPart(c *Comm, m message) error {
	n := len(r.parts)
	if r.parts = slices.Grow(r.parts, 1)[:n+1]; r.parts[n] == nil {
		r.parts[n] = &Request{call: "a piece", plain: true, synchronous: r.synchronous}
	}
	part := r.parts[n]
	part.reuse(c, part.call, &m)
	return part.Start()
}

func (r *Request) addPieces(m memory, peer int, h header) error {
	m.Elem = reflect.TypeFor[byte]()
	for at := 0; at < h.bytes; at += pieceBytes {
		piece := message{m.bytes(at, min(pieceBytes, h.bytes-at)), r.access, peer, firstPieceTag + h.id%pieceTags, nil}
		if err := r.addPart(r.comm.shadow, piece); err != nil {
			return err
		}
	}
	return nil
}

func (r *Request) sendPieces() (err error) {
	if r.Allocation != nil { // a refusal must come before the header has left
		if r.reserved, err = (track.Use{Span: r.Span}).Hold(holder); err != nil {
			return err
		}
	}
	if r.header == nil {
		r.header = make([]byte, headerBytes)
	}
	c, p := r.comm, r.comm.pipe
	p.sending.Lock()
	p.sent++
	h := header{p.sent, r.tag, r.Length}
	h.write(r.header)
	if err = r.addPart(c.shadow, message{bytesAt(r.header[:noteBytes]), reads, r.peer, noteTag, nil}); err == nil {
		err = r.addPart(c, message{bytesAt(r.header), reads, r.peer, r.tag, nil})
	}
	p.sending.Unlock()
	if err != nil {
		return err
	}
	return r.addPieces(r.memory, r.peer, h)
}

// receivePieces follows the receipt of a header, whose status r has.
func (r *Request) receivePieces(h header) error {
	source := r.status.Source
	if err := r.comm.takeNote(source, h); err != nil {
		return err
	}
	r.status.Count = h.bytes
	if h.bytes <= r.Length {
		return r.addPieces(r.memory, source, h)
	}
	return errors.Join(r.truncated(), r.addPieces(bytesAt(make([]byte, h.bytes)), source, h)) // the sender must finish
}

// readNote waits for the source's next note, which is on its way. The caller holds the pipe's receiving lock, and so
// this makes no other progress.
func (c *Comm) readNote(source int) error {
	note, err := c.shadow.receiveHeader(noteBytes, source, noteTag)
	if err == nil {
		c.pipe.notes[source] = append(c.pipe.notes[source], note)
	}
	return err
}

// receiveHeader waits for a header or a note that has been sent, and makes no other progress.
func (c *Comm) receiveHeader(bytes, source, tag int) (header, error) {
	room, err := c.session.scratch.take(bytes)
	if err != nil {
		return header{}, err
	}
	defer c.session.scratch.giveBack(room)
	ticket, err := c.engine.irecv(regionOf(room), source, tag)
	for done := false; !done && err == nil; {
		done, err = c.engine.test(ticket)
	}
	return readHeader(regionOf(room)), err
}

// takeNote removes the note of a header that has arrived. It was sent first, so it will come.
func (c *Comm) takeNote(source int, h header) error {
	p := c.pipe
	p.receiving.Lock()
	defer p.receiving.Unlock()
	for !slices.Contains(p.notes[source], h) {
		if err := c.readNote(source); err != nil {
			return err
		}
	}
	p.notes[source] = slices.DeleteFunc(p.notes[source], func(note header) bool { return note == h })
	return nil
}

// announcedLength returns the true length of a message whose header a probe has
// found. It never waits: the note may be late, or another goroutine may have received the message.
func (c *Comm) announcedLength(s Status) (found bool, bytes int, err error) {
	// A receive that has matched an earlier header must take its note first.
	if c.session.receiving(func(r *Request) bool { return r.comm == c && r.mayGetHeader() }) {
		return false, 0, nil
	}
	p := c.pipe
	p.receiving.Lock()
	defer p.receiving.Unlock()
	for {
		if i := slices.IndexFunc(p.notes[s.Source], func(note header) bool { return note.tag == s.Tag }); i >= 0 {
			return true, p.notes[s.Source][i].bytes, nil
		}
		if more, _, err := c.shadow.engine.iprobe(s.Source, noteTag); !more {
			return false, 0, err
		}
		if err := c.readNote(s.Source); err != nil {
			return false, 0, err
		}
	}
}
