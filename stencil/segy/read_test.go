package segy_test

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"io"
	"io/fs"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/charmap"

	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/segy"
)

// words maps the first bytes of a header's words, counted from 1, to their values.
type words map[int]any

func (w words) in(order binary.ByteOrder, size int) []byte {
	data := make([]byte, size)
	for first, value := range w {
		must.Get(binary.Encode(data[first-1:], order, value))
	}
	return data
}

var be, le = binary.BigEndian, binary.LittleEndian

// head is that of a file with two samples of int16 a trace, unless more says otherwise.
func head(order binary.ByteOrder, more words) []byte {
	all := words{3217: int16(2000), 3221: int16(2), 3225: int16(3)}
	for first, value := range more {
		all[first] = value
	}
	return all.in(order, 3600)
}

func trace(w words) []byte { return append(w.in(be, 240), 0, 7, 0xff, 0xfe) }

func text(s string) []byte { return []byte(s + strings.Repeat(" ", 3200-len(s))) }

func ebcdic(text []byte) []byte { return must.Get(charmap.CodePage037.NewEncoder().Bytes(text)) }

func open(parts ...[]byte) (*segy.Reader, error) {
	data := slices.Concat(parts...)
	return segy.NewReader(bytes.NewReader(data), int64(len(data)))
}

func all[T stencil.Real](t testing.TB, r *segy.Reader) []T {
	t.Helper()
	values := make([]T, r.Info().Bounds().Len())
	must.OK(t, segy.Read(r, r.Info().Bounds(), values))
	return values
}

