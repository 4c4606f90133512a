package checkpoint

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"syscall"

	"github.com/halogo/halogo/internal/native/hdf5"
	"github.com/halogo/halogo/mpi"
)

// Load sets the state from the checkpoint at path, whatever ranks and back end saved it. It verifies
// all that it will read first, so that after [ErrDamaged] or [ErrMismatch] the state is as it was.
func Load(c *mpi.Comm, path string, state *State) error {
	if err := samePath(c, path); err != nil {
		return wrap("Load", err)
	}
	return wrap("Load", load(c, path, state, -1))
}

// loadable returns the entries of a state that can take a checkpoint.
func loadable(c *mpi.Comm, state *State) ([]entry, error) {
	_, _, err := hdf5.Library()
	if state == nil {
		err = errors.New("the state is nil")
	}
	if err := mpi.Agree(c, err); err != nil {
		return nil, err
	}
	entries, _, err := checked(c, &State{Data: state.Data, Parameters: state.Parameters}, "")
	if err != nil {
		return nil, err
	}
	entries = slices.DeleteFunc(entries, func(e entry) bool {
		_, _, shown := e.inView()
		return shown
	})
	err = writableTables(entries)
	for i := 0; i < len(entries) && err == nil; i++ {
		e := entries[i]
		if first := slices.IndexFunc(entries, func(o entry) bool { return o.key == e.key }); first < i {
			err = fmt.Errorf("%s and %s are the same, and can take only one of their values",
				entries[first].name, e.name)
		}
	}
	return entries, mpi.Agree(c, err)
}

// outOfReach tells the failures that say nothing about a file's contents, and so must not have it passed over.
func outOfReach(err error) bool {
	return slices.ContainsFunc([]error{
		fs.ErrNotExist, fs.ErrPermission, syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM, syscall.EAGAIN,
		syscall.ESTALE, syscall.ETIMEDOUT, syscall.ENOTCONN, syscall.ESHUTDOWN,
	}, func(cause error) bool { return errors.Is(err, cause) })
}

// load demands the step, unless that is negative.
func load(c *mpi.Comm, path string, state *State, step int) error {
	entries, err := loadable(c, state)
	if err != nil {
		return err
	}
	// as gives all ranks a failure on any, as one of a kind.
	as := func(kind, err error) error {
		if err := mpi.Agree(c, only(err, outOfReach(err))); err != nil {
			return err
		}
		if err = mpi.Agree(c, err); err != nil {
			return fmt.Errorf("%s: %w: %s", path, kind, strings.TrimPrefix(err.Error(), path+": "))
		}
		return nil
	}

	var h header
	file, err := hdf5.Open(path)
	if err == nil {
		defer func() { _ = file.Close() }() // it was only read
		h, err = readHeader(file)
	}
	if err == nil && step >= 0 && h.attrs[stepAttr] != any(step) {
		err = fmt.Errorf("it holds step %v, which is not what its name says", h.attrs[stepAttr])
	}
	if err := as(ErrMismatch, only(err, errors.As(err, new(errNewer)))); err != nil {
		return err
	}
	if err := as(ErrDamaged, err); err != nil {
		return err
	}
	parameters, _ := state.parameters() // loadable has checked them
	axes := h.axes(entries)
	all := slices.Concat(entries, axes)
	if err := as(ErrMismatch, h.suits(parameters, all)); err != nil {
		return err
	}
	if err := as(ErrDamaged, h.read(c, all, false)); err != nil {
		return err
	}
	for _, e := range axes { // only now, since damaged positions differ too
		if err := as(ErrMismatch, e.array.(*axisArray).mismatch); err != nil {
			return err
		}
	}
	if err := as(ErrMismatch, h.suitsTables(entries)); err != nil {
		return err
	}
	if err = mpi.Agree(c, h.read(c, entries, true)); err == nil {
		err = putTables(c, entries)
	}
	if err != nil {
		return fmt.Errorf("%s: the state is partly loaded: %w", path, err)
	}

	state.Step, state.Time, state.Attrs = h.attrs[stepAttr].(int), h.attrs[timeAttr].(float64), h.attrs
	for _, name := range slices.AppendSeq([]string{formatAttr, stepAttr, timeAttr}, maps.Keys(parameters)) {
		delete(state.Attrs, name)
	}
	return nil
}

