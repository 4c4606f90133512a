package wave

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cmd/halogo/internal/cli"
	"github.com/halogo/halogo/cmd/halogo/internal/picture"
	"github.com/halogo/halogo/internal/atomicfile"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/checkpoint"
)

// checkOutputs finds now what would otherwise fail, or destroy the model, after the run.
func (t *shot) checkOutputs() error {
	paths := []string{t.out}
	if t.png != "" {
		paths = append(paths, t.png)
	}
	for _, path := range paths {
		if slices.ContainsFunc(t.vp.files, func(file string) bool { return sameFile(path, file) }) {
			return cli.Badf("writing %s would overwrite the model", path)
		}
		draft, err := atomicfile.New(path)
		if err != nil {
			return cli.Bad(err)
		}
		draft.Discard()
	}
	if t.png != "" && sameFile(t.out, t.png) {
		return cli.Badf("--out and --png name the same file")
	}
	return nil
}

// sameFile compares files, or where one does not exist yet, their names and folders.
func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	if errA == nil && errB == nil {
		return os.SameFile(infoA, infoB)
	}
	return filepath.Base(a) == filepath.Base(b) && a != filepath.Dir(a) && sameFile(filepath.Dir(a), filepath.Dir(b))
}

// save writes the HDF5 file. Nothing in it depends on the number of ranks.
func (s *solver[T]) save(job *bind.Job, traces []T) error {
	w, err := checkpoint.Create(job.World, s.out)
	if err != nil {
		return err
	}
	// A writer remembers its first failure, which Commit returns.
	_ = checkpoint.WriteArray(w, "receivers", traces, append([]int{s.steps}, s.columns().Shape()...))
	_ = checkpoint.Write(w, "u", s.u, s.inside)
	_ = w.SetAttr("u", "spacing", s.spacing)
	for _, a := range []struct {
		name  string
		value any
	}{
		{"model", s.vp.name}, {"spacing", s.spacing}, {"order", s.order}, {"dt", s.dt}, {"steps", s.steps}, {"freq", s.freq},
		{"source", s.source}, {"receiver_depth", s.receiverDepth}, {"damping", s.damping}, {"free_surface", s.freeSurface},
		{"precision", s.precision},
	} {
		_ = w.SetAttr("", a.name, a.value)
	}
	return w.Commit()
}

// draw writes the picture: in 3-D, of the vertical plane nearest to the source.
func (s *solver[T]) draw(job *bind.Job, traces []T) error {
	z := s.depthAxis()
	section := stencil.Box{Lo: slices.Clone(s.inside.Lo), Hi: slices.Clone(s.inside.Hi)}
	p := picture.Shot{
		Title: fmt.Sprintf("Acoustic shot, %s model: %g Hz, order %d", filepath.Base(s.vp.name), s.freq, s.order),
		Time:  float64(s.steps) * s.dt, SourceX: s.source[0], SourceZ: s.source[z], ReceiverZ: s.receiverDepth,
	}
	y, ny := 0, 1
	if z == 2 {
		y, ny = int(math.Round(s.source[1]/s.spacing[1])), s.shape[1]
		section.Lo[1], section.Hi[1] = section.Lo[1]+y, section.Lo[1]+y+1
		p.Section = fmt.Sprintf("y = %g m", float64(y)*s.spacing[1])
	}
	field, err := s.u.Gather(section)
	if err != nil || job.World.Rank() != 0 {
		return mpi.Agree(job.World, err)
	}

	nx := s.shape[0]
	panel := func(rows int, y0, dy float64) picture.Panel {
		return picture.Panel{Values: make([]float64, nx*rows), Columns: nx, Rows: rows, DX: s.spacing[0], Y0: y0, DY: dy}
	}
	p.Model, p.Wavefield, p.Record = panel(s.shape[z], 0, s.spacing[z]), panel(s.shape[z], 0, s.spacing[z]), panel(s.steps, s.dt, s.dt)
	for n, v := range field {
		p.Wavefield.Values[n] = float64(v)
	}
	for n := range p.Record.Values {
		p.Record.Values[n] = float64(traces[(n%s.steps*nx+n/s.steps)*ny+y])
	}
	if err = s.vp.read(p.Model.Values, s.inModel(section)); err == nil {
		err = writePNG(s.png, p)
	}
	return mpi.Agree(job.World, err)
}

func writePNG(path string, p picture.Shot) error {
	draft, err := atomicfile.New(path)
	if err != nil {
		return err
	}
	defer draft.Discard()
	f, err := os.Create(draft.Path)
	if err != nil {
		return err
	}
	if err := errors.Join(p.WritePNG(f), f.Close()); err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return draft.Commit()
}
