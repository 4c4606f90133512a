package checkpoint_test

import (
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testenv"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/checkpoint"
)

// storageScript takes a folder. Each good dataset of a.h5 holds 0 to 5.
const storageScript = `
import os, sys
import h5py, numpy as np
from h5py import h5d, h5p, h5s, h5t

os.chdir(sys.argv[1])
ramp = np.arange(6.0)
for name, part in {"low": ramp[:3], "high": ramp[3:], "short": ramp[:2], "part0": ramp[:3], "part1": ramp[3:],
                   "even": ramp[::2], "odd": ramp[1::2], "one": ramp[:1], "100%": ramp[3:], "later": ramp[3:]}.items():
    with h5py.File(name + ".h5", "w") as f:
        f.create_dataset("v", data=part, maxshape=(None,))
with open("cut.h5", "wb") as f:
    f.write(open("high.h5", "rb").read()[:999])
with h5py.File("link.h5", "w") as f:
    f["v"] = h5py.ExternalLink("high.h5", "v")
ramp.tofile("whole.raw")
ramp[:5].tofile("short.raw")

def halves(f: h5py.File, name: str, path: str, source: str = "v", part: slice | None = None) -> None:
    layout, high = h5py.VirtualLayout((6,), "f8"), h5py.VirtualSource(path, source, (3 if part is None else 6,))
    layout[:3], layout[3:] = h5py.VirtualSource("low.h5", "v", (3,)), high if part is None else high[part]
    f.create_virtual_dataset(name, layout, fillvalue=1500)

def space(start: int, stride: int, block: int) -> h5s.SpaceID:
    s = h5s.create_simple((0,), (h5s.UNLIMITED,))
    s.select_hyperslab((start,), (h5s.UNLIMITED,), (stride,), (block,))
    return s

def growing(f: h5py.File, name: str, *mappings: tuple[h5s.SpaceID, str, h5s.SpaceID]) -> None:
    creation = h5p.create(h5p.DATASET_CREATE)
    for to, path, source in mappings:
        creation.set_virtual(to, path.encode(), b"v", source)
    h5d.create(f.id, name.encode(), h5t.NATIVE_DOUBLE, h5s.create_simple((0,), (h5s.UNLIMITED,)), creation)

with h5py.File("a.h5", "w") as f:
    f["own"] = ramp
    for name, source in {
        "virtual": ("high.h5",), "moved": ("/no/such/folder/high.h5",), "percent": ("100%%.h5",),
        "linked": ("link.h5",),
        "same file": (".", "own", slice(3, 6)), "nested": (".", "virtual", slice(3, 6)), "later": ("later.h5",),
        "no file": ("absent.h5",), "no dataset": ("high.h5", "w"), "cut file": ("cut.h5",), "short": ("short.h5",),
        "short slice": ("high.h5", "v", slice(1, 4)), "nested hole": (".", "no file", slice(3, 6)),
        "over short raw": (".", "short raw", slice(3, 6)), "loop": (".", "loop", slice(3, 6)),
    }.items():
        halves(f, name, *source)
    growing(f, "numbered", (space(0, 3, 3), "part%b.h5", h5s.create_simple((3,))))
    for name, odd in {"interleaved": "odd.h5", "lagging": "one.h5", "no odd": "absent.h5"}.items():
        growing(f, name, (space(0, 2, 1), "even.h5", space(0, 1, 1)), (space(1, 2, 1), odd, space(0, 1, 1)))
    for name, pieces in {
        "raw": [("short.raw", 0, 24), ("whole.raw", 24, h5py.h5f.UNLIMITED)], "short raw": [("short.raw", 0, 48)],
        "short piece": [("short.raw", 24, 24), ("whole.raw", 0, 24)], "no raw": [("absent.raw", 0, 48)],
    }.items():
        f.create_dataset(name, (6,), "f8", external=[(os.path.abspath(p), at, size) for p, at, size in pieces])
    f["chain"], f["dangling"] = h5py.ExternalLink("link.h5", "v"), h5py.ExternalLink("absent.h5", "v")
`

func TestValuesInOtherFilesAreThereOrRefused(t *testing.T) {
	dir := t.TempDir()
	testenv.RunH5py(t, storageScript, dir)
	r := openForeign(t, filepath.Join(dir, "a.h5"))
	// Neither another's lock on a source nor a reader of our own may hide its values.
	locked := must.Get(os.Open(filepath.Join(dir, "low.h5")))
	defer func() { must.OK(t, locked.Close()) }()
	must.OK(t, syscall.Flock(int(locked.Fd()), syscall.LOCK_EX))
	openForeign(t, filepath.Join(dir, "high.h5"))
	for _, name := range []string{
		"virtual", "moved", "percent", "linked", "same file", "nested", "numbered", "interleaved", "raw",
	} {
		wantReals(t, r, name, ramp(6, 0))
	}
	for name, phrases := range map[string][]string{
		"no file":        {"absent.h5", "HDF5_VDS_PREFIX"},
		"no odd":         {"absent.h5"},
		"nested hole":    {"absent.h5"},
		"no dataset":     {"high.h5", `"w"`, "no such dataset"},
		"cut file":       {"cut.h5", "truncated"},
		"short":          {"short.h5", "2 values", "3"},
		"short slice":    {"high.h5", "2 values", "3"},
		"lagging":        {"one.h5", "1 values", "2"},
		"short raw":      {"short.raw", "40 of 48 bytes"},
		"short piece":    {"short.raw", "40 of 48 bytes"},
		"over short raw": {"short.raw", "40 of 48 bytes"},
		"no raw":         {"absent.raw", "HDF5_EXTFILE_PREFIX"},
		"dangling":       {"external link", "absent.h5"},
		"loop":           {"back to itself"},
	} {
		t.Run(name, func(t *testing.T) {
			must.Say(t, must.Err(readWhole[float64](r, name)), append(phrases, "a.h5", name)...)
		})
	}

	later := must.Get(r.Dataset("later"))
	must.OK(t, os.Remove(filepath.Join(dir, "later.h5")))
	must.Say(t, checkpoint.ReadArray(later, stencil.Box{Lo: []int{0}, Hi: []int{6}}, make([]float64, 6)), "later.h5")

	for name, want := range map[string][]string{
		"own":      {"a.h5"},
		"nested":   {"a.h5", "high.h5", "low.h5"},
		"linked":   {"a.h5", "high.h5", "link.h5", "low.h5"},
		"chain":    {"a.h5", "high.h5", "link.h5"},
		"numbered": {"a.h5", "part0.h5", "part1.h5"},
		"raw":      {"a.h5", "short.raw", "whole.raw"},
	} {
		for i := range want {
			want[i] = filepath.Join(dir, want[i])
		}
		if got := must.Get(r.Dataset(name)).Files(); !slices.Equal(got, want) {
			t.Errorf("%q needs the files %q, not %q", name, want, got)
		}
	}
}

func TestSourcesBeyondTheLimitOnOpenFilesAreRefused(t *testing.T) {
	dir := t.TempDir()
	testenv.RunH5py(t, storageScript, dir)
	d := must.Get(openForeign(t, filepath.Join(dir, "a.h5")).Dataset("virtual"))
	var usual syscall.Rlimit
	must.OK(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &usual))
	must.OK(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 0, Max: usual.Max}))
	err := checkpoint.ReadArray(d, stencil.Box{Lo: []int{0}, Hi: []int{6}}, make([]float64, 6))
	must.OK(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &usual))
	must.Be(t, err, syscall.EMFILE)
}
