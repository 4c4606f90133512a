// Package foreign reads HDF5 files by the conventions of the programs that wrote them, such as NetCDF and MATLAB.
// It goes by the attributes that can be read: others of the same names are somebody else's.
package foreign

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/halogo/halogo/internal/native/hdf5"
)

// Variable is a dataset that holds an array's values.
type Variable struct {
	Name    string // as its writer spells it
	Data    *hdf5.Dataset
	Packing *Packing // nil if the stored numbers are the values
	file    *hdf5.File
}

// NetCDF stores a variable with this before its name, if a dimension other than its first has that name too.
const displaced = "_nc4_non_coord_"

// Find opens a variable by its path. The empty name stands for the file's only one.
func Find(f *hdf5.File, name string) (_ *Variable, err error) {
	if name == "" {
		name, err = only(f)
		if err != nil {
			return nil, err
		}
	}
	stored := path.Clean("/" + name)[1:]
	if dir, base := path.Split(stored); f.AttrsAt(dir+displaced+base) != nil {
		stored = dir + displaced + base
	}
	if err := checkMeaning(f, stored); err != nil {
		return nil, fmt.Errorf("%s: dataset %q: %w", f.Path(), stored, err)
	}
	data, err := f.Dataset(stored)
	if err != nil {
		return nil, err
	}
	return newVariable(f, data)
}

func newVariable(f *hdf5.File, data *hdf5.Dataset) (*Variable, error) {
	packing, err := packingOf(f, data)
	if err != nil {
		return nil, fmt.Errorf("%s: dataset %q: %w", f.Path(), data.Name(), err)
	}
	return &Variable{spelt(data.Name()), data, packing, f}, nil
}

func spelt(stored string) string {
	dir, base := path.Split(stored)
	return dir + strings.TrimPrefix(base, displaced)
}

func only(f *hdf5.File) (string, error) {
	all, err := f.Datasets()
	if err != nil {
		return "", err
	}
	var names []string
	for _, name := range all {
		if checkMeaning(f, name) == nil {
			names = append(names, spelt(name))
		}
	}
	const shown = 20
	switch {
	case len(all) == 0:
		return "", fmt.Errorf("%s holds no dataset", f.Path())
	case len(names) == 0:
		return all[len(all)-1], nil // whose refusal gives the reason; MATLAB's internals sort first
	case len(names) > 1:
		some := strings.Join(names[:min(shown, len(names))], ", ")
		return "", fmt.Errorf("%s holds %d datasets, so name one, such as: %s", f.Path(), len(names), some)
	}
	return names[0], nil
}

// matlabArrays are the classes that hold numbers, themselves or in their members.
var matlabArrays = strings.Fields("struct double single logical int8 int16 int32 int64 uint8 uint16 uint32 uint64")

// checkMeaning refuses an object whose numbers are not an array's values, by its attributes or those of its groups.
func checkMeaning(f *hdf5.File, name string) error {
	if strings.HasPrefix(name, "#refs#/") || strings.HasPrefix(name, "#subsystem#/") {
		return errors.New("it is internal to MATLAB, not a variable")
	}
	for object := name; object != "."; object = path.Dir(object) {
		attrs := f.AttrsAt(object, "NAME", "MATLAB_class", "MATLAB_sparse", "MATLAB_empty")
		switch class, _ := attrs["MATLAB_class"].(string); {
		case isBareDimension(attrs["NAME"]):
			return errors.New("it is a NetCDF dimension, not a variable")
		case class != "" && !slices.Contains(matlabArrays, class):
			return fmt.Errorf("%s is a MATLAB %.40s array, not numbers", object, class)
		case attrs["MATLAB_sparse"] != nil:
			return fmt.Errorf("%s is a MATLAB sparse matrix: save full(%s)", object, strings.ReplaceAll(object, "/", "."))
		case attrs["MATLAB_empty"] != nil: // what is stored is its shape
			return fmt.Errorf("%s is an empty MATLAB array", object)
		}
	}
	return nil
}

// isBareDimension reports whether a NAME attribute is that of a NetCDF dimension without coordinates.
func isBareDimension(label any) bool {
	text, _ := label.(string)
	return strings.HasPrefix(text, "This is a netCDF dimension but not a netCDF variable")
}
