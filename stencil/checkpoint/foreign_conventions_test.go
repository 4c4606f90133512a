package checkpoint_test

import (
	"math"
	"path/filepath"
	"strings"
	"testing"

	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testenv"
)

// conventionsScript takes a folder, and lays files out as NetCDF and MATLAB do.
const conventionsScript = `
import os, sys
import h5py, numpy as np

def add(f: h5py.Group, name: str, data: list[float], dtype: str, fill: float | None = None, **attrs: object) -> None:
    f.create_dataset(name, data=np.array(data, dtype), fillvalue=fill).attrs.update(attrs)

def dimension(f: h5py.Group, name: str, size: int) -> h5py.Dataset:
    d = f.create_dataset(name, (size,), ">f4")
    d.make_scale("This is a netCDF dimension but not a netCDF variable.%10d" % size)
    return d

os.chdir(sys.argv[1])
big = 9.969209968386869e36
fills = {"f4": big, "f8": big, "i2": -32767, "u2": 65535, "i4": -2147483647, "u4": 4294967295,
         "i8": -9223372036854775806, "u8": 18446744073709551614}
with h5py.File("a.nc", "w") as f:
    f.attrs["_NCProperties"] = np.bytes_("version=2")
    for t, fill in fills.items():
        add(f, t, [1, fill], t)
    add(f, "byte", [1, 255], "u1", 255)
    add(f, "own fill", [1, -32767], "i2", _FillValue=np.int16(1))
    add(f, "both", [1, -32767, 2], "i2", missing_value=np.int16(1), scale_factor=0.5)
    add(f, "text mark", [1, -1e34], "f4", missing_value="-1.e+34f")
    add(f, "range", [-1, 0, 9, 10], "f8", valid_range=[0, 9])
    add(f, "text range", [-1, 0, 9, 10], "f8", valid_range="0, 9")
    add(f, "least", [-1, 0, 9], "i4", valid_min=0)
    add(f, "most", [0.1, 0.2], "f4", valid_max=0.1)
    add(f, "stored range", [-1, 0, 9, 10], "i2", valid_range=np.int16([0, 9]), scale_factor=0.5, add_offset=100.0)
    add(f, "value range", [-1, 0, 9, 10], "i2", valid_range=np.float32([95.5, 100]),
        scale_factor=-0.5, add_offset=100.0)
    add(f, "unsigned range", [0, 1, -2, -1], "i1", valid_range=np.int8([1, -2]), _Unsigned="true")
    add(f, "unsigned mark", [-2, -1], "i1", missing_value=np.int16(255), _Unsigned="true")
    add(f, "wide range", [1, -2, -1], "i1", valid_range=np.int16([0, 254]))
    add(f, "bad range", [1], "f8", valid_range=[0, 1, 2])
    add(f, "empty range", [1], "f8", valid_min=2, valid_max=0)

with h5py.File("plain.h5", "w") as f:
    add(f, "white", [1, 65535], "u2", 65535)
    add(f, "low", [1, -32767], "i2")
    add(f, "old float", [1, big], "f4", big)
    add(f, "old unsigned", [1, 65535], "u2", 65535)
    f["old unsigned"].dims[0].attach_scale(dimension(f, "n", 2))

with h5py.File("depth.nc", "w") as f:
    g = f.create_group("earth")
    v = g.create_dataset("_nc4_non_coord_depth", data=[[1.0, 2.0]])
    v.dims[0].attach_scale(dimension(g, "x", 1))
    v.dims[1].attach_scale(dimension(g, "depth", 2))

with h5py.File("names.h5", "w") as f:
    for name in ("scales", "labels", "text", "list", "none", "miscounted"):
        f[name] = np.zeros((2, 1))
    f["k"], f["i"] = [5.0, 0.0], [0.0]
    f["k"].make_scale("depth")
    f["scales"].dims[0].attach_scale(f["k"])
    f["scales"].dims[1].attach_scale(f["i"])
    f["labels"].dims[0].label = "z"
    f["text"].attrs["axes"], f["list"].attrs["dims"] = "z, x", np.array([b"z", b"x"])
    f["miscounted"].attrs["axes"] = "z"

for file, group, attrs in (("sparse", "s/A", {"MATLAB_class": np.bytes_("double"), "MATLAB_sparse": np.uint64(3)}),
                           ("handle", "f", {"MATLAB_class": np.bytes_("function_handle")})):
    with h5py.File(file + ".mat", "w") as f:
        f.create_group(group).attrs.update(attrs)
        add(f[group], "jc", [0, 0, 0], "u8")
with h5py.File("cell.mat", "w") as f:
    add(f, "v", [7], "f8", MATLAB_class=np.bytes_("double"))
    add(f, "#refs#/a", [8], "f8", MATLAB_class=np.bytes_("double"))
    f.create_dataset("c", data=[f["#refs#/a"].ref], dtype=h5py.ref_dtype).attrs["MATLAB_class"] = np.bytes_("cell")

with h5py.File("many.h5", "w") as f:
    f["0"] = [1.0]
    for i in range(1, 3000):
        f.id.links.create_hard(b"%d" % i, f.id, b"0")
`

