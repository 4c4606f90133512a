package foreign

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/halogo/halogo/internal/native/hdf5"
)

// A Packing turns stored numbers into values, by the attributes that NetCDF's conventions define.
type Packing struct {
	wrap          float64 // added to a negative number whose bits are meant as unsigned
	missing       []float64
	least, most   float64 // the valid range; like missing, it is of stored numbers after wrap
	scale, offset float64
}

// Unpack returns the value of a stored number, which is NaN if it is missing or not valid.
func (p *Packing) Unpack(v float64) float64 {
	v = p.unsigned(v)
	if v < p.least || v > p.most || slices.Contains(p.missing, v) {
		return math.NaN()
	}
	if !p.scaled() { // which keeps the sign of a zero
		return v
	}
	return float64(v*p.scale) + p.offset // not fused, so that every host gets the same bits
}

func (p *Packing) unsigned(v float64) float64 {
	if v < 0 {
		return v + p.wrap
	}
	return v
}

func (p *Packing) scaled() bool { return p.scale != 1 || p.offset != 0 }

// stored returns an attribute's number as the data would hold it. The attribute's type may be wider.
func (p *Packing) stored(data *hdf5.Dataset, v float64) float64 {
	if data.Type() == "float32" {
		return float64(float32(v))
	}
	return p.unsigned(v)
}

// packingOf returns nil if the stored numbers are the values.
func packingOf(f *hdf5.File, data *hdf5.Dataset) (*Packing, error) {
	scale, errScale := coefficient(data, "scale_factor", 1)
	offset, errOffset := coefficient(data, "add_offset", 0)
	if err := cmp.Or(errScale, errOffset); err != nil {
		return nil, err
	}
	p := &Packing{least: math.Inf(-1), most: math.Inf(1), scale: scale, offset: offset}
	if unsigned, _ := data.Attr("_Unsigned"); strings.EqualFold(fmt.Sprint(unsigned), "true") {
		p.wrap = map[string]float64{"int8": 1 << 8, "int16": 1 << 16, "int32": 1 << 32, "int64": 1 << 64}[data.Type()]
	}
	if err := cmp.Or(p.readRange(data), p.readMissing(f, data)); err != nil {
		return nil, err
	}
	switch {
	case p.missing == nil && p.wrap == 0 && !p.scaled() && math.IsInf(p.least, -1) && math.IsInf(p.most, 1):
		return nil, nil
	case strings.HasPrefix(data.Type(), "complex"):
		return nil, errors.New("it is complex, and has NetCDF's attributes for packed or missing real values")
	}
	return p, nil
}

func coefficient(data *hdf5.Dataset, name string, absent float64) (float64, error) {
	value, err := data.Attr(name)
	if errors.Is(err, hdf5.ErrNoAttr) {
		return absent, nil
	}
	if list, _ := value.([]float64); len(list) == 1 {
		return list[0], nil
	}
	return 0, cmp.Or(err, fmt.Errorf("it is packed, but its %s is not one number", name))
}

// numbers returns those of an attribute, which some writers spell out in a text such as "-1.e+34f".
// Other text has none.
func numbers(data *hdf5.Dataset, name string) (list []float64, present bool, err error) {
	value, err := data.Attr(name)
	if errors.Is(err, hdf5.ErrNoAttr) {
		return nil, false, nil
	}
	list, _ = value.([]float64)
	text, _ := value.(string)
	for _, word := range strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" ,[]()", r) }) {
		v, err := strconv.ParseFloat(strings.TrimSuffix(word, "f"), 64)
		if err != nil {
			return nil, true, nil
		}
		list = append(list, v)
	}
	return list, true, err
}

func (p *Packing) readRange(data *hdf5.Dataset) error {
	for _, a := range []struct {
		name  string
		sides []int // 0 for the least value and 1 for the greatest
	}{{"valid_min", []int{0}}, {"valid_max", []int{1}}, {"valid_range", []int{0, 1}}} {
		bounds, present, err := numbers(data, a.name)
		if err != nil {
			return err
		}
		if present && len(bounds) != len(a.sides) {
			return fmt.Errorf("its %s holds %d numbers, not %d: mend or remove it", a.name, len(bounds), len(a.sides))
		}
		// A range in floats, of packed integers, is that of the values.
		unpacked := p.scaled() && strings.Contains(data.Type(), "int") && strings.Contains(data.AttrType(a.name), "float")
		for i, bound := range bounds {
			side := a.sides[i]
			switch {
			case unpacked:
				bound = math.Round((bound - p.offset) / p.scale)
				if p.scale < 0 {
					side = 1 - side
				}
			case data.Type() == "int8" && len(bounds) == 2 && bounds[0] >= 0 && bounds[1] > math.MaxInt8:
				p.wrap = 1 << 8 // how unsigned bytes were marked before _Unsigned
			case p.wrap == 0 || data.AttrType(a.name) == data.Type():
				bound = p.stored(data, bound)
			}
			*[]*float64{&p.least, &p.most}[side] = bound
		}
	}
	if p.least > p.most {
		return fmt.Errorf("its valid range, from %v to %v, is empty: mend or remove it", p.least, p.most)
	}
	return nil
}

func (p *Packing) readMissing(f *hdf5.File, data *hdf5.Dataset) error {
	fills, present, errFill := numbers(data, "_FillValue")
	marks, _, errMarks := numbers(data, "missing_value")
	if fill, known := defaultFills[data.Type()]; known && !present && p.wrap == 0 && isNetCDF(f, data, fill) {
		fills = []float64{fill}
	}
	for _, mark := range append(fills, marks...) {
		p.missing = append(p.missing, p.stored(data, mark))
	}
	return cmp.Or(errFill, errMarks)
}

// defaultFills are what NetCDF stores where nothing was written, in a variable without _FillValue. Those of bytes
// do not count, by its guide, since bytes have no number to spare.
var defaultFills = map[string]float64{
	"float32": 0x1.ep122, "float64": 0x1.ep122,
	"int16": math.MinInt16 + 1, "int32": math.MinInt32 + 1, "int64": math.MinInt64 + 2,
	"uint16": math.MaxUint16, "uint32": math.MaxUint32, "uint64": math.MaxUint64 - 1,
}

// isNetCDF tells a NetCDF variable from a plain dataset, in which every number is a value.
func isNetCDF(f *hdf5.File, data *hdf5.Dataset, defaultFill float64) bool {
	present := func(_ any, err error) bool { return !errors.Is(err, hdf5.ErrNoAttr) }
	if present(f.Attr("_NCProperties")) || present(f.Attr("_nc3_strict")) ||
		present(data.Attr("_Netcdf4Dimid")) || present(data.Attr("_Netcdf4Coordinates")) {
		return true
	}
	// Early releases left no mark but the fill value. Anyone may fill with the greatest unsigned number.
	fill, _ := data.Fill()
	return fill == defaultFill && (!strings.HasPrefix(data.Type(), "uint") || present(data.Attr("DIMENSION_LIST")))
}
