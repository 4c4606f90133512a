package checkpoint_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testenv"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/checkpoint"
)

func openForeign(t *testing.T, path string) *checkpoint.Reader {
	t.Helper()
	needLibrary(t)
	r := must.Get(checkpoint.Open(testjob.CPU(t).World, path))
	t.Cleanup(func() { must.OK(t, r.Close()) })
	return r
}

func readWhole[T stencil.Number](r *checkpoint.Reader, name string) ([]T, error) {
	d, err := r.Dataset(name)
	if err != nil {
		return nil, err
	}
	box := stencil.Box{Lo: make([]int, len(d.Shape())), Hi: d.Shape()}
	values := make([]T, box.Len())
	return values, checkpoint.ReadArray(d, box, values)
}

// wantWhole compares as text, in which NaN equals itself and the zeros differ.
func wantWhole[T stencil.Number](t *testing.T, r *checkpoint.Reader, name string, want []T) {
	t.Helper()
	if got, err := readWhole[T](r, name); err != nil || fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("%q as %T: got %v, %v; want %v", name, got, got, err, want)
	}
}

// wantReals reads a real dataset as each type.
func wantReals(t *testing.T, r *checkpoint.Reader, name string, want []float64) {
	t.Helper()
	narrow, widened := make([]float32, len(want)), make([]complex128, len(want))
	for i, v := range want {
		narrow[i], widened[i] = float32(v), complex(v, 0)
	}
	wantWhole(t, r, name, want)
	wantWhole(t, r, name, narrow)
	wantWhole(t, r, name, widened)
}

func wantComplex(t *testing.T, r *checkpoint.Reader, name string, want []complex128) {
	t.Helper()
	wantWhole(t, r, name, want)
	must.Say(t, must.Err(readWhole[float32](r, name)), name, "complex", "float32")
	must.Say(t, must.Err(readWhole[float64](r, name)), name, "complex", "float64")
}

type referenceDataset struct {
	Shape       []int
	Compression string
	Values      []any `json:"values_c_order"` // numbers, "inf", "-inf" and "nan", or pairs of numbers
}

func TestForeignReferenceFiles(t *testing.T) {
	checkReferenceFolder(t, "hdf5/")
	checkReferenceFolder(t, "more/hdf5/")
	r := openForeign(t, testenv.Reference(t, "hdf5/issue1152.nc"))
	if name := must.Get(r.Dataset("")).Name(); name != "v" {
		t.Errorf("the only NetCDF variable is %q", name)
	}
}

func checkReferenceFolder(t *testing.T, folder string) {
	var files map[string]struct{ Datasets map[string]referenceDataset }
	must.OK(t, json.Unmarshal(must.Get(os.ReadFile(testenv.Reference(t, folder+"contents.json"))), &files))
	refusals := map[string]string{
		"array.mat:empty": "empty MATLAB array", "array.mat:string": "MATLAB char array", "issue1152.nc:x": "NetCDF dimension",
	}
	for file, contents := range files {
		r := openForeign(t, testenv.Reference(t, folder+file))
		for name, want := range contents.Datasets {
			t.Run(file+":"+name, func(t *testing.T) {
				if reason := refusals[file+":"+name]; reason != "" {
					must.Say(t, must.Err(r.Dataset(name)), file, name, reason)
				} else {
					checkReference(t, r, name, want)
				}
			})
		}
	}
	if len(files) == 0 {
		t.Error("no file is listed")
	}
}

func checkReference(t *testing.T, r *checkpoint.Reader, name string, want referenceDataset) {
	if shape := must.Get(r.Dataset(name)).Shape(); !slices.Equal(shape, want.Shape) {
		t.Fatalf("the shape is %v, want %v", shape, want.Shape)
	}
	if _, err := readWhole[float64](r, name); err != nil && want.Compression == "lzf" { // a plug-in that few machines have
		must.Say(t, err, name, `filter "lzf"`)
		return
	}
	var reals []float64
	var pairs []complex128
	for _, value := range want.Values {
		if pair, ok := value.([]any); ok {
			pairs = append(pairs, complex(pair[0].(float64), pair[1].(float64)))
		} else {
			reals = append(reals, must.Get(strconv.ParseFloat(fmt.Sprint(value), 64)))
		}
	}
	if pairs != nil {
		wantComplex(t, r, name, pairs)
	} else {
		wantReals(t, r, name, reals)
	}
}

