package segy

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
)

// Reader is an open file. Several goroutines may read it at once.
type Reader struct {
	name     string
	source   io.ReaderAt
	file     *os.File // nil unless it is the reader's own
	info     Info
	extended []string

	little bool
	format format
	fixed  bool // the file vouches that its traces have one length
	extra  int  // headers of a trace, after its standard one
	first  int  // the bytes before the first trace
}

// Open opens the file at path, and checks its size against its headers. It finds the byte order and the
// encoding of the text by itself.
func Open(path string) (*Reader, error) {
	stat, err := os.Stat(path)
	if err != nil {
		return nil, wrap("Open", path, errors.Unwrap(err))
	}
	if !stat.Mode().IsRegular() {
		return nil, wrap("Open", path, errors.New("it is not an ordinary file"))
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, wrap("Open", path, errors.Unwrap(err))
	}
	r := &Reader{name: path, source: f, file: f}
	if err := r.survey(int(stat.Size())); err != nil {
		return nil, wrap("Open", path, errors.Join(err, f.Close()))
	}
	return r, nil
}

// NewReader is [Open] for the size bytes of any source.
func NewReader(source io.ReaderAt, size int64) (*Reader, error) {
	r := &Reader{name: "the data", source: source}
	if source == nil {
		return nil, wrap("NewReader", r.name, errors.New("the source is nil"))
	}
	if err := r.survey(int(size)); err != nil {
		return nil, wrap("NewReader", r.name, err)
	}
	return r, nil
}

// survey reads all that precedes the traces, and works out where they lie.
func (r *Reader) survey(size int) error {
	if size < headSize {
		return fmt.Errorf("it has %d bytes, and a SEG-Y file begins with %d of headers", size, headSize)
	}
	head, err := r.readBlock(0, headSize)
	if err != nil {
		return err
	}
	if err := r.findFormat(head); err != nil {
		return err
	}
	head.little = r.little
	r.info.Text = cards(head.data[:textSize])
	r.info.Feet = head.signed(measurement) == 2
	r.fixed = head.signed(fixedLength) == 1
	forgetUnassigned(head)
	r.extra = int(head.unsigned(extraCount))
	if r.extra == 0 && head.unsigned(minorRevision) == 0 {
		r.extra = int(head.unsigned(word{extraCount.first + 2, 2}))
	}
	if err := r.readExtended(head, size); err != nil {
		return err
	}
	if size-r.first < traceSize*(1+r.extra) {
		return fmt.Errorf("it holds no trace: it ends %d bytes after its file headers", size-r.first)
	}
	if err := r.findSampling(head); err != nil {
		return err
	}
	if err := r.countTraces(head, size); err != nil {
		return err
	}
	return r.checkLength(r.info.Traces - 1)
}

// findFormat also settles the byte order: no code of a format is another's with its bytes swapped.
func (r *Reader) findFormat(head block) error {
	const inOrder, reversed, pairsSwapped = 0x01020304, 0x04030201, 0x02010403
	mark := head.unsigned(orderMark)
	if mark == pairsSwapped {
		return errors.New("its bytes are swapped in pairs: save it as big-endian or little-endian")
	}
	r.little = mark == reversed || mark != inOrder && head.bytes(formatCode)[1] == 0
	head.little = r.little
	code := head.signed(formatCode)
	r.format = formats[code]
	switch {
	case bytes.HasPrefix(head.data, []byte("\x89HDF")):
		return errors.New("it is an HDF5 file, not SEG-Y")
	case code == fixedWithGain:
		return errors.New("its samples have the obsolete format 4, fixed point with gain: save them as floats")
	case r.format.size == 0:
		return fmt.Errorf("it is not SEG-Y, or is damaged: byte %d has %d, which is no format of samples",
			formatCode.first, code)
	}
	return nil
}

