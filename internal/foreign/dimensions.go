package foreign

import (
	"cmp"
	"path"
	"strings"
)

// Dimensions returns for each axis its name or "", and the variable with its coordinates or nil.
// A label of the axis comes before the name of its scale, and that before an attribute that lists the axes.
func (v *Variable) Dimensions() (names []string, coordinates []*Variable, err error) {
	scales, err := v.Data.Scales()
	if err != nil {
		return nil, nil, err
	}
	labels := v.perAxis("DIMENSION_LABELS")
	names = v.perAxis("axes", "dims", "dimensions", "DimensionNames", "_ARRAY_DIMENSIONS")
	coordinates = make([]*Variable, len(scales))
	for axis, scale := range scales {
		name := ""
		if scale != nil {
			label, _ := scale.Attr("NAME")
			name = path.Base(scale.Name())
			if !isBareDimension(label) {
				text, _ := label.(string)
				name = cmp.Or(text, name)
				coordinates[axis], err = newVariable(v.file, scale)
			}
		}
		if err != nil {
			return nil, nil, err
		}
		names[axis] = cmp.Or(labels[axis], name, names[axis])
	}
	return names, coordinates, nil
}

// perAxis returns the first of the attributes that has one name an axis, as a list or in one text, or else empty names.
func (v *Variable) perAxis(attributes ...string) []string {
	axes := len(v.Data.Shape())
	for _, attribute := range attributes {
		names := v.Data.Strings(attribute)
		if len(names) == 1 {
			names = splitNames(names[0], axes)
		}
		if len(names) == axes {
			return names
		}
	}
	return make([]string, axes)
}

// splitNames takes "z, x", "z x", "z:x", "['z', 'x']" and "zx".
func splitNames(text string, axes int) []string {
	names := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(",;:", r) })
	if len(names) != axes {
		names = strings.Fields(text)
	}
	if len(names) != axes && strings.Trim(text, "xyzXYZ") == "" {
		names = strings.Split(text, "")
	}
	for i := range names {
		names[i] = strings.Trim(names[i], ` '"[]()`)
	}
	return names
}
