package track

import (
	"sync"
	"sync/atomic"

	"github.com/halogo/halogo/internal/cu"
	"github.com/halogo/halogo/internal/dl"
)

// Device is a context with what its streams and allocations share.
type Device struct {
	Lib *cu.Lib
	Ctx dl.Context

	Launches, HostWaits, StreamWaits atomic.Int64
	Uploads, Downloads               Traffic

	mu          sync.Mutex
	inUse, peak int64
	// Events are reused and never destroyed, so a goroutine that still waits on
	// one that was given back meets a later record, never a dead handle.
	events []uintptr
}

// DeviceOf returns what lies behind a *cuda.Device. Package cuda sets it.
var DeviceOf func(device any) *Device

// mark is an event that covers a stream's operations up to number seq.
type mark struct {
	event uintptr
	seq   uint64
}

// record moves m to the end of the stream, whose lock the caller holds.
func (m *mark) record(s *Stream) error {
	d := s.Device
	if m.event == 0 {
		event, err := d.takeEvent()
		if err != nil {
			return err
		}
		m.event = event
	}
	if err := d.Lib.Check("cuEventRecord", d.Lib.EventRecord(d.Ctx, m.event, s.Handle)); err != nil {
		return err
	}
	m.seq = s.issued
	return nil
}

func (d *Device) takeEvent() (event uintptr, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if n := len(d.events); n > 0 {
		event, d.events = d.events[n-1], d.events[:n-1]
		return event, nil
	}
	err = d.Lib.Check("cuEventCreate", d.Lib.EventCreate(d.Ctx, &event, cu.CU_EVENT_DISABLE_TIMING))
	return event, err
}

func (d *Device) giveBack(m *mark) {
	if m.event == 0 {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.events = append(d.events, m.event)
	*m = mark{}
}
