package checkpoint

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/halogo/halogo/internal/native/hdf5"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
)

// State is what a checkpoint holds. An attribute or a parameter is a string, bool, int, float64, []int or []float64.
type State struct {
	Step int // not negative
	Time float64

	// Data names each *stencil.Field, stencil.Block, *Log, *spline.Function, *particle.Set and element.Numbered. A field
	// comes with its previous time level, if that is in use. Loading fills those that are named, and ignores the file's others.
	// A *spline.View is saved for viewers, and is not loaded.
	Data map[string]any

	// Parameters describe the run, alike on all ranks. Loading refuses a checkpoint in which one differs or is absent.
	Parameters map[string]any

	// Attrs are anything else. Loading replaces them. Rank 0's are the ones saved.
	Attrs map[string]any
}

// entry is one dataset of a state, and the memory behind it.
type entry struct {
	datasetInfo
	array
	place
	key      any    // the same for the same memory
	ranks    int    // that share it
	holder   string // the same on all ranks
	create   func(f *hdf5.File, name string, shape []int) (*hdf5.Dataset, error)
	previous level           // set if it is a field's previous level, which a file may lack
	saves    *sync.WaitGroup // set for a log
	share    *share          // set for a table's column
}

// array is the values of an entry.
type array interface {
	// pieces shows each the rank's values, in order, a box of the dataset at a time, and may fetch the next
	// meanwhile. It stays on the caller's goroutine, by whose stack the ranks tell that they are in the same call.
	pieces(each func(geom.Box, []byte) error) error
	// read adds the rank's part of a dataset to a checksum, and then keeps it if keep is set.
	read(d *stored, crc *partialCRC, keep bool) error
}

// inChunks shows f a box, at most limit points at a time, with room for their values.
func inChunks[T any](box geom.Box, limit int, f func(geom.Box, []T) error) error {
	values := make([]T, min(limit, box.Size().Count()))
	for chunk := range box.Chunks(limit) {
		if err := f(chunk, values[:chunk.Size().Count()]); err != nil {
			return err
		}
	}
	return nil
}

// fetch reads a box of a dataset, and adds it to a checksum.
func fetch[T stencil.Number](d *stored, crc *partialCRC, box geom.Box, values []T) error {
	lo, hi := d.bounds(box)
	err := hdf5.Read(d.data, lo, hi, values)
	crc.add(d.runs(box, bytesOf(values)))
	return err
}

// previousGroup holds the previous time levels.
const previousGroup = "prev"

// entries checks the state's data, and lists them in an order on which all ranks agree.
func (s *State) entries() (all []entry, err error) {
	for _, name := range slices.Sorted(maps.Keys(s.Data)) {
		if !plainName(name) || name == previousGroup {
			return nil, fmt.Errorf(`%q cannot name data: it must not be empty, ".", ".." or %q, or hold a slash or a colon`, name, previousGroup)
		}
		found, err := entriesOfAny(name, s.Data[name])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		all = append(all, found...)
	}
	if s.Data[positionsGroup] != nil && slices.ContainsFunc(all, func(e entry) bool { return e.stretchedAxis() >= 0 }) {
		return nil, fmt.Errorf("%q cannot name data beside a stretched field", positionsGroup)
	}
	return all, nil
}

// plainName refuses a colon too, at which XDMF readers part a file from its dataset.
func plainName(name string) bool {
	return name != "" && name != "." && name != ".." && !strings.ContainsAny(name, "/:\x00")
}

func entriesOfAny(name string, data any) ([]entry, error) {
	switch data := data.(type) {
	case function:
		return functionEntries(name, data)
	case view:
		return viewEntries(name, data)
	}
	for _, of := range []func(string, any) ([]entry, error){
		entriesOf[float32], entriesOf[float64], entriesOf[complex128], tableEntries,
	} {
		if found, err := of(name, data); found != nil || err != nil {
			return found, err
		}
	}
	return nil, fmt.Errorf("it is a %T, not a field, a log or a block with fields, a spline's function or view, "+
		"a set of particles, or the result of an element matrix's Numbered", data)
}

// entriesOf returns nothing for data that is not of T.
func entriesOf[T stencil.Number](name string, data any) (all []entry, err error) {
	switch data := data.(type) {
	case *stencil.Field[T]:
		return levelsOf(name, data)
	case stencil.Block[T]:
		for i, f := range data {
			levels, err := levelsOf(name+"/"+strconv.Itoa(i), f)
			if err != nil {
				return nil, err
			}
			all = append(all, levels...)
		}
	case *Log[T]:
		if err := data.usable(); err != nil {
			return nil, err
		}
		all = []entry{data.entry(name)}
	}
	return all, nil
}

// longestAttrName is HDF5's limit, which would otherwise show only once all values are written.
const longestAttrName = 1<<16 - 2

// attributes checks the state's, and returns a copy of all that the file's root gets but the checksum.
func (s *State) attributes() (map[string]any, error) {
	all := map[string]any{formatAttr: evenFormat, stepAttr: s.Step, timeAttr: s.Time}
	if s.Step < 0 {
		return nil, errors.New("the step is negative")
	}
	parameters, err := s.parameters()
	if err != nil {
		return nil, err
	}
	for _, group := range []map[string]any{parameters, s.Attrs} {
		for _, name := range slices.Sorted(maps.Keys(group)) {
			if _, taken := all[name]; taken || name == checksumAttr || name == "" || strings.Contains(name, "\x00") {
				return nil, fmt.Errorf("%q cannot name an attribute or a parameter: it is empty, or taken by another or by the format", name)
			}
			if len(name) > longestAttrName {
				return nil, fmt.Errorf("%.20q... cannot name an attribute or a parameter: it has more than %d bytes", name, longestAttrName)
			}
			switch value := group[name].(type) {
			case string:
				if strings.Contains(value, "\x00") {
					return nil, fmt.Errorf("%s holds a NUL, which HDF5's strings cannot", name)
				}
				all[name] = value
			case bool, int, float64:
				all[name] = value
			case []int:
				all[name] = slices.Clone(value)
			case []float64:
				all[name] = slices.Clone(value)
			default:
				return nil, fmt.Errorf("%s is a %T, not a string, bool, int, float64, []int or []float64", name, value)
			}
		}
	}
	return all, nil
}
