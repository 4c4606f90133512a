package checkpoint

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/halogo/halogo/internal/sharedfile"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// Series is the checkpoints of one run, in a folder that all ranks reach, and which it keeps to itself until Close.
// Beside them it keeps series.xmf, which ParaView and VisIt open. It serves one goroutine at a time.
type Series struct {
	comm    *mpi.Comm // its own, so that a save's messages cannot meet the time loop's
	folder  folder
	pending chan error        // the outcome of the save in the background, if there is one
	stages  map[any]io.Closer // the snapshots' memory, by field
	closed  bool
}

// NewSeries opens the folder, or makes it, and clears what a killed save left there.
// If another series has the folder, in any job that still lives, it fails and changes nothing.
// After each save, the newest keep checkpoints stay, or all if keep is 0.
func NewSeries(c *mpi.Comm, dir string, keep int) (*Series, error) {
	if c == nil {
		return nil, errors.New("checkpoint.NewSeries: the communicator is nil")
	}
	if err := mesh.SameEverywhere(c, "series", fmt.Sprintf("%d kept in %s", keep, filepath.Clean(dir))); err != nil {
		return nil, wrap("NewSeries", err)
	}
	s := &Series{folder: folder{dir: dir, keep: keep, frames: map[int]frame{}}, stages: map[any]io.Closer{}}
	var err error
	if keep < 0 {
		err = fmt.Errorf("cannot keep %d checkpoints", keep)
	} else if c.Rank() == 0 {
		err = s.folder.open()
	}
	if err = mpi.Agree(c, err); err == nil {
		s.comm, err = c.Dup()
	}
	if err != nil {
		s.folder.claim.Release()
		return nil, wrap("NewSeries", err)
	}
	return s, nil
}

// wait ends the save in the background, and reports a series that cannot be used.
func (s *Series) wait() (err error) {
	if s == nil || s.comm == nil {
		return errors.New("the series is nil")
	} else if s.closed {
		return fs.ErrClosed
	}
	if s.pending != nil {
		if err, s.pending = <-s.pending, nil; err != nil {
			return fmt.Errorf("the save in the background: %w", err)
		}
	}
	return nil
}

// Wait returns once the save in the background, if any, is on the disk, or with its error.
func (s *Series) Wait() error { return wrap("Series.Wait", s.wait()) }

// Steps returns those of the checkpoints in the folder, oldest first, whether they are good or not.
func (s *Series) Steps() ([]int, error) {
	steps, err := s.steps()
	return steps, wrap("Series.Steps", err)
}

func (s *Series) steps() (steps []int, err error) {
	if err := s.wait(); err != nil {
		return nil, err
	}
	if s.comm.Rank() == 0 {
		steps, err = s.folder.steps()
	}
	count := []int{len(steps)}
	if err = mpi.Agree(s.comm, err); err == nil {
		err = mpi.Bcast(s.comm, count, 0)
	}
	if err != nil {
		return nil, err
	}
	steps = append(steps, make([]int, count[0]-len(steps))...)
	return steps, mpi.Bcast(s.comm, steps, 0)
}

// Resumed says where a state came from.
type Resumed struct {
	Path       string  // empty if the folder has no checkpoint yet
	PassedOver []error // why each newer one was not taken
}

// Resume loads the newest checkpoint that is not damaged. If there is none at all, it leaves the
// state alone. If all are damaged, or the one to be taken does not suit the state, that is an error.
// The next save renames those passed over to end in ".damaged".
func (s *Series) Resume(state *State) (r Resumed, err error) {
	steps, err := s.steps()
	if err == nil && len(steps) == 0 {
		_, err = loadable(s.comm, state) // so that the first attempt fails, not the second
	}
	if err != nil {
		return r, wrap("Series.Resume", err)
	}
	for i, step := range slices.Backward(steps) {
		if err = load(s.comm, s.folder.path(step), state, step); err == nil {
			r.Path, s.folder.damaged = s.folder.path(step), steps[i+1:]
		}
		if !errors.Is(err, ErrDamaged) {
			return r, wrap("Series.Resume", err)
		}
		r.PassedOver = append(r.PassedOver, err)
	}
	if r.PassedOver != nil {
		err = fmt.Errorf("no checkpoint in %s is good; move them away to start afresh: %w", s.folder.dir, errors.Join(r.PassedOver...))
	}
	return r, wrap("Series.Resume", err)
}

// prepare checks a state that is to be saved.
func (s *Series) prepare(state State) (*save, error) {
	err := s.wait()
	if err != nil {
		return nil, err
	}
	if s.comm.Rank() == 0 {
		err = s.folder.admits(state.Step)
	}
	if err := mpi.Agree(s.comm, err); err != nil {
		return nil, err
	}
	return newSave(s.comm, state)
}

func (s *Series) write(save *save) (err error) {
	if s.comm.Rank() == 0 {
		err = s.folder.setAside()
	}
	step := save.attrs[stepAttr].(int)
	if err = mpi.Agree(s.comm, err); err == nil {
		err = save.write(s.comm, s.folder.path(step))
	}
	if err == nil && s.comm.Rank() == 0 {
		err = s.folder.tidy(step, save.header)
	}
	return errors.Join(sharedfile.Rest(s.comm), mpi.Agree(s.comm, err))
}

// Save adds a checkpoint, as the function [Save] writes it. Its step must not be before the newest one's.
// If a save in the background has failed, it returns that error and saves nothing.
func (s *Series) Save(state State) error {
	save, err := s.prepare(state)
	if err == nil {
		err = s.write(save)
	}
	return wrap("Series.Save", err)
}

// Start is Save in the background. It takes a snapshot of the fields in host memory, after which they may
// change. On a GPU it only queues that copy. A failure surfaces, on all ranks, at the series' next call.
func (s *Series) Start(state State) error {
	save, err := s.prepare(state)
	if err == nil {
		err = s.snapshot(save, true)
	}
	if err == nil {
		outcome := make(chan error, 1)
		s.pending = outcome
		save.holdLogs(1)
		go func() {
			err := s.write(save)
			save.holdLogs(-1)
			outcome <- err
		}()
	}
	return wrap("Series.Start", err)
}

// Reserve takes the memory for the snapshots of a state now, which the first Start would otherwise do.
func (s *Series) Reserve(state State) error {
	err := s.wait()
	if err != nil {
		return wrap("Series.Reserve", err)
	}
	save, err := newSave(s.comm, state)
	if err == nil {
		err = s.snapshot(save, false)
	}
	return wrap("Series.Reserve", err)
}

func (s *Series) snapshot(save *save, take bool) (err error) {
	err = s.release(save.entries) // first, so that the memory of fields that have gone serves the new ones
	for _, e := range save.entries {
		if l, ok := e.array.(changing); ok && err == nil {
			if err = l.snapshot(s.stages, take); err != nil {
				err = fmt.Errorf("%s: %w", e.name, err)
			}
		}
	}
	return mpi.Agree(s.comm, err)
}

// release frees the snapshots of all fields but some.
func (s *Series) release(kept []entry) (err error) {
	for key, stage := range s.stages {
		if !slices.ContainsFunc(kept, func(e entry) bool { return e.key == key }) {
			err = errors.Join(err, stage.Close())
			delete(s.stages, key)
		}
	}
	return err
}

// Close waits for the save in the background, returns its error, frees the snapshots and gives up the folder.
func (s *Series) Close() error {
	err := s.wait()
	if s != nil && s.comm != nil && !s.closed {
		s.closed = true
		s.folder.claim.Release()
		err = errors.Join(err, s.release(nil), s.comm.Close())
	}
	return wrap("Series.Close", err)
}
