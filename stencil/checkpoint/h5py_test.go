package checkpoint_test

import (
	"encoding/json"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testenv"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/checkpoint"
)

// dumpScript verifies a checkpoint's checksums as docs/reference/formats.md specifies them, and prints its contents.
const dumpScript = `
import json, struct, sys, zlib
import h5py, numpy as np

def encode(value: object) -> bytes:
    if isinstance(value, str):
        value = value.encode()
    if isinstance(value, bytes):
        return b"s" + struct.pack("<q", len(value)) + value
    array = np.asarray(value)
    letter = array.dtype.kind.encode()
    return (letter.upper() + struct.pack("<q", len(array)) if array.ndim else letter) + array.tobytes()

with h5py.File(sys.argv[1], "r") as f:
    names: list[str] = []
    f.visit(names.append)
    header = [item for name in sorted(f.attrs) if name != "halogo_crc32" for item in (name, f.attrs[name])]
    datasets: dict[str, dict[str, object]] = {}
    for name in sorted(n for n in names if isinstance(f[n], h5py.Dataset)):
        values, attrs = f[name][...], f[name].attrs
        assert zlib.crc32(values.tobytes()) == attrs["crc32"], name
        header += [name, values.dtype.name, values.shape, attrs.get("origin", []), attrs.get("spacing", []), attrs["crc32"]]
        pairs = [[float(values[p].real), float(values[p].imag)] for p in np.ndindex(values.shape)]
        datasets[name] = {"Type": values.dtype.str, "Shape": values.shape, "Values": pairs}
        if "positions" in attrs:
            header.append(attrs["positions"])
            group = f[attrs["positions"]]
            datasets[name]["Positions"] = [group[str(axis)][...].tolist() for axis in range(values.ndim)]
    assert zlib.crc32(b"".join(map(encode, header))) == f.attrs["halogo_crc32"], "the header"
    root = {"Format": int(f.attrs["halogo_format"]), "Step": int(f.attrs["step"]), "Note": f.attrs["note"].decode()}
    json.dump({**root, "Datasets": datasets}, sys.stdout)
`

type dump struct {
	Format   int
	Step     int
	Note     string
	Datasets map[string]dumped
}

type dumped struct {
	Type      string
	Shape     []int
	Values    [][2]float64
	Positions [][]float64
}

func dumpOf[T stencil.Number](numpy string, value func([]int) T, shape ...int) dumped {
	d := dumped{Type: numpy, Shape: shape}
	for _, p := range (stencil.Box{Lo: make([]int, len(shape)), Hi: shape}).Points() {
		switch v := any(value(p)).(type) {
		case float32:
			d.Values = append(d.Values, [2]float64{float64(v)})
		case float64:
			d.Values = append(d.Values, [2]float64{v})
		case complex128:
			d.Values = append(d.Values, [2]float64{real(v), imag(v)})
		}
	}
	return d
}

func TestH5pyReadsACheckpoint(t *testing.T) {
	needLibrary(t)
	const step = 4
	job, path := testjob.CPU(t), filepath.Join(t.TempDir(), "a.h5")
	r := newRun(t, job)
	state := r.at(t, step)
	must.OK(t, r.e[1].Prev().Fill(blockValue(step-1)), checkpoint.Save(job.World, path, state))

	var got dump
	must.OK(t, json.Unmarshal(testenv.RunH5py(t, dumpScript, path), &got))
	want := dump{1, step, "größe", map[string]dumped{
		"u":        dumpOf("<f4", fieldValue(step, 0), 5, 7, 11),
		"prev/u":   dumpOf("<f4", fieldValue(step, 1), 5, 7, 11),
		"c":        dumpOf("<f4", fieldValue(step, 2), 5, 7, 11),
		"e/0":      dumpOf("<c16", blockValue(step), 9),
		"e/1":      dumpOf("<c16", blockValue(step), 4, 6),
		"prev/e/1": dumpOf("<c16", blockValue(step-1), 4, 6),
		"log":      dumpOf("<f8", func(p []int) float64 { return float64(6*p[0] + 3*p[1] + p[2]) }, step, 2, 3),
	}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
