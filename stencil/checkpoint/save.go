package checkpoint

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"path/filepath"
	"slices"

	"github.com/halogo/halogo/internal/atomicfile"
	"github.com/halogo/halogo/internal/native/hdf5"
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
	arrays []array // one for each dataset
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
		description += fmt.Sprint(", ", e.info(), " in ", e.holder())
		if e.ranks() != c.Size() {
			odd = fmt.Errorf("%s is shared by %d ranks, and the checkpoint by %d", e.info().name, e.ranks(), c.Size())
		}
	}
	if err := mpi.Agree(c, odd); err != nil {
		return nil, nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(state.Parameters)) {
		description += fmt.Sprintf(", %s with the checksum %08x", name, crc32.ChecksumIEEE(encode(nil, attrs[name])))
	}
	return entries, attrs, mesh.SameEverywhere(c, "states", description)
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
			s.arrays, s.datasets = append(s.arrays, e.array), append(s.datasets, stored{datasetInfo: e.info()})
		}
	}
	return s, nil
}

func (s *save) write(c *mpi.Comm, path string) error {
	var draft *atomicfile.Draft
	var file *hdf5.File
	var name string
	var err error
	offsets := make([]int64, len(s.arrays))
	if c.Rank() == 0 {
		if draft, err = atomicfile.New(path); err == nil {
			defer draft.Discard()
			name = draft.Path
			file, err = hdf5.Create(name)
		}
		if err == nil {
			defer func() { _ = file.Close() }() // after a failure; its contents are not wanted
			err = s.layOut(file, offsets)
		}
	}
	// agree speaks of the file by the name that the user knows.
	agree := func(err error) error {
		if err != nil && name != "" {
			err = renamedError{err, name, path}
		}
		return errors.Join(sharedfile.Rest(c), mpi.Agree(c, err))
	}
	if err := agree(err); err != nil {
		return err
	}
	names, err := mpi.AllgatherText(c, name)
	if err = errors.Join(err, mpi.Bcast(c, offsets, 0)); err != nil {
		return err
	}

	name = names[0]
	crcs, err := s.fill(c, name, offsets)
	if err = agree(err); err == nil {
		err = combine(c, crcs)
	}
	if err == nil && c.Rank() == 0 {
		for i, crc := range crcs {
			s.datasets[i].crc = int(crc)
		}
		if err = errors.Join(s.header.write(file), file.Close()); err == nil {
			err = draft.Commit()
		}
	}
	return agree(err)
}

func (s *save) layOut(file *hdf5.File, offsets []int64) (err error) {
	for i := 0; i < len(s.arrays) && err == nil; i++ {
		if s.datasets[i].data, err = s.arrays[i].create(file); err == nil {
			offsets[i], err = s.datasets[i].data.Offset()
		}
	}
	return err
}

// fill puts the rank's values on the disk, and returns its share of each dataset's checksum.
func (s *save) fill(c *mpi.Comm, name string, offsets []int64) (crcs []uint32, err error) {
	var ranges []sharedfile.Range
	for i, d := range s.datasets {
		ranges = append(ranges, sharedfile.Range{Start: offsets[i], End: offsets[i] + d.bytes()})
	}
	w := sharedfile.Open(c, name, ranges)
	for i := 0; i < len(s.datasets) && err == nil; i++ {
		var crc partialCRC
		shape := s.datasets[i].flat()
		err = s.arrays[i].pieces(func(box geom.Box, data []byte) (err error) {
			for offset, run := range runs(shape, box, data) {
				err = w.WriteAt(run, offsets[i]+offset) // a failure stays
			}
			return err
		}, func(box geom.Box, data []byte) error {
			crc.addBox(shape, box, data)
			return nil
		})
		crcs = append(crcs, crc.extend(s.datasets[i].bytes()))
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
