package cuda

import (
	"errors"
	"fmt"
	"sync"

	"github.com/halogo/halogo/internal/native/cu"
	"github.com/halogo/halogo/internal/track"
)

// Graph is recorded work that one cheap call replays. A replay is ordered like
// any other use of the memory involved. The graph keeps that memory, and its
// kernels' modules, alive even after their Close.
type Graph struct {
	device *Device

	mu        sync.Mutex
	recording *recording // nil once closed
	exec      *executable
}

// executable is an instantiated graph. Its replays write life, so that it outlives them.
type executable struct {
	handle uintptr
	life   *track.Allocation
}

// recording is a capture with its launches that have Live arguments.
type recording struct {
	*track.Capture
	mu   sync.Mutex
	live []*liveLaunch
}

// Capture records what work queues on the stream that it is given, without
// running it. That stream is the capture's own and ends with it, so other
// goroutines cannot disturb it; work on any other stream runs at once, as ever.
// Inside, whatever needs results or new memory is the error [ErrCapturing].
func (d *Device) Capture(work Work) (*Graph, error) {
	if d == nil {
		return nil, wrap("Device.Capture", errNoDevice)
	}
	r, err := d.record(work)
	if err != nil {
		return nil, wrap("Device.Capture", err)
	}
	exec, err := d.instantiate(r)
	if err != nil {
		return nil, wrap("Device.Capture", errors.Join(err, r.Release()))
	}
	g := &Graph{device: d, recording: r, exec: exec}
	r.Uses = append(r.Uses, track.Use{Span: exec.life.Whole(), Writes: true})
	track.Opened(g, "a graph")
	return g, nil
}

func (d *Device) record(work Work) (r *recording, err error) {
	if work == nil {
		return nil, errNoWork
	}
	capture, err := track.BeginCapture(d.t)
	if err != nil {
		return nil, err
	}
	open := &recording{Capture: capture}
	defer func() { // after a panic too, or the memory would stay captured
		if err = errors.Join(err, capture.End()); err != nil || r == nil {
			r, err = nil, errors.Join(err, open.Release())
		}
	}()
	return open, work(&Stream{t: capture.Root, device: d, graph: open})
}

func (d *Device) instantiate(r *recording) (*executable, error) {
	e := &executable{life: track.New(d.t, track.Graph, 0, 0)}
	return e, d.t.Check("cuGraphInstantiate", d.t.Lib.GraphInstantiateWithFlags(d.t.Ctx, &e.handle, r.Graph, 0))
}

func (e *executable) close() error {
	d := e.life.Device
	return e.life.Close(func() error { return d.Check("cuGraphExecDestroy", d.Lib.GraphExecDestroy(d.Ctx, e.handle)) })
}

// use calls f on a graph that is open.
func (g *Graph) use(call string, f func() error) error {
	if g == nil {
		return wrap(call, errors.New("the graph is nil"))
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.recording == nil {
		return wrap(call, fmt.Errorf("graph: %w", ErrClosed))
	}
	return wrap(call, f())
}

// Launch queues a replay, with the values that the [Live] arguments have now.
func (g *Graph) Launch(s *Stream) error {
	return g.use("Graph.Launch", func() error {
		if s == nil {
			return errNoStream
		} else if s.device != g.device {
			return errors.New("the stream is on another device than the graph")
		}
		d := g.device.t
		err := g.recording.Replay(s.t, func() error {
			for _, l := range g.recording.live {
				if err := l.refresh(g.exec.handle); err != nil {
					return err
				}
			}
			return d.Check("cuGraphLaunch", d.Lib.GraphLaunch(d.Ctx, g.exec.handle, s.t.Handle))
		})
		if err != nil {
			return err
		}
		return s.t.Settle()
	})
}

// Update replaces the graph's work, such as to give it other buffers or shapes.
// Replays that are queued stay as they were. If the new work has the same
// structure and no Live arguments, this is cheaper than a new graph. If it fails, the old work stays.
func (g *Graph) Update(work Work) error {
	if err := g.use("Graph.Update", func() error { return nil }); err != nil {
		return err
	}
	r, err := g.device.record(work) // without the lock, since work may call g
	if err != nil {
		return wrap("Graph.Update", err)
	}
	taken := false
	defer func() {
		if !taken {
			_ = r.Release() // the graph was closed meanwhile, which is the error
		}
	}()
	return g.use("Graph.Update", func() (err error) {
		taken = true
		d, exec := g.device.t, g.exec
		var result cu.UpdateResult
		// An executable knows its nodes only by the graph that it was made from, and Live needs them.
		code := int32(cu.CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE)
		if len(r.live) == 0 {
			code = d.Lib.GraphExecUpdate(d.Ctx, exec.handle, r.Graph, &result)
		}
		if err = d.Check("cuGraphExecUpdate", code); code == cu.CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE {
			exec, err = g.device.instantiate(r)
		}
		if err != nil {
			return errors.Join(err, r.Release())
		}
		if exec != g.exec {
			err = g.exec.close()
		}
		err = errors.Join(err, g.recording.Release())
		r.Uses = append(r.Uses, track.Use{Span: exec.life.Whole(), Writes: true})
		g.recording, g.exec = r, exec
		return err
	})
}

// Close waits for the graph's replays and destroys it.
func (g *Graph) Close() error {
	return g.use("Graph.Close", func() error {
		err := errors.Join(g.exec.close(), g.recording.Release())
		g.recording = nil
		track.Closed(g)
		return err
	})
}
