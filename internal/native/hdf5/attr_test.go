package hdf5

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
)

type attributed interface {
	Attr(name string) (any, error)
	Attrs() (map[string]any, error)
	SetAttr(name string, value any) error
}

func TestAttrRoundTrip(t *testing.T) {
	cases := map[string]struct{ set, want any }{
		"text":    {"Δx in m", "Δx in m"},
		"blank":   {"", ""},
		"yes":     {true, []float64{1}},
		"no":      {false, []float64{0}},
		"int":     {-1 << 40, []float64{-1 << 40}},
		"float":   {0.1, []float64{0.1}},
		"ints":    {[]int{3, -4}, []float64{3, -4}},
		"nothing": {[]float64(nil), []float64{}},
		"long":    {ramp[float64](20000), ramp[float64](20000)},
	}
	f := create(t)
	for _, owner := range []attributed{f, addRamp[float32](t, f, "u", 2)} {
		for name, c := range cases {
			ok(t, owner.SetAttr(name, "to be replaced"))
			ok(t, owner.SetAttr(name, c.set))
		}
	}
	f = reopen(t, f)
	for _, owner := range []attributed{f, dataset(t, f, "u")} {
		for name, c := range cases {
			if got, err := owner.Attr(name); err != nil || !reflect.DeepEqual(got, c.want) {
				t.Errorf("%s of a %T: got %.80v, %v", name, owner, got, err)
			}
		}
		if _, err := owner.Attr("absent"); !errors.Is(err, ErrNoAttr) {
			t.Errorf("got %v, want ErrNoAttr", err)
		}
	}
}

func TestAttrsKeepTheirTypes(t *testing.T) {
	want := map[string]any{
		"text": "Δx  ", "blank": "", "yes": true, "no": false, "int": math.MinInt + 1, "float": 2.0,
		"one int": []int{1<<53 + 1}, "one float": []float64{0.1}, "no ints": []int{}, "no floats": []float64{},
		"long": ramp[float64](20000),
	}
	f := create(t)
	if got, err := f.Attrs(); err != nil || len(got) != 0 {
		t.Errorf("a new file has %v, %v", got, err)
	}
	for _, owner := range []attributed{f, addRamp[float32](t, f, "u", 2)} {
		for name, value := range want {
			ok(t, owner.SetAttr(name, value))
		}
	}
	f = reopen(t, f)
	for _, owner := range []attributed{f, dataset(t, f, "u")} {
		if got, err := owner.Attrs(); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("a %T: got %.40v, %v", owner, got, err)
		}
	}
}

func TestAttrsRefuseWhatWouldNotRoundTrip(t *testing.T) {
	for want, write := range map[string]func(op *operation, id int64){
		"2 axes": func(op *operation, id int64) { writeAttr(op, id, "a", op.F64LE, op.F64LE, ramp[float64](4), 2, 2) },
		"range of int": func(op *operation, id int64) {
			writeAttr(op, id, "a", op.NativeUint64, op.NativeUint64, []uint64{1 << 63})
		},
		"list of": func(op *operation, id int64) { writeAttr(op, id, "a", op.boolType(), op.boolType(), []bool{true}, 1) },
		"compound": func(op *operation, id int64) {
			typ := op.pair(h5pyParts, op.F64LE)
			writeAttr(op, id, "a", typ, typ, []complex128{1i})
		},
	} {
		f := create(t)
		raw(t, func(op *operation) { write(op, f.id) })
		_, err := f.Attrs()
		wantError(t, err, f.path, `"a"`, want)
	}
}

// More than eight attributes, some over 4 KiB, would leave the object's header by default.
func TestFlippedBitInAnAttributeIsFound(t *testing.T) {
	f := create(t)
	for _, owner := range []attributed{f, addRamp[float32](t, f, "u", 2)} {
		for i := range 12 {
			ok(t, owner.SetAttr(fmt.Sprint(i), "mark"+strings.Repeat(".", 5000*i)))
		}
	}
	ok(t, f.Close())
	whole, marks := contents(t, f.path), 0
	for at := range whole {
		if !bytes.HasPrefix(whole[at:], []byte("mark")) {
			continue
		}
		marks++
		damaged := slices.Clone(whole)
		damaged[at] ^= 1
		ok(t, os.WriteFile(f.path, damaged, 0o600))
		wantError(t, readEveryAttr(t, f.path), "checksum")
	}
	if marks < 24 {
		t.Errorf("found %d of 24 attributes in the file", marks)
	}
}

func readEveryAttr(t *testing.T, path string) error {
	f, err := Open(path)
	if err != nil {
		return err
	}
	defer func() { ok(t, f.Close()) }()
	if _, err := f.Attrs(); err != nil {
		return err
	}
	d, err := f.Dataset("u")
	if err == nil {
		_, err = d.Attrs()
	}
	return err
}

func TestAttrsOfOtherWriters(t *testing.T) {
	f := create(t)
	raw(t, func(op *operation) {
		fixed := op.own(op.Tcopy(op.CString))
		op.check(op.Tset_size(fixed, 3))
		writeAttr(op, f.id, "unterminated", fixed, fixed, []byte("m/s"))
		writeAttr(op, f.id, "strings", fixed, fixed, []byte("onetwo"), 2)
		padded := op.own(op.Tcopy(op.predefined("FORTRAN_S1")))
		op.check(op.Tset_size(padded, 4))
		writeAttr(op, f.id, "padded", padded, padded, []byte("km  "))
		writeAttr(op, f.id, "matrix", op.NativeDouble, op.predefined("STD_I16BE"), ramp[float64](4), 2, 2)
		bits := op.predefined("STD_B8LE")
		writeAttr(op, f.id, "bits", bits, bits, []byte{1})
	})
	f = reopen(t, f)
	for name, want := range map[string]any{"unterminated": "m/s", "padded": "km", "matrix": ramp[float64](4)} {
		if got, err := f.Attr(name); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, %v; want %v", name, got, err, want)
		}
	}
	for name, want := range map[string]string{"strings": "2 strings", "bits": "bit field"} {
		_, err := f.Attr(name)
		wantError(t, err, f.path, name, want)
	}
}

func TestSetAttrRefusalKeepsTheOldValue(t *testing.T) {
	f := create(t)
	ok(t, f.SetAttr("a", "old"))
	wantError(t, f.SetAttr("a", float32(1)), f.path, `"a"`, "float32")
	wantError(t, f.SetAttr("a", "x\x00y"), "NUL")
	wantError(t, f.SetAttr("", 1), "empty")
	if got, err := f.Attr("a"); got != "old" {
		t.Errorf("got %v, %v", got, err)
	}
}
