package hdf5

import (
	"errors"
	"reflect"
	"testing"
)

type attributed interface {
	Attr(name string) (any, error)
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