func TestForeignConventions(t *testing.T) {
	dir, nan := t.TempDir(), math.NaN()
	testenv.RunH5py(t, conventionsScript, dir)
	t.Chdir(dir)
	t.Run("MissingValues", func(t *testing.T) {
		r := openForeign(t, "a.nc")
		for _, name := range strings.Fields("f4 f8 i2 u2 i4 u4 i8 u8") {
			wantReals(t, r, name, []float64{1, nan})
		}
		for name, want := range map[string][]float64{
			"byte": {1, 255}, "own fill": {nan, -32767}, "both": {nan, nan, 1}, "text mark": {1, nan},
			"range": {nan, 0, 9, nan}, "text range": {nan, 0, 9, nan},
			"least": {nan, 0, 9}, "most": {float64(float32(0.1)), nan},
			"stored range": {nan, 100, 104.5, nan}, "value range": {nan, 100, 95.5, nan},
			"unsigned range": {nan, 1, 254, nan}, "unsigned mark": {254, nan}, "wide range": {1, 254, nan},
		} {
			wantReals(t, r, name, want)
		}
		must.Say(t, must.Err(r.Dataset("bad range")), "valid_range")
		must.Say(t, must.Err(r.Dataset("empty range")), "from 2 to 0")

		r = openForeign(t, "plain.h5")
		for name, last := range map[string]float64{"white": 65535, "low": -32767, "old float": nan, "old unsigned": nan} {
			wantReals(t, r, name, []float64{1, last})
		}
	})
	t.Run("VariableNamedAsADimension", func(t *testing.T) {
		r := openForeign(t, "depth.nc")
		for _, name := range []string{"", "earth/depth", "/earth/_nc4_non_coord_depth"} {
			wantReals(t, r, name, []float64{1, 2})
		}
		if d := must.Get(r.Dataset("")); d.Name() != "earth/depth" {
			t.Errorf("its name is %q", d.Name())
		}
	})
	t.Run("Dimensions", func(t *testing.T) {
		for name, want := range map[string]string{
			"depth.nc:": "x depth", "names.h5:scales": "depth=k i=i", "names.h5:labels": "z ", "names.h5:text": "z x",
			"names.h5:list": "z x", "names.h5:none": " ", "names.h5:miscounted": " ",
		} {
			file, dataset, _ := strings.Cut(name, ":")
			var got []string
			for _, d := range must.Get(must.Get(openForeign(t, file).Dataset(dataset)).Dimensions()) {
				if d.Coordinates != nil {
					d.Name += "=" + d.Coordinates.Name()
				}
				got = append(got, d.Name)
			}
			if strings.Join(got, " ") != want {
				t.Errorf("%s has the dimensions %q, want %q", name, got, want)
			}
		}
	})
	t.Run("MATLAB", func(t *testing.T) {
		for _, name := range []string{"", "s/A", "s/A/jc"} {
			must.Say(t, must.Err(openForeign(t, "sparse.mat").Dataset(name)), "sparse.mat", "sparse matrix", "full(")
		}
		must.Say(t, must.Err(openForeign(t, "handle.mat").Dataset("")), "function_handle")
		wantReals(t, openForeign(t, "cell.mat"), "", []float64{7})
	})
	t.Run("ManyDatasets", func(t *testing.T) {
		must.Say(t, must.Err(openForeign(t, filepath.Join(dir, "many.h5")).Dataset("")), "3000 datasets", "0, 1, 10, 100")
	})
}

func TestSparseReferenceMatricesAreRefused(t *testing.T) {
	r := openForeign(t, testenv.Reference(t, "more/files/sparse.mat"))
	for _, name := range []string{"", "sparse_zeros/jc", "sparse_empty", "sparse_eye/data", "sparse_complex"} {
		must.Say(t, must.Err(r.Dataset(name)), "sparse matrix")
	}
}
