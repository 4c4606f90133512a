package track

import (
	"sync"

	"github.com/halogo/halogo/internal/native/cu"
)

// eventPool reuses events. A device's are never destroyed, so a goroutine that
// still waits on one that was given back meets a later record, never a dead
// handle. A capture has a pool of its own, as its records must not be waited on.
type eventPool struct {
	mu        sync.Mutex
	idle, all []uintptr
}

// mark is an event that covers a stream's operations up to number seq.
type mark struct {
	event uintptr
	seq   uint64
}

// record moves m to the end of the stream, whose lock the caller holds.
func (m *mark) record(s *Stream) error {
	d := s.Device
	if m.event == 0 {
		if err := d.Check("cuEventCreate", s.events.take(d, &m.event)); err != nil {
			return err
		}
	}
	if err := d.Check("cuEventRecord", d.Lib.EventRecord(d.Ctx, m.event, s.Handle)); err != nil {
		return err
	}
	m.seq, s.marked = s.issued, s.issued
	return nil
}

func (p *eventPool) take(d *Device, event *uintptr) (code int32) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if n := len(p.idle); n > 0 {
		*event, p.idle = p.idle[n-1], p.idle[:n-1]
	} else if code = d.Lib.EventCreate(d.Ctx, event, cu.CU_EVENT_DISABLE_TIMING); code == 0 {
		p.all = append(p.all, *event)
	}
	return code
}

func (p *eventPool) giveBack(m *mark) {
	if m.event == 0 {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, m.event)
	*m = mark{}
}
