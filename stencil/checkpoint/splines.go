package checkpoint

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// function is a *spline.Function. It is saved as a block, with its signature as a parameter.
type function interface {
	stencil.Vector[float64]
	Signature() string
}

// spaceSuffix follows a function's name in that of its parameter.
const spaceSuffix = "/space"

// view is a *spline.View. Its fields are saved as NAME/PATCH/VALUES/ENTRY, and no other dataset lies so deep.
type view interface {
	Meshes() []map[string]stencil.Block[float64]
}

// positionValues names those of a view that are its points' x, y and z.
const positionValues = "position"

// parameters returns the state's, with those of its functions.
func (s *State) parameters() (map[string]any, error) {
	all := maps.Clone(s.Parameters)
	for _, name := range slices.Sorted(maps.Keys(s.Data)) {
		f, ok := s.Data[name].(function)
		if !ok {
			continue
		} else if _, taken := all[name+spaceSuffix]; taken {
			return nil, fmt.Errorf("%q cannot name a parameter: it is taken by the function %s", name+spaceSuffix, name)
		} else if all == nil {
			all = map[string]any{}
		}
		all[name+spaceSuffix] = f.Signature()
	}
	return all, nil
}

func functionEntries(name string, f function) ([]entry, error) {
	if f.Signature() == "" || len(f.Fields()) == 0 {
		return nil, errors.New("the function is nil, or has no space or no fields")
	}
	return entriesOf[float64](name, stencil.Block[float64](f.Fields()))
}

func viewEntries(name string, v view) (all []entry, err error) {
	for patch, values := range v.Meshes() {
		for _, key := range slices.Sorted(maps.Keys(values)) {
			for i, f := range mesh.Cast[mesh.Field[float64]](values[key]) {
				if err := f.Usable(); err != nil {
					return nil, err
				}
				all = append(all, entryOf(fmt.Sprint(name, "/", patch, "/", key, "/", i), f))
			}
		}
	}
	if all == nil {
		return nil, errors.New("the view is nil or closed")
	}
	return all, nil
}

// inView returns the group of a view's patch that holds a dataset, and its path within that.
func (d datasetInfo) inView() (patch, values string, ok bool) {
	parts := strings.Split(d.name, "/")
	if len(parts) != 4 {
		return "", "", false
	}
	return parts[0] + "/" + parts[1], parts[2] + "/" + parts[3], true
}

// holdsCoefficients reports whether a dataset is a function's, which are no values at any points.
func (h header) holdsCoefficients(d datasetInfo) bool {
	name, _, _ := strings.Cut(strings.TrimPrefix(d.name, previousGroup+"/"), "/")
	_, isFunction := h.attrs[name+spaceSuffix]
	return isFunction
}
