package wave

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/halogo/halogo/cmd/halogo/internal/cli"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil/checkpoint"
	"github.com/halogo/halogo/stencil/segy"
)

// stampAttribute holds the stamp in an HDF5 file.
const stampAttribute = "settings"

// readShots takes the sources from --shots, and settles the number of groups.
func (t *shot) readShots(world *mpi.Comm) (err error) {
	if t.shotFile != "" {
		t.sources, err = t.readPositionFile(world, "--shots", t.shotFile)
	}
	ranks := world.Size()
	switch {
	case err != nil:
		return err
	case t.groups > ranks:
		return cli.Badf("--groups is %d, but the job has %s", t.groups, cli.Count(ranks, "rank"))
	case t.groups == 0:
		t.groups = min(ranks, len(t.all()))
		for ranks%t.groups != 0 {
			t.groups--
		}
	}
	return nil
}

// all returns the run's shots: those of --shots, each with its own files, or else the only one.
func (t *shot) all() (shots []*shot) {
	if t.sources == nil {
		return []*shot{t}
	}
	for i, source := range t.sources {
		one := *t
		one.number, one.source = i+1, source
		one.out, one.png = numbered(t.out, i+1), numbered(t.png, i+1)
		if t.folder != "" {
			one.folder = filepath.Join(t.folder, numbered("shot", i+1))
		}
		shots = append(shots, &one)
	}
	return shots
}

// numbered turns shot.sgy into shot-0001.sgy.
func numbered(path string, number int) string {
	if path == "" {
		return ""
	}
	extension := filepath.Ext(path)
	return fmt.Sprintf("%s-%04d%s", strings.TrimSuffix(path, extension), number, extension)
}

// stamp lists all that decides the result, in lines that fit SEG-Y's text.
func (t *shot) stamp() (lines []string) {
	p := t.parameters()
	p["--steps"] = t.steps
	for _, name := range slices.Sorted(maps.Keys(p)) {
		for part := range slices.Chunk(fmt.Append(nil, name, ": ", p[name]), 76) {
			lines = append(lines, strings.TrimRight(string(part), " "))
		}
	}
	return lines
}

// left returns the shots that remain to be fired, alike on all ranks. The crews share the looking.
func (t *shot) left(c *crew) (shots []*shot, err error) {
	all := t.all()
	done := make([]int, len(all))
	for i := c.index; i < len(all) && t.sources != nil && t.resume && err == nil; i += c.count {
		var finished bool
		finished, err = all[i].finished(c.job.World)
		if finished {
			done[i] = 1
			all[i].removeCheckpoints(c.job.World)
		}
	}
	if err := c.agree(err); err != nil {
		return nil, err
	}
	if err := mpi.Allreduce(c.all, done, done, mpi.Max); err != nil {
		return nil, err
	}
	for i, one := range all {
		if done[i] == 0 {
			shots = append(shots, one)
		}
	}
	return shots, nil
}

// finished reports whether an earlier attempt has written the shot's files. One from another run is an error.
func (t *shot) finished(world *mpi.Comm) (bool, error) {
	there := make([]bool, 2)
	for i, path := range []string{t.out, t.png} {
		if world.Rank() == 0 {
			_, err := os.Stat(path)
			there[i] = !errors.Is(err, fs.ErrNotExist)
		}
	}
	if err := mpi.Bcast(world, there, 0); err != nil || !there[0] {
		return false, err
	}
	found, err := t.readStamp(world)
	if err == nil {
		err = compareStamps(found, t.stamp())
	}
	if err := mpi.Agree(world, err); err != nil {
		return false, cli.Badf("--resume cannot keep %s: %w; remove it, or give another --out", t.out, err)
	}
	return t.png == "" || there[1], nil
}

func compareStamps(found, wanted []string) error {
	for _, line := range wanted {
		name, _, _ := strings.Cut(line, ": ")
		at := slices.IndexFunc(found, func(other string) bool { return strings.HasPrefix(other, name) })
		switch {
		case slices.Contains(found, line):
		case at < 0:
			return errors.New("it is not from this run")
		default:
			return fmt.Errorf("it has %q, and this run %q", found[at], line)
		}
	}
	return nil
}

func (t *shot) readStamp(world *mpi.Comm) ([]string, error) {
	if !isSEGY(t.out) {
		file, err := checkpoint.Open(world, t.out)
		if err != nil {
			return nil, err
		}
		value, err := file.Attr(stampAttribute)
		return strings.Split(fmt.Sprint(value), "\n"), errors.Join(err, file.Close())
	}
	file, err := segy.Open(t.out)
	if err != nil {
		return nil, err
	}
	info := file.Info()
	if compareStamps(info.Text, t.stamp()) == nil && info.Traces != t.receiverCount() {
		err = fmt.Errorf("it has %d of %d traces", info.Traces, t.receiverCount())
	}
	return info.Text, errors.Join(err, file.Close())
}

// checkpoints lists those in the folder of a shot of --shots.
func (t *shot) checkpoints() (paths []string) {
	if t.number == 0 || t.folder == "" {
		return nil
	}
	names, _ := fs.Glob(os.DirFS(t.folder), "step-*.h5*") // the pattern is well formed
	for _, name := range names {
		paths = append(paths, filepath.Join(t.folder, name))
	}
	return paths
}

// removeCheckpoints is for a shot of --shots whose files are written. Those of all shots could fill any disk.
func (t *shot) removeCheckpoints(world *mpi.Comm) {
	if t.folder == "" || world.Rank() != 0 {
		return
	}
	for _, path := range append(t.checkpoints(), filepath.Join(t.folder, "series.xmf"), t.folder) {
		_ = os.Remove(path) // at worst it stays
	}
}
