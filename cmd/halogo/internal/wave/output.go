package wave

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cmd/halogo/internal/cli"
	"github.com/halogo/halogo/internal/atomicfile"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil/checkpoint"
)

// outputs lists the shot's files.
func (t *shot) outputs() []string {
	if t.png == "" {
		return []string{t.out}
	}
	return []string{t.out, t.png}
}

// checkOutputs finds now what would otherwise fail, or destroy the input, after the run.
func (t *shot) checkOutputs() error {
	for _, one := range t.all() {
		for _, path := range one.outputs() {
			if err := t.checkName(path); err != nil {
				return err
			}
			if t.resume {
				removeDrafts(path)
			}
		}
		if !t.resume && one.checkpoints() != nil {
			return cli.Badf("%s holds checkpoints: give --resume to continue that run, or use another folder",
				one.folder)
		}
		if err := cli.CheckOutputs(one.out, one.png); err != nil {
			return err
		}
	}
	return nil
}

func (t *shot) checkName(path string) error {
	for what, files := range map[string][]string{
		"model": t.vp.files, "receivers' positions": {t.receiverFile}, "shots' positions": {t.shotFile},
		"wavelet": {t.waveletFile},
	} {
		if slices.ContainsFunc(files, func(file string) bool { return file != "" && cli.SameFile(path, file) }) {
			return cli.Badf("writing %s would overwrite the %s", path, what)
		}
	}
	ours, _ := filepath.Match("step-*.h5", filepath.Base(path))
	if ours && t.folder != "" && cli.SameFile(filepath.Dir(path), t.folder) {
		return cli.Badf("%s is named like a checkpoint, and in their folder", path)
	}
	return nil
}

// removeDrafts removes those of a file that killed attempts left. A new one shows how they are named.
func removeDrafts(path string) {
	draft, err := atomicfile.New(path)
	if err != nil {
		return // cli.CheckOutputs tells the user
	}
	defer draft.Discard()
	dir, name := filepath.Split(draft.Path)
	stem := name[:strings.LastIndexByte(name, '-')+1]
	files, _ := os.ReadDir(dir + ".") // at worst they stay
	for _, file := range files {
		if strings.HasPrefix(file.Name(), stem) && len(file.Name()) == len(name) {
			_ = os.Remove(dir + file.Name())
		}
	}
}

// logFolder is where the traces gather: on a disk that the user chose, since the temporary folder may be memory.
func (t *shot) logFolder() string { return cmp.Or(t.folder, filepath.Dir(t.out)) }

// checkRoom fails now if the records of so many shots are sure to fill a disk later.
func (t *shot) checkRoom(shots int) error {
	rows := t.steps / t.recordEvery
	record := float64(rows) * float64(t.receiverCount()) * float64(t.precision/8)
	need := map[string]float64{t.logFolder(): record * float64(min(shots, t.groups))}
	need[filepath.Dir(t.out)] += record * float64(shots)
	for _, dir := range slices.Sorted(maps.Keys(need)) {
		var disk syscall.Statfs_t
		if syscall.Statfs(dir, &disk) != nil || disk.Blocks == 0 { // some file systems do not tell
			continue
		}
		if free := float64(disk.Bavail) * float64(disk.Bsize); need[dir] > free {
			return fmt.Errorf("the record of %d rows at %s does not fit: it needs %.3g GB in the folder %s, which has %.3g GB free; "+
				"use fewer --steps, --record-every or --receivers", rows, cli.Count(t.receiverCount(), "receiver"), need[dir]/1e9, dir, free/1e9)
		}
	}
	return nil
}

// save writes the file of --out. Nothing in it depends on the number of ranks, groups or attempts.
func (s *solver[T]) save(job *bind.Job) (err error) {
	if !isSEGY(s.out) {
		return s.writeHDF5(job)
	}
	if job.World.Rank() == 0 {
		err = s.writeSEGY(4 * chunkPoints)
	}
	return mpi.Agree(job.World, err)
}

func (s *solver[T]) writeHDF5(job *bind.Job) error {
	w, err := checkpoint.Create(job.World, s.out)
	if err != nil {
		return err
	}
	// A writer remembers its first failure, which Commit returns.
	_ = checkpoint.WriteLog(w, "receivers", s.traces)
	_ = checkpoint.Write(w, "u", s.u, s.inside)
	_ = w.SetAttr("u", "spacing", s.spacing)
	if s.positions != nil {
		_ = checkpoint.WriteArray(w, "receiver_positions", []int{len(s.positions), len(s.shape)}, slices.Concat(s.positions...))
	} else {
		_ = w.SetAttr("", "receiver_depth", s.receiverDepth)
	}
	for _, a := range []struct {
		name  string
		value any
	}{
		{"model", s.vp.name}, {"spacing", s.spacing}, {"order", s.order}, {"dt", s.dt}, {"steps", s.steps}, {"freq", s.freq},
		{"source", s.source}, {"record_every", s.recordEvery}, {"damping", s.damping}, {"free_surface", s.freeSurface},
		{"precision", s.precision},
	} {
		if a.name != "freq" || s.signature == nil {
			_ = w.SetAttr("", a.name, a.value)
		}
	}
	if s.signature != nil {
		_ = w.SetAttr("", "wavelet", s.signature.String())
		_ = w.SetAttr("", "start_time", s.start())
	}
	if s.cpml {
		_ = w.SetAttr("", "cpml", true)
	}
	if s.sinc > 0 {
		_ = w.SetAttr("", "sinc", s.sinc)
	}
	if s.number > 0 {
		_ = w.SetAttr("", "shot", s.number)
		_ = w.SetAttr("", stampAttribute, strings.Join(s.stamp(), "\n"))
	}
	return w.Commit()
}