func only(err error, matches bool) error {
	if !matches {
		return nil
	}
	return err
}

func (h header) find(name string) *stored {
	if i := slices.IndexFunc(h.datasets, func(d stored) bool { return d.name == name }); i >= 0 {
		return &h.datasets[i]
	}
	return nil
}

func named(entries []entry, name string) bool {
	return slices.ContainsFunc(entries, func(e entry) bool { return e.name == name })
}

// suits names every parameter that differs, or else the first dataset that does.
func (h header) suits(parameters map[string]any, entries []entry) error {
	var differences []string
	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		switch saved, now := h.attrs[name], parameters[name]; {
		case saved == nil:
			differences = append(differences, fmt.Sprintf("it has no %s", name))
		case bytes.Equal(encode(nil, saved), encode(nil, now)):
		case fmt.Sprint(saved) == fmt.Sprint(now):
			differences = append(differences, fmt.Sprintf("%s was the %T %[2]v, and is now the %T %[3]v", name, saved, now))
		default:
			differences = append(differences, fmt.Sprintf("%s was %v, and is now %v", name, saved, now))
		}
	}
	if differences != nil {
		return errors.New(strings.Join(differences, "; "))
	}
	for _, d := range h.datasets {
		block, _, isPart := strings.Cut(d.name, "/")
		if isPart && block != previousGroup && named(entries, block+"/0") && !named(entries, d.name) {
			return fmt.Errorf("its block %s has more fields than this run's", block)
		}
	}
	for _, e := range entries {
		want := e.datasetInfo
		d := h.find(want.name)
		if d == nil && e.previous != nil {
			continue
		} else if d == nil {
			return fmt.Errorf("it holds no %s", want.name)
		}
		if want.isLog() && len(d.shape) > 0 && (e.share == nil || !e.share.Numbered) {
			want.shape = slices.Concat(d.shape[:1], want.shape[1:])
		}
		switch {
		case d.isLog() != want.isLog():
			return fmt.Errorf("its %s is a log or a table where this run has a field, or the reverse", d.name)
		case d.kind != want.kind || !slices.Equal(d.shape, want.shape):
			return fmt.Errorf("its %s is %s of the shape %v, and this run's %s of %v", d.name, d.kind, d.shape, want.kind, want.shape)
		case d.positions == "" && e.stretchedAxis() >= 0:
			return fmt.Errorf("along axis %d, its %s is evenly spaced, and this run's stretched",
				e.stretchedAxis(), d.name)
		case len(d.spacing) != len(want.spacing) || len(d.origin) != len(want.origin):
			return fmt.Errorf("its %s lacks a spacing or an origin for each axis", d.name)
		}
		for axis := range want.spacing {
			if d.spacing[axis] != want.spacing[axis] || d.origin[axis] != want.origin[axis] {
				return fmt.Errorf("axis %d differs: its %s has the spacing %v and the origin %v, "+
					"and this run's %v and %v; staggering moves an origin by half a cell",
					axis, d.name, d.spacing, d.origin, want.spacing, want.origin)
			}
		}
	}
	return nil
}

// read has each rank read its part of the entries, and compares their checksums. It is collective, but its error may be one rank's.
func (h header) read(c *mpi.Comm, entries []entry, keep bool) (err error) {
	crcs := make([]uint32, len(entries))
	for i := 0; i < len(entries) && err == nil; i++ {
		e := entries[i]
		if d := h.find(e.name); d != nil {
			var crc partialCRC
			err = e.read(d, &crc, keep)
			crcs[i] = crc.extend(d.bytes())
		} else if keep {
			err = e.previous.clear()
		}
	}
	// A rank's own error comes first, since its cause does not travel.
	if failed := errors.Join(mpi.Agree(c, err), combine(c, crcs)); failed != nil {
		return cmp.Or(err, failed)
	}
	for i, e := range entries {
		if d := h.find(e.name); d != nil && d.crc != int(crcs[i]) {
			return fmt.Errorf("the values of %s do not match their checksum", d.name)
		}
	}
	return nil
}
