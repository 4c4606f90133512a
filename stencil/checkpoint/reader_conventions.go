package checkpoint

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/halogo/halogo/internal/native/hdf5"
)

var matlabNumbers = []string{
	"double", "single", "logical", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
}

// checkMeaning refuses a dataset whose numbers, by the conventions of MATLAB or NetCDF, are not an array's values.
// It goes by the attributes that can be read: others of these names are somebody else's.
func checkMeaning(name string, data *hdf5.Dataset) error {
	text := func(name string) string {
		value, _ := data.Attr(name)
		s, _ := value.(string)
		return s
	}
	_, errEmpty := data.Attr("MATLAB_empty")
	switch class := text("MATLAB_class"); {
	case matlabInternal(name):
		return errors.New("it is internal to MATLAB, not a variable")
	case class != "" && !slices.Contains(matlabNumbers, class):
		return fmt.Errorf("it is a MATLAB %.40s array, not numbers", class)
	case errEmpty == nil: // what is stored is its shape
		return errors.New("it is an empty MATLAB array")
	case strings.HasPrefix(text("NAME"), "This is a netCDF dimension but not a netCDF variable"):
		return errors.New("it is a NetCDF dimension, not a variable")
	}
	return nil
}

func matlabInternal(name string) bool {
	return strings.HasPrefix(name, "#refs#/") || strings.HasPrefix(name, "#subsystem#/")
}

// A packing turns stored numbers into values, by the attributes that NetCDF's conventions define.
type packing struct {
	missing       []float64
	wrap          float64 // added to a negative number whose bits are meant as unsigned
	scale, offset float64
}

// packingOf returns nil if the stored numbers are the values.
func packingOf(data *hdf5.Dataset) (*packing, error) {
	scale, errScale := coefficient(data, "scale_factor", 1)
	offset, errOffset := coefficient(data, "add_offset", 0)
	if err := cmp.Or(errScale, errOffset); err != nil {
		return nil, err
	}
	p := &packing{scale: scale, offset: offset}
	if unsigned, _ := data.Attr("_Unsigned"); unsigned == "true" || unsigned == "True" {
		p.wrap = map[string]float64{"int8": 1 << 8, "int16": 1 << 16, "int32": 1 << 32, "int64": 1 << 64}[data.Type()]
	}
	for _, name := range []string{"_FillValue", "missing_value"} {
		value, err := optional(data.Attr(name))
		if err != nil {
			return nil, err
		}
		marks, _ := value.([]float64) // text equals no number
		for _, mark := range marks {
			if data.Type() == "float32" { // the attribute may be wider than the data
				mark = float64(float32(mark))
			}
			p.missing = append(p.missing, mark)
		}
	}
	if p.missing == nil && p.wrap == 0 && scale == 1 && offset == 0 {
		return nil, nil
	}
	return p, nil
}

func coefficient(data *hdf5.Dataset, name string, absent float64) (float64, error) {
	value, err := optional(data.Attr(name))
	if value == nil {
		return absent, err
	}
	if numbers, _ := value.([]float64); len(numbers) == 1 {
		return numbers[0], nil
	}
	return 0, fmt.Errorf("it is packed, but its %s is not one number", name)
}

func (p *packing) unpack(v float64) float64 {
	if slices.Contains(p.missing, v) {
		return math.NaN()
	}
	if v < 0 {
		v += p.wrap
	}
	if p.scale == 1 && p.offset == 0 { // which keeps the sign of a zero
		return v
	}
	return float64(v*p.scale) + p.offset // not fused, so that every host gets the same bits
}