// foreignScript takes a folder, and the NumPy types to write.
const foreignScript = `
import os, sys
import h5py, numpy as np

def add(f: h5py.File, name: str, data: np.ndarray, **attrs: object) -> None:
    f.create_dataset(name, data=data).attrs.update(attrs)

os.chdir(sys.argv[1])
ramp = np.arange(24).reshape(2, 3, 4)
with h5py.File("a.h5", "w", userblock_size=1024) as f:
    for t in sys.argv[2:]:
        f["plain/" + t] = ramp.astype(t)
        f.create_dataset("deep/gzip/" + t, data=ramp.astype(t), chunks=(1, 2, 3), compression="gzip", shuffle=True, fletcher32=True)
    f["<c16"], f[">c8"] = np.array([1 + 2j, 3 - 4j], "<c16"), np.array([1 + 2j, 3 - 4j], ">c8")
    f["matlab"] = np.array([(1, 2), (3, -4)], [("real", "<i2"), ("imag", "<i2")])
    f["swapped"] = np.array([(2, 1), (-4, 3)], [("i", ">f8"), ("r", "<f4")])
    f["half"] = np.array([2.0**-24, -65504, 1 + 2.0**-10], ">f2")
    add(f, "packed", np.array([-32767, -2, 0, 7], "i2"), scale_factor=0.5, add_offset=[1500.0], _FillValue=np.int16(-32767))
    add(f, "unsigned", np.array([-1, -2, 3], "i1"), _Unsigned="true", _FillValue=np.int8(-1))
    add(f, "missing", np.array([1e20, -0.0, -9], "f4"), missing_value=[1e20, -9.0])
    add(f, "scalar", np.int8(3), scale_factor=2)
    add(f, "five axes", np.arange(4).reshape(1, 2, 1, 2, 1), add_offset=1)
    add(f, "overflow", np.array([0, 1]), scale_factor=1e300)
    add(f, "bad scale", ramp, scale_factor="2")
    add(f, "packed complex", ramp * 1j, scale_factor=2)
    f["text"] = "words"
    f["record"] = np.zeros(2, [("r", "f8"), ("i", "f8"), ("weight", "f8")])
    f.create_dataset("zstd", (4,), "f4", chunks=(4,), compression=32015, allow_unknown_filter=True).id.write_direct_chunk((0,), b"1234")
    f.create_dataset("huge", (1 << 16,) * 3, "f4", chunks=(8, 8, 8))
    f.create_dataset("endless", (1 << 31, 1 << 31, 3), "i1", chunks=(8, 8, 1))

with h5py.File("a.mat", "w", userblock_size=512) as f:
    add(f, "v", ramp.astype("f4"), MATLAB_class=np.bytes_("single"))
    add(f, "#refs#/b", ramp.astype("f8"), MATLAB_class=np.bytes_("double"))
    add(f, "title", np.array([[104], [105]], "u2"), MATLAB_class=np.bytes_("char"))
    add(f, "none", np.array([0, 3], "u8"), MATLAB_class=np.bytes_("double"), MATLAB_empty=np.uint8(1))
    add(f, "when", np.ones((1, 6), "u4"), MATLAB_class=np.bytes_("datetime"))

with h5py.File("a.nc", "w") as f:
    f.create_dataset("x", (3,), ">f4").make_scale("This is a netCDF dimension but not a netCDF variable.         3")
`

func TestForeignFilesFromH5py(t *testing.T) {
	dir, types := t.TempDir(), strings.Fields("i1 u1 <i2 >u2 >i4 <u4 >i8 <u8 <f2 >f2 <f4 >f4 <f8 >f8 longdouble")
	testenv.RunH5py(t, foreignScript, append([]string{dir}, types...)...)
	r, values := openForeign(t, filepath.Join(dir, "a.h5")), ramp(24, 0)
	t.Run("Types", func(t *testing.T) {
		for _, name := range types {
			wantReals(t, r, "plain/"+name, values)
			wantReals(t, r, "deep/gzip/"+name, values)
		}
		wantReals(t, r, "half", []float64{0x1p-24, -65504, 1 + 0x1p-10})
		for _, name := range []string{"<c16", ">c8", "matlab", "swapped"} {
			wantComplex(t, r, name, []complex128{1 + 2i, 3 - 4i})
		}
	})
	t.Run("NetCDF", func(t *testing.T) {
		nan := math.NaN()
		for name, want := range map[string][]float64{
			"packed": {nan, 1499, 1500, 1503.5}, "unsigned": {nan, 254, 3}, "missing": {nan, math.Copysign(0, -1), nan},
			"scalar": {6}, "five axes": {1, 2, 3, 4},
		} {
			wantReals(t, r, name, want)
		}
		must.Say(t, checkpoint.ReadArray(must.Get(r.Dataset("packed")), stencil.Box{Lo: []int{0}, Hi: []int{2}}, make([]float32, 1)), "slice of 1")
		must.Say(t, must.Err(openForeign(t, filepath.Join(dir, "a.nc")).Dataset("")), "NetCDF dimension")
	})
	t.Run("MATLAB", func(t *testing.T) {
		r := openForeign(t, filepath.Join(dir, "a.mat"))
		wantReals(t, r, "", values)
		for name, cause := range map[string]string{"#refs#/b": "internal", "title": "char", "none": "empty", "when": "datetime"} {
			must.Say(t, must.Err(r.Dataset(name)), "a.mat", name, "MATLAB", cause)
		}
	})
	t.Run("Refusals", func(t *testing.T) {
		for name, cause := range map[string]string{
			"overflow": "1e+300 at [1]", "bad scale": "scale_factor", "packed complex": "it is complex", "text": "string values",
			"record": "compound", "zstd": `filter "zstd" (number 32015)`, "endless": "too large",
		} {
			must.Say(t, must.Err(readWhole[float32](r, name)), "a.h5", name, cause)
		}
		grid := must.Get(stencil.NewGrid(testjob.CPU(t), must.Get(r.Dataset("huge")).Shape()))
		must.Be(t, must.Err(stencil.NewField[float32](grid)), cuda.ErrOutOfMemory)
		must.OK(t, grid.Close())
	})
}