func same(t *testing.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestEveryFormatInBothByteOrders(t *testing.T) {
	for code, samples := range map[int16]map[string]float64{
		1: {
			"c276a000": -118.625, "41100000": 1, "42010000": 1, "00000000": 0, "3f200000": 0x1p-7,
			"7fffffff": 0x1p252 - 0x1p228, "00000001": 0x1p-280,
		},
		2:  {"fffffffe": -2, "7fffffff": 1<<31 - 1},
		3:  {"8001": -32767},
		5:  {"bfc00000": -1.5, "7f800000": math.Inf(1)},
		6:  {"400921fb54442d18": math.Pi},
		7:  {"fffeff": -257, "010203": 66051},
		8:  {"80": -128},
		9:  {"ffffff0000000000": -(1 << 40)},
		10: {"fffffffe": 1<<32 - 2},
		11: {"8001": 32769},
		12: {"8000000000000000": 1 << 63},
		15: {"fffeff": 1<<24 - 257},
		16: {"80": 128},
	} {
		for digits, want := range samples {
			sample := must.Get(hex.DecodeString(digits))
			for _, order := range []binary.ByteOrder{be, le} {
				r := must.Get(open(head(order, words{3225: code}), make([]byte, 240+len(sample)), sample))
				same(t, all[float64](t, r), []float64{0, want})
				slices.Reverse(sample)
			}
		}
	}
}

// layouts has the ways in which a file says where its two traces lie.
func layouts() map[string][][]byte {
	const two = uint8(2)
	plain := trace(nil)
	extended := slices.Concat(make([]byte, 480), trace(nil))
	own := trace(words{115: int16(2), 117: int16(2000)})
	end := ebcdic(text("((SEG: EndText))"))
	return map[string][][]byte{
		"plain":          {head(be, nil), plain, plain},
		"from the trace": {head(be, words{3217: int16(0), 3221: int16(0)}), own, own},
		"counted texts":  {head(be, words{3505: int16(2)}), end, text("b"), plain, plain},
		"ended texts":    {head(be, words{3505: int16(-1)}), text("a"), end, plain, plain},
		"unassigned":     {head(be, words{3269: int32(9), 3273: 1.5, 3507: int32(7), 3513: int64(5)}), plain, plain},
		"vouched for":    {head(be, words{3503: int16(1)}), trace(words{115: int16(462)}), plain},
		"2.0 extras":     {head(be, words{3501: two, 3507: int32(2)}), extended, extended},
		"2.1 extras":     {head(be, words{3501: [2]uint8{2, 1}, 3507: [2]int16{2, 9}}), extended, extended},
		"long words":     {head(be, words{3501: two, 3221: int16(9), 3269: int32(2), 3273: 2e3}), plain, plain},
		"offset":         {head(be, words{3501: two, 3505: int16(-1), 3521: int64(3605)}), []byte("12345"), plain, plain},
		"trailer":        {head(be, words{3501: two, 3529: int32(1)}), plain, plain, end},
		"some trailers":  {head(be, words{3501: two, 3513: int64(2), 3529: int32(-1)}), plain, plain, end, end},
	}
}

func TestLayouts(t *testing.T) {
	for name, parts := range layouts() {
		t.Run(name, func(t *testing.T) {
			r := must.Get(open(parts...))
			same(t, all[float32](t, r), []float32{7, -2, 7, -2})
			same(t, r.Info().Interval, 2000.0)
		})
	}
	same(t, must.Get(open(head(be, nil), trace(words{117: int16(4000)}))).Info().Interval, 0.0)
}

func TestTextInEitherEncoding(t *testing.T) {
	card := text("C 1 CLIENT: a@b.c\x00(1)" + strings.Repeat(" ", 59) + "no label")
	for _, first := range [][]byte{card, ebcdic(card)} {
		r := must.Get(open(first, head(be, words{3505: int16(2)})[3200:], text("a"), ebcdic(text("b")), trace(nil)))
		same(t, r.Info().Text, append([]string{"CLIENT: a@b.c (1)", "no label"}, make([]string, 38)...))
		same(t, r.ExtendedText(), []string{string(text("a")), string(text("b"))})
	}
}

func TestScalarsAndTheExtension(t *testing.T) {
	standard := words{
		9: int32(3), 13: int32(4), 21: int32(5), 37: int32(-6), 41: int32(-7), 45: int32(2), 49: int32(9),
		69: int16(10), 71: int16(-100), 73: [4]int32{101, 202, 303, -404}, 89: int16(3), 109: int16(-25),
		181: [4]int32{55, 66, 8, 9}, 215: int16(-10),
	}
	extension := words{
		17: [2]int64{1 << 40, 0}, 33: [4]float64{1, 4.5, 0, 30.25}, 97: [5]float64{0.125, 0, 0, 7, 6.5}, 169: 1e9,
	}
	want := segy.Header{
		Shot: 3, Channel: 4, CDP: 5, Inline: 8, Crossline: 9, Offset: -6, Delay: -2.5, Angular: true,
		Source: [3]float64{1.01, 2.02, 70}, Receiver: [3]float64{3.03, -4.04, 70}, Midpoint: [2]float64{0.55, 0.66},
	}
	long := want
	long.Shot, long.Offset, long.Midpoint[1] = 1<<40, 6.5, 1e9
	long.Source, long.Receiver = [3]float64{0.125, 2.02, 10.25}, [3]float64{3.03, 7, 3.5}
	for name, want := range map[string]segy.Header{"VENDOR01": want, "SEG00001": long} {
		extension[233] = []byte(name)
		for _, order := range []binary.ByteOrder{be, le} {
			first := head(order, words{3255: int16(2), 3297: int32(0x01020304), 3501: uint8(2), 3507: int32(1)})
			r := must.Get(open(first, standard.in(order, 240), extension.in(order, 240), make([]byte, 4)))
			same(t, must.Get(r.Header(0)), want)
			same(t, must.Get(r.Word(0, 85, 4)), -404)
			same(t, r.Info().Feet, true)
		}
	}
}

// damaged has files by a phrase of their refusal.
func damaged() map[string][][]byte {
	const two = uint8(2)
	plain := trace(nil)
	fewer := append(words{157: int16(1), 233: []byte("SEG00001")}.in(be, 240), trace(nil)...)
	return map[string][][]byte{
		"it has 3599 bytes":                  {head(be, nil)[1:]},
		"holds no trace":                     {head(be, nil)},
		"not SEG-Y":                          {text("1500,1500"), text("")},
		"an HDF5 file":                       {text("\x89HDF"), text("")},
		"format 4":                           {head(le, words{3225: int16(4)}), plain},
		"swapped in pairs":                   {head(be, words{3297: int32(0x02010403)}), plain},
		"has 768, which is no format":        {head(be, words{3297: int32(0x04030201)}), plain},
		"1 traces of 2 samples (244 bytes":   {head(be, nil), plain, plain[1:]},
		"states the number of samples":       {head(be, words{3221: int16(0)}), plain},
		"0 traces of 4294967295 samples":     {head(be, words{3501: two, 3269: int32(-1)}), plain},
		"32767 extended textual headers":     {head(be, words{3505: int16(32767)}), plain},
		"-2 extended textual headers":        {head(be, words{3505: int16(-2)}), plain},
		"EndText":                            {head(be, words{3505: int16(-1)}), text("a"), plain},
		"states 3 traces, and holds 2":       {head(be, words{3501: two, 3513: int64(3)}), plain, plain},
		"states 18446744073709551615 traces": {head(be, words{3501: two, 3513: int64(-1), 3529: int32(-1)}), plain},
		"first trace begins after 100":       {head(be, words{3501: two, 3521: int64(100)}), plain},
		"2147483647 trailers":                {head(be, words{3501: two, 3529: int32(math.MaxInt32)}), plain},
		"-1 trailers":                        {head(be, words{3501: two, 3529: int32(-1)}), plain},
		"ends 244 bytes after":               {head(be, words{3501: two, 3507: int32(65535)}), plain},
		"trace 1 states 3 samples":           {head(be, nil), plain, trace(words{115: int16(3)})},
		"trace 0 states 1 extra headers":     {head(be, words{3501: two, 3507: int32(2)}), make([]byte, 240), fewer},
	}
}

func TestDamageIsNamedAndAllocatesNothing(t *testing.T) {
	var before, after runtime.MemStats
	files := damaged()
	runtime.ReadMemStats(&before)
	for phrase, parts := range files {
		must.Say(t, must.Err(open(parts...)), phrase)
	}
	runtime.ReadMemStats(&after)
	if each := int(after.TotalAlloc-before.TotalAlloc) / len(files); each > 100<<10 {
		t.Errorf("a refusal took %d bytes", each)
	}
}

func box(trace, endTrace, sample, endSample int) stencil.Box {
	return stencil.Box{Lo: []int{trace, sample}, Hi: []int{endTrace, endSample}}
}

func TestWrongReads(t *testing.T) {
	data := slices.Concat(head(be, nil), trace(nil), trace(words{115: int16(1)}), trace(nil))
	source := bytes.NewReader(data)
	r, one := must.Get(segy.NewReader(source, source.Size())), make([]float32, 1)
	must.Say(t, segy.Read(r, box(1, 2, 0, 1), one), "trace 1 states 1 samples")
	must.Say(t, must.Err(r.Header(1)), "trace 1 states 1 samples")
	must.Say(t, segy.Read(r, box(3, 4, 0, 1), one), "not within its 3 traces of 2 samples")
	must.Say(t, segy.Read(r, box(0, 1, 0, 2), one), "2 samples, and the slice 1")
	must.Say(t, segy.Read(r, stencil.Box{}, one), "two axes")
	must.Say(t, segy.Read(nil, box(0, 1, 0, 1), one), "nil")
	must.Say(t, must.Err(r.Header(-1)), "no trace -1")
	must.Say(t, must.Err(r.Word(0, 238, 4)), "1 to 240")
	source.Reset(data[:len(data)-1])
	must.Be(t, segy.Read(r, box(2, 3, 1, 2), one), io.ErrUnexpectedEOF)

	r = must.Get(open(head(be, words{3221: int16(1), 3225: int16(1)}), make([]byte, 240), []byte{0x7f, 1, 0, 0}))
	must.Say(t, segy.Read(r, box(0, 1, 0, 1), one), "beyond the range of float32")
	must.Be(t, must.Err(segy.Open("absent.sgy")), fs.ErrNotExist)
	must.Say(t, must.Err(segy.Open(t.TempDir())), "not an ordinary file")
}

// watched notes the first and the last byte that is read.
type watched struct {
	io.ReaderAt
	reads [][2]int
}

func (w *watched) ReadAt(dst []byte, at int64) (int, error) {
	w.reads = append(w.reads, [2]int{int(at), int(at) + len(dst)})
	return w.ReaderAt.ReadAt(dst, at)
}

func TestOnlyTheBoxIsRead(t *testing.T) {
	data := slices.Concat(head(be, words{3503: int16(1)}), bytes.Repeat(trace(nil), 9))
	source := &watched{ReaderAt: bytes.NewReader(data)}
	r, got := must.Get(segy.NewReader(source, int64(len(data)))), make([]float32, 2)
	source.reads = nil
	must.OK(t, segy.Read(r, box(4, 6, 1, 2), got))
	same(t, got, []float32{-2, -2})
	same(t, source.reads, [][2]int{{3600 + 5*244 - 2, 3600 + 5*244}, {3600 + 6*244 - 2, 3600 + 6*244}})
}

// Whatever opens is no larger than its file, and reads to its end unless a trace states another length.
func FuzzReader(f *testing.F) {
	for _, files := range []map[string][][]byte{layouts(), damaged()} {
		for _, parts := range files {
			f.Add(slices.Concat(parts...)[3200:]) // so that few changes are spent on the text
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := open(data[:min(len(data), 3200)], make([]byte, max(0, 3200-len(data))), data)
		if err != nil {
			return
		}
		info := r.Info()
		least := info.Traces*(240+info.Samples) + 3200*len(r.ExtendedText())
		if info.Traces < 1 || info.Samples < 1 || least > len(data) {
			t.Fatalf("%d bytes hold %d traces of %d samples", len(data), info.Traces, info.Samples)
		}
		values := make([]float64, info.Samples)
		for i := range info.Traces {
			for _, err := range []error{segy.Read(r, box(i, i+1, 0, info.Samples), values), must.Err(r.Header(i))} {
				if err != nil {
					must.Say(t, err, "one length")
				}
			}
		}
	})
}
