package cuda

import (
	"errors"

	"github.com/halogo/halogo/internal/track"
)

// Stream is a queue of work on one device. Work on different streams may overlap.
type Stream struct {
	t      *track.Stream
	device *Device
	graph  *recording // of a capture's stream
	args   argBlock   // of the latest launch, under t's lock
}

var errNoStream = errors.New("the stream is nil, as a job's is when it has no GPU")

// NewStream creates a stream.
func (d *Device) NewStream() (*Stream, error) {
	if d == nil {
		return nil, wrap("NewStream", errNoDevice)
	}
	t, err := track.NewStream(d.t)
	if err != nil {
		return nil, wrap("NewStream", err)
	}
	track.Opened(t, "a stream")
	return &Stream{t: t, device: d}, nil
}

// Device returns the stream's device.
func (s *Stream) Device() *Device {
	if s == nil {
		return nil
	}
	return s.device
}

// Sync waits for all the work on the stream. Results need no Sync; timing does.
func (s *Stream) Sync() error {
	if s == nil {
		return wrap("Stream.Sync", errNoStream)
	}
	return wrap("Stream.Sync", s.t.Sync())
}

// Close waits for the stream's work and, unless the stream is a wrapped one, destroys it.
func (s *Stream) Close() error {
	if s == nil {
		return wrap("Stream.Close", errNoStream)
	}
	track.Closed(s.t)
	return wrap("Stream.Close", s.t.Close())
}
