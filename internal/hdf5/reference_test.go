package hdf5

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"testing"

	"github.com/halogo/halogo/internal/testenv"
)

type referenceDataset struct {
	Shape       []int
	Dtype       string
	Compression string
	Values      []any `json:"values_c_order"` // numbers, or "inf", "-inf" and "nan"
}

func TestFilesOfOtherWriters(t *testing.T) {
	var files map[string]struct{ Datasets map[string]referenceDataset }
	ok(t, json.Unmarshal(contents(t, testenv.Reference(t, "hdf5/contents.json")), &files))
	if len(files) == 0 {
		t.Fatal("contents.json lists no files")
	}
	for file, want := range files {
		t.Run(file, func(t *testing.T) {
			f := open(t, testenv.Reference(t, "hdf5/"+file))
			if names, err := f.Datasets(); err != nil || !slices.Equal(names, slices.Sorted(maps.Keys(want.Datasets))) {
				t.Errorf("listed %q, %v", names, err)
			}
			for name, want := range want.Datasets {
				t.Run(name, func(t *testing.T) { checkReference(t, f, name, want) })
			}
		})
	}
}

func checkReference(t *testing.T, f *File, name string, want referenceDataset) {
	d, err := f.Dataset(name)
	ok(t, err)
	got, err := readAll[float64](d)
	if d.element.complex {
		wantError(t, err, f.path, name, "complex")
		return
	}
	if err != nil && want.Compression == "lzf" { // a plug-in that few machines have
		wantError(t, err, f.path, name, `filter "lzf"`)
		return
	}
	ok(t, err)
	if !slices.Equal(d.Shape(), want.Shape) {
		t.Fatalf("shape %v, want %v", d.Shape(), want.Shape)
	}
	for i, value := range want.Values {
		v, err := strconv.ParseFloat(fmt.Sprint(value), 64)
		ok(t, err)
		if same := math.Float64bits(got[i]) == math.Float64bits(v) || math.IsNaN(got[i]) && math.IsNaN(v); !same {
			t.Fatalf("value %d is %v, want %v", i, got[i], v)
		}
	}
}
