package checkpoint

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/halogo/halogo/internal/api"
	"github.com/halogo/halogo/internal/native/hdf5"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
)

// The formats, which docs/reference/formats.md specifies. A file gets the oldest that can hold it.
const (
	evenFormat      = 1
	stretchedFormat = 2
	newestFormat    = stretchedFormat
)

// The attributes of the root, and of a dataset.
const (
	formatAttr   = "halogo_format"
	stepAttr     = "step"
	timeAttr     = "time"
	checksumAttr = "halogo_crc32"

	crcAttr       = "crc32"
	originAttr    = "origin"
	spacingAttr   = "spacing"
	positionsAttr = "positions"
)

// The errors of a checkpoint that is there, but cannot be loaded.
var (
	ErrDamaged  = errors.New("the checkpoint is damaged")
	ErrMismatch = errors.New("the checkpoint does not suit this run")
)

// stored is a dataset of a checkpoint.
type stored struct {
	datasetInfo
	crc  int
	data *hdf5.Dataset
}

// isLog tells a log, a table's column or a list of positions, which lie on no grid, from a field.
func (d datasetInfo) isLog() bool { return d.spacing == nil }

// flat returns the shape in which boxes of the dataset are given.
func (d datasetInfo) flat() geom.Vec {
	if !d.isLog() {
		return geom.Widen(d.shape, 1)
	}
	flat := geom.Vec{d.shape[0], 1, 1}
	for _, n := range d.shape[1:] {
		flat[2] *= n
	}
	return flat
}

// bounds returns a box of the flat shape in the dataset's own axes. That of a log must be whole rows.
func (d datasetInfo) bounds(box geom.Box) (lo, hi []int) {
	if !d.isLog() {
		return geom.Narrow(box.Lo, len(d.shape)), geom.Narrow(box.Hi, len(d.shape))
	}
	lo, hi = make([]int, len(d.shape)), slices.Clone(d.shape)
	lo[0], hi[0] = box.Lo[0], box.Hi[0]
	return lo, hi
}

// widths has the bytes of a value of each kind.
var widths = map[string]int{"float32": 4, "float64": 8, "complex128": 16}

func (d datasetInfo) bytes() int64 { return int64(d.flat().Count() * widths[d.kind]) }

// header is all of a checkpoint but its datasets' values.
type header struct {
	attrs    map[string]any // without the checksum
	datasets []stored
}

// checksum covers the header, and through the datasets' own checksums their values.
func (h header) checksum() int {
	var b []byte
	for _, name := range slices.Sorted(maps.Keys(h.attrs)) {
		b = encode(encode(b, name), h.attrs[name])
	}
	for _, d := range slices.SortedFunc(slices.Values(h.datasets), func(a, b stored) int { return strings.Compare(a.name, b.name) }) {
		for _, value := range []any{d.name, d.kind, d.shape, d.origin, d.spacing, d.crc} {
			b = encode(b, value)
		}
		if d.positions != "" {
			b = encode(b, d.positions)
		}
	}
	return int(crc32.ChecksumIEEE(b))
}

// encode appends a letter for the value's type, then for a string or a list its length, then its bytes.
func encode(b []byte, value any) []byte {
	word := binary.LittleEndian.AppendUint64
	switch v := value.(type) {
	case string:
		return append(word(append(b, 's'), uint64(len(v))), v...)
	case bool:
		return append(b, 'b', map[bool]byte{true: 1}[v])
	case int:
		return word(append(b, 'i'), uint64(v))
	case float64:
		return word(append(b, 'f'), math.Float64bits(v))
	case []int:
		return append(word(append(b, 'I'), uint64(len(v))), bytesOf(v)...)
	case []float64:
		return append(word(append(b, 'F'), uint64(len(v))), bytesOf(v)...)
	}
	return append(b, '?')
}

func (h header) write(f *hdf5.File) (err error) {
	set := func(on interface{ SetAttr(string, any) error }, name string, value any) {
		if err == nil {
			err = on.SetAttr(name, value)
		}
	}
	for _, d := range h.datasets {
		if set(d.data, crcAttr, d.crc); !d.isLog() {
			set(d.data, originAttr, d.origin)
			set(d.data, spacingAttr, d.spacing)
		}
		if d.positions != "" {
			set(d.data, positionsAttr, d.positions)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(h.attrs)) {
		set(f, name, h.attrs[name])
	}
	set(f, checksumAttr, h.checksum())
	return err
}

// errNewer is not damage: an older checkpoint must not take the place of such a one.
type errNewer struct{ version int }

func (e errNewer) Error() string {
	return fmt.Sprintf("it has format %d, and this release of halogo reads up to %d: use a newer one",
		e.version, newestFormat)
}

// readHeader verifies what it returns.
func readHeader(f *hdf5.File) (h header, err error) {
	if version, _ := f.Attr(formatAttr); version != nil { // by itself, as a newer format may have attributes of other kinds
		if v, ok := version.([]float64); ok && len(v) == 1 && v[0] > newestFormat {
			return h, errNewer{int(v[0])}
		}
	}
	if h.attrs, err = f.Attrs(); err != nil {
		return h, err
	}
	checksum := h.attrs[checksumAttr]
	delete(h.attrs, checksumAttr)
	version, _ := h.attrs[formatAttr].(int)
	_, hasStep := h.attrs[stepAttr].(int)
	if _, hasTime := h.attrs[timeAttr].(float64); version < evenFormat || !hasStep || !hasTime {
		return h, fmt.Errorf("it is no checkpoint: it lacks the attribute %s, %s or %s", formatAttr, stepAttr, timeAttr)
	}
	names, err := f.Datasets()
	for i := 0; i < len(names) && err == nil; i++ {
		var d stored
		d, err = describe(f, names[i], version)
		h.datasets = append(h.datasets, d)
	}
	if err == nil && checksum != any(h.checksum()) {
		err = errors.New("its attributes or its list of datasets have changed since it was saved")
	}
	return h, err
}

func describe(f *hdf5.File, name string, version int) (d stored, err error) {
	if d.data, err = f.Dataset(name); err != nil {
		return d, err
	}
	attrs, err := d.data.Attrs()
	d.datasetInfo = datasetInfo{name: name, kind: d.data.Type(), shape: d.data.Shape()}
	d.crc, _ = attrs[crcAttr].(int)
	d.origin, _ = attrs[originAttr].([]float64)
	d.spacing, _ = attrs[spacingAttr].([]float64)
	if version >= stretchedFormat {
		d.positions, _ = attrs[positionsAttr].(string)
	}
	return d, err
}

var wrap = api.Wrapper("checkpoint")