// forgetUnassigned clears revision 2's words in an older file, where programs were free to put anything.
func forgetUnassigned(head block) {
	// Some programs take the two bytes of the revision for one number, and swap them.
	if cmp.Or(head.unsigned(majorRevision), head.unsigned(minorRevision)) == 2 {
		return
	}
	clear(head.data[extraCount.first-1:])
	clear(head.bytes(longInterval))
	if head.unsigned(shortSamples) != 0 {
		clear(head.bytes(longSamples))
	}
}

// readExtended reads the extended texts. A count of -1 means that a stanza ends them.
func (r *Reader) readExtended(head block, size int) error {
	count, stated := head.signed(textCount), head.unsigned(firstTraceAt)
	if stated != 0 && (stated < headSize || stated > uint64(size)) {
		return fmt.Errorf("it has %d bytes, and says that its first trace begins after %d", size, stated)
	}
	room := min((cmp.Or(int(stated), size)-headSize)/textSize, math.MaxInt16)
	if count < -1 || count > room {
		return fmt.Errorf("it states %d extended textual headers, and has room for %d", count, room)
	}
	for ended := false; len(r.extended) != count && !ended; {
		if len(r.extended) == room && stated != 0 {
			break
		}
		if len(r.extended) == room {
			return errors.New("its extended textual headers lack their end, the stanza ((SEG: EndText))")
		}
		b, err := r.readBlock(headSize+len(r.extended)*textSize, textSize)
		if err != nil {
			return err
		}
		text := decode(b.data)
		r.extended = append(r.extended, text)
		ended = count == -1 && endStanza.MatchString(text)
	}
	r.first = cmp.Or(int(stated), headSize+len(r.extended)*textSize)
	return nil
}

// findSampling takes from the first trace what the binary header leaves out.
func (r *Reader) findSampling(head block) error {
	t, err := r.readHeaders(0)
	if err != nil {
		return err
	}
	r.info.Samples = int(cmp.Or(head.unsigned(longSamples), head.unsigned(shortSamples),
		t.extension.unsigned(longOwnSamples), t.standard.unsigned(ownSamples)))
	if r.info.Samples == 0 {
		return errors.New("neither its binary header nor its first trace states the number of samples")
	}
	general := cmp.Or(head.float(longInterval), float64(head.unsigned(shortInterval)))
	own := cmp.Or(t.extension.float(longOwnInterval), float64(t.standard.unsigned(ownInterval)))
	interval := cmp.Or(general, own)
	if interval > 0 && interval <= math.MaxFloat64 && (own == 0 || math.Abs(own-interval) < 1) {
		r.info.Interval = interval
	}
	return r.checkLength(0)
}

func (r *Reader) countTraces(head block, size int) error {
	stated, trailers := head.unsigned(traceCount), head.signed(trailerCount)
	room := size - r.first - max(trailers, 0)*textSize
	if room < 0 || trailers < 0 && stated == 0 {
		return fmt.Errorf("it states %d trailers, which leaves the end of its traces unknown", trailers)
	}
	count, rest := room/r.stride(), room%r.stride()
	if trailers < 0 && stated <= uint64(count) {
		count, rest = int(stated), (room-int(stated)*r.stride())%textSize
	}
	switch {
	case rest != 0 || count == 0:
		return fmt.Errorf("it is cut short, or its traces differ in length: it holds %d traces of %d samples "+
			"(%d bytes each), and %d bytes more", count, r.info.Samples, r.stride(), rest)
	case stated != 0 && stated != uint64(count):
		return fmt.Errorf("it states %d traces, and holds %d", stated, count)
	}
	r.info.Traces = count
	return nil
}

// stride is the bytes of a trace, with its headers.
func (r *Reader) stride() int { return traceSize*(1+r.extra) + r.info.Samples*r.format.size }

// Close closes a file from [Open]. A second call does nothing.
func (r *Reader) Close() error {
	if r == nil || r.source == nil {
		return errNoReader
	}
	file := r.file
	if file == nil {
		return nil
	}
	r.file = nil
	return wrap("Reader.Close", r.name, file.Close())
}
