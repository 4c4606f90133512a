package checkpoint

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"path/filepath"
	"slices"

	"github.com/halogo/halogo/internal/sharedfile"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// Save writes a checkpoint to path, which every rank must be able to reach. The file has a
// temporary name until it is whole and on the disk, so an older one of its name survives any failure.
func Save(c *mpi.Comm, path string, state State) error {
	if err := samePath(c, path); err != nil {
		return wrap("Save", err)
	}
	s, err := newSave(c, state)
	if err == nil {
		err = s.write(c, path)
	}
	return wrap("Save", err)
}

func samePath(c *mpi.Comm, path string) error {
	return mesh.SameEverywhere(c, "paths", filepath.Clean(path))
}

// save is a checkpoint on its way. Rank 0 lays out the file through HDF5, and then all ranks fill it.
type save struct {
	header
	entries []entry // one for each dataset
}

// checked returns the state's entries and attributes, if all ranks have usable ones that they describe alike.
func checked(c *mpi.Comm, state *State, description string) ([]entry, map[string]any, error) {
	entries, err1 := state.entries()
	attrs, err2 := state.attributes()
	if err := mpi.Agree(c, errors.Join(err1, err2)); err != nil {
		return nil, nil, err
	}
	var odd error
	for _, e := range entries {
		description += fmt.Sprint(", ", e.datasetInfo, " in ", e.holder)
		if e.ranks != c.Size() {
			odd = fmt.Errorf("%s is shared by %d ranks, and the checkpoint by %d", e.name, e.ranks, c.Size())
		}
	}
	if err := mpi.Agree(c, odd); err != nil {
		return nil, nil, err
	}
	parameters, _ := state.parameters() // attributes has checked them
	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		description += fmt.Sprintf(", %s with the checksum %08x", name, crc32.ChecksumIEEE(encode(nil, attrs[name])))
	}
	if err := mesh.SameEverywhere(c, "states", description); err != nil {
		return nil, nil, err
	}
	return entries, attrs, countItems(c, entries)
}

func newSave(c *mpi.Comm, state State) (*save, error) {
	entries, attrs, err := checked(c, &state, fmt.Sprint("step ", state.Step))
	if err != nil {
		return nil, err
	}
	wanted := make([]int, len(entries)) // one rank alone may have touched a previous level
	for i, e := range entries {
		if e.previous == nil || e.previous.inUse() {
			wanted[i] = 1
		}
	}
	if err := mpi.Allreduce(c, wanted, wanted, mpi.Max); err != nil {
		return nil, err
	}
	s := &save{header: header{attrs: attrs}}
	for i, e := range entries {
		if wanted[i] == 1 {
			s.add(e)
		}
	}
	s.addPositions()
	return s, nil
}

func (s *save) add(entries ...entry) {
	for _, e := range entries {
		s.entries = append(s.entries, e)
		s.datasets = append(s.datasets, stored{datasetInfo: e.datasetInfo})
	}
}

// holdLogs adds to the saves that keep the logs, which have no snapshot, from being closed or loaded.
func (s *save) holdLogs(delta int) {
	for _, e := range s.entries {
		if e.saves != nil {
			e.saves.Add(delta)
		}
	}
}

func (s *save) write(c *mpi.Comm, path string) error {
	w := &Writer{comm: c, path: path, rests: true}
	defer func() { _ = w.Close() }() // it cannot fail
	offsets := make([]int64, len(s.entries))
	if err := w.do(func() error { return s.layOut(w, offsets) }); err != nil {
		return err
	}
	names, err := mpi.AllgatherText(c, w.name)
	if err = errors.Join(err, mpi.Bcast(c, offsets, 0)); err != nil {
		return err
	}
	w.name = names[0]
	crcs, err := s.fill(c, w.name, offsets)
	if err = w.note(err); err == nil {
		err = combine(c, crcs)
	}
	if err != nil {
		return err
	}
	for i, crc := range crcs {
		s.datasets[i].crc = int(crc)
	}
	return cmp.Or(w.do(func() error { return s.header.write(w.file) }), w.Commit())
}

func (s *save) layOut(w *Writer, offsets []int64) error {
	err := w.open()
	for i := 0; i < len(s.entries) && err == nil; i++ {
		d := &s.datasets[i]
		if d.data, err = s.entries[i].create(w.file, d.name, d.shape); err == nil {
			offsets[i], err = d.data.Offset()
		}
	}
	return err
}

// fill puts the rank's values on the disk, and returns its share of each dataset's checksum.
func (s *save) fill(c *mpi.Comm, name string, offsets []int64) (crcs []uint32, err error) {
	var ranges []sharedfile.Range
	for i, e := range s.entries {
		ranges = append(ranges, sharedfile.Range{Start: offsets[i], End: offsets[i] + e.bytes()})
	}
	w := sharedfile.Open(c, name, ranges)
	for i := 0; i < len(s.entries) && err == nil; i++ {
		var crc partialCRC
		e, summed := s.entries[i], make(chan struct{})
		err = e.pieces(func(box geom.Box, data []byte) (err error) {
			go func() {
				crc.add(e.runs(box, data))
				summed <- struct{}{}
			}()
			for offset, run := range e.runs(box, data) {
				err = w.WriteAt(run, offsets[i]+offset) // a failure stays
			}
			<-summed
			return err
		})
		crcs = append(crcs, crc.extend(e.bytes()))
	}
	return crcs, cmp.Or(err, w.Close())
}

// combine turns each rank's shares of checksums into the checksums.
func combine(c *mpi.Comm, crcs []uint32) error {
	all := make([]uint32, c.Size()*len(crcs))
	err := mpi.Allgather(c, all, crcs)
	clear(crcs)
	for i, share := range all {
		crcs[i%len(crcs)] ^= share
	}
	return err
}
