package device

import (
	"errors"
	"slices"

	"github.com/halogo/halogo/cuda"
)

// Replayer repeats work through recordings. Work first runs by its own launches, in which it may compile, tune and
// allocate, as a capture may not. Once such a run has left its stamp unchanged it is captured, and
// replays while the stamp holds.
type Replayer struct {
	Device Device
	Most   int // recordings to keep, which hold on to their memory; 0 for no limit

	known []*replay // the oldest first
}

type replay struct {
	key       []int
	stamp     int
	recording Recording // nil until the second run
}

// Do queues the work that a key names. The stamp grows whenever a recording goes out of date.
// Do reports whether it has called work; if not, whatever else work does on the host is left to the caller.
func (r *Replayer) Do(key []int, stamp func() int, work cuda.Work) (called bool, err error) {
	now := stamp()
	i := slices.IndexFunc(r.known, func(k *replay) bool { return slices.Equal(k.key, key) })
	if i >= 0 && r.known[i].stamp == now {
		return r.replay(r.known[i], work)
	}
	if i < 0 && r.Most > 0 && len(r.known) == r.Most {
		i = 0
	}
	if i >= 0 {
		err = r.known[i].close()
		r.known = slices.Delete(r.known, i, i+1)
	}
	err = errors.Join(err, work(r.Device.Stream()))
	if err == nil && stamp() == now {
		r.known = append(r.known, &replay{key: slices.Clone(key), stamp: now})
	}
	return true, err
}

func (r *Replayer) replay(k *replay, work cuda.Work) (called bool, err error) {
	if k.recording == nil {
		called = true
		if k.recording, err = r.Device.Capture(Task{Work: work}); err != nil {
			return called, err
		}
	}
	return called || !r.Device.Traits().Queues, k.recording.Launch(r.Device.Stream())
}

func (k *replay) close() error {
	if k.recording == nil {
		return nil
	}
	return k.recording.Close()
}

// Close drops all recordings. The replayer stays usable.
func (r *Replayer) Close() (err error) {
	for _, k := range r.known {
		err = errors.Join(err, k.close())
	}
	r.known = nil
	return err
}
