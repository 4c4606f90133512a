package wave

import (
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/halogo/halogo/cmd/halogo/internal/cli"
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil/checkpoint"
)

// saver looks after the folder of --checkpoint.
type saver struct {
	saving
	world      *mpi.Comm
	series     *checkpoint.Series
	foreground bool // there is no room for a snapshot
}

// openSaver returns nil without --checkpoint.
func openSaver(world *mpi.Comm, s settings) (*saver, error) {
	if s.folder == "" {
		return nil, nil
	}
	series, err := checkpoint.NewSeries(world, s.folder, s.keep)
	if err != nil {
		return nil, cli.Badf("--checkpoint %s: %w", s.folder, err)
	}
	steps, err := series.Steps()
	if len(steps) > 0 && !s.resume {
		err = cli.Badf("%s holds checkpoints, up to step %d: give --resume to continue that run, or use another folder", s.folder, steps[len(steps)-1])
	}
	if err != nil {
		return nil, errors.Join(err, series.Close())
	}
	return &saver{saving: s.saving, world: world, series: series}, nil
}

// parameters are all that decides the result. They bear the flags' names, by which a refusal then speaks.
func (t *shot) parameters() map[string]any {
	p := map[string]any{
		"--model": fmt.Sprintf("speeds with the digest %016x", t.speeds.digest), "--shape": cli.List(t.shape), "--spacing": cli.List(t.spacing),
		"--order": t.order, "--dt": t.dt, "--freq": t.freq, "--source": cli.List(t.source), "--damping": t.damping,
		"--free-surface": t.freeSurface, "--precision": t.precision, "--record-every": t.recordEvery,
		"--receivers": "not given", "--receiver-depth": t.receiverDepth,
	}
	if t.positions != nil {
		p["--receivers"], p["--receiver-depth"] = t.positionsDigest, "not given"
	}
	// A checkpoint is not refused for a parameter that only it has, so these go into those that every run has.
	if t.signature != nil {
		p["--freq"] = fmt.Sprint("replaced by --wavelet, ", t.signature)
	}
	if t.cpml {
		p["--damping"] = fmt.Sprint("replaced by --cpml ", t.damping)
	}
	if t.sinc > 0 {
		p["--source"] = fmt.Sprint(cli.List(t.source), " with --sinc ", t.sinc)
	}
	return p
}

func digestOf(positions [][]float64) string {
	sum := sha256.Sum256(fmt.Append(nil, positions)) // the shortest decimals that give the same bits
	return fmt.Sprintf("%s with the digest %x", cli.Count(len(positions), "position"), sum[:8])
}

// begin loads the newest good checkpoint, if one is asked for, and returns its step. It makes ready to save up to the step last.
func (s *saver) begin(state checkpoint.State, last int) (step int, err error) {
	if s.resume {
		if err := s.load(&state, last); err != nil {
			return 0, err
		}
	}
	if (state.Step/s.every+1)*s.every >= last {
		return state.Step, nil // no save will be in the background
	}
	if err = s.series.Reserve(state); errors.Is(err, cuda.ErrOutOfMemory) {
		say(s.world, "a snapshot of the field does not fit in memory, so the time loop waits for each checkpoint")
		s.foreground, err = true, s.series.Reserve(checkpoint.State{}) // which frees the part that did fit
	}
	return state.Step, err
}

func (s *saver) load(state *checkpoint.State, last int) error {
	resumed, err := s.series.Resume(state)
	if errors.Is(err, checkpoint.ErrMismatch) {
		return cli.Badf("%w; give what that run had, or use another folder", errors.Unwrap(err))
	} else if err != nil {
		return err
	}
	for _, why := range resumed.PassedOver {
		say(s.world, "passed over %v", why)
	}
	switch {
	case state.Step > last:
		return cli.Badf("%s is at step %d, beyond --steps %d: give at least that many, or use another folder", resumed.Path, state.Step, last)
	case resumed.Path == "":
		say(s.world, "%s has no checkpoint yet: starting afresh", s.folder)
	default:
		say(s.world, "resuming from %s, at step %d of %d", resumed.Path, state.Step, last)
	}
	return nil
}

// save returns only once the checkpoint is on the disk if it is an attempt's last.
func (s *saver) save(state checkpoint.State, last bool) error {
	if last || s.foreground {
		return s.series.Save(state)
	}
	return s.series.Start(state)
}

func (s *saver) wait() error {
	if s == nil {
		return nil
	}
	return s.series.Wait()
}

func (s *saver) close() error {
	if s == nil {
		return nil
	}
	return s.series.Close()
}
