package wave

import (
	"errors"
	"fmt"

	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/checkpoint"
)

// simulate has a crew fire its share of the shots. The model is loaded once for all of them.
func simulate[T stencil.Real](c *crew, t *shot, saves *saver) (sum tally, err error) {
	grid, err := t.newGrid(c.job)
	if err := c.agree(err); err != nil {
		return sum, err
	}
	defer func() { err = errors.Join(err, grid.Close()) }()
	s, err := newSolver[T](t, grid)
	if err := c.agree(err); err != nil {
		return sum, err
	}
	if err := t.survey(c, grid.Owned()); err != nil {
		return sum, err
	}
	if err := c.agree(s.compile()); err != nil {
		return sum, err
	}
	shots, err := t.left(c)
	if err != nil {
		return sum, err
	}
	sum.left = len(shots)
	if c.all.Rank() == 0 {
		err = t.checkRoom(len(shots))
	}
	if err := c.agree(err); err != nil {
		return sum, err
	}
	if err := s.load(); err != nil {
		return sum, err
	}
	if t.sources == nil {
		return sum, s.fire(c, saves, &sum)
	}
	for i := c.index; i < len(shots) && c.signal == 0; i += c.count {
		if err := s.turnTo(shots[i]); err != nil {
			return sum, err
		}
		if err := s.fireOneOfMany(c, &sum); err != nil && !errors.As(err, new(stopped)) {
			return sum, fmt.Errorf("shot %d: %w", s.number, err)
		}
	}
	return sum, nil
}

func (s *solver[T]) fireOneOfMany(c *crew, sum *tally) error {
	saves, err := openSaver(c.job.World, s.settings)
	if err != nil {
		return err
	}
	err = s.fire(c, saves, sum)
	if failed := saves.close(); failed != nil && (err == nil || errors.As(err, new(stopped))) {
		return failed
	}
	if err != nil {
		return err
	}
	s.removeCheckpoints(c.job.World)
	say(c.job.World, "wrote %s", s.out)
	sum.fired++
	return nil
}

// fire makes the files of the solver's shot, or as much headway as it is allowed.
func (s *solver[T]) fire(c *crew, saves *saver, sum *tally) (err error) {
	aside, err := c.job.World.Dup() // the log is appended to while the time loop looks for signals
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, aside.Close()) }()
	s.traces, err = checkpoint.NewLog[T](aside, s.logFolder(), s.rowShape()...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, saves.wait(), s.traces.Close()) }() // a save reads the log

	a := &attempt[T]{solver: s, crew: c, saves: saves}
	for _, phase := range []func() error{a.resume, func() error { return a.run(sum) }} {
		if err := a.heed(); err != nil {
			return err
		}
		if err := phase(); err != nil {
			return err
		}
	}
	// From here on a signal is too late: the files are finished.
	if err := s.save(c.job); err != nil || s.png == "" {
		return err
	}
	return s.draw(c.job)
}
