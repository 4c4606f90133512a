package segy

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"

	"github.com/halogo/halogo/internal/atomicfile"
	"github.com/halogo/halogo/stencil"
)

var errNoWriter = errors.New("segy: the writer is nil, or not from Create")

// Writer is a file being written, by one goroutine at a time. It has a temporary name until Commit, so an older
// file of its name survives any failure.
type Writer[T stencil.Real] struct {
	path  string
	info  Info
	size  int // of a sample
	draft *atomicfile.Draft
	file  *os.File
	err   error // the first failure, or fs.ErrClosed
}

// Create starts the file at path, with all its headers and with samples of zero. It calls header more than once
// for each trace. The text has at most 38 lines of 76 characters.
//
// The file is big-endian, with EBCDIC text and IEEE samples of T's size. It is of revision 1, which all programs
// read, unless it needs revision 2: for float64, for over 32767 samples, or for an interval that is no whole
// number up to 32767. Coordinates, depths and delays keep four decimals, or as many as their words have room for.
func Create[T stencil.Real](path string, info Info, header func(trace int) Header) (*Writer[T], error) {
	w := &Writer[T]{path: path, info: info, size: binary.Size(T(0))}
	if err := w.begin(header); err != nil {
		return nil, wrap("Create", path, errors.Join(err, w.Close()))
	}
	return w, nil
}

func (w *Writer[T]) begin(header func(int) Header) error {
	switch i := w.info; {
	case header == nil:
		return errors.New("the function for the headers is nil")
	case min(i.Traces, i.Samples) < 1 || max(i.Traces, i.Samples) > math.MaxInt32 || i.Traces > math.MaxInt/w.start(1):
		return fmt.Errorf("%d traces of %d samples cannot be written: each must be from 1 to 2^31-1",
			i.Traces, i.Samples)
	case !(i.Interval > 0 && i.Interval <= math.MaxFloat64):
		return fmt.Errorf("the interval is %v, but must be a positive number of microseconds", i.Interval)
	}
	head, err := w.head()
	if err != nil {
		return err
	}
	scalars, err := chooseScaling(w.info.Traces, header)
	if err != nil {
		return err
	}
	w.draft, err = atomicfile.New(w.path)
	if err != nil {
		return err
	}
	w.file, err = os.OpenFile(w.draft.Path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	if _, err := w.file.Write(head.data); err != nil {
		return err
	}
	const seismic, lengths = 1, 1
	b := block{data: make([]byte, traceSize)}
	b.set(traceKind, seismic)
	b.set(placeUnit, lengths)
	b.set(ownSamples, int(head.unsigned(shortSamples)))
	b.set(ownInterval, int(head.unsigned(shortInterval)))
	for trace := range w.info.Traces {
		b.set(numberInLine, trace+1)
		b.set(numberInFile, trace+1)
		scalars.store(header(trace), b)
		if _, err := w.file.WriteAt(b.data, int64(w.start(trace))); err != nil {
			return err
		}
	}
	return w.file.Truncate(int64(w.start(w.info.Traces)))
}

// start returns the bytes before a trace's header.
func (w *Writer[T]) start(trace int) int { return headSize + trace*(traceSize+w.info.Samples*w.size) }

// head returns the text and the binary header. A short word that cannot hold its number stays zero.
func (w *Writer[T]) head() (block, error) {
	b := block{data: make([]byte, headSize)}
	interval, samples := w.info.Interval, w.info.Samples
	if whole(interval) {
		interval = math.Round(interval)
	}
	if shortInterval.holds(interval) {
		b.set(shortInterval, int(math.Round(interval)))
	}
	if samples <= math.MaxUint16 {
		b.set(shortSamples, samples)
	}
	b.set(formatCode, map[int]int{4: ieee32, 8: ieee64}[w.size])
	b.set(measurement, map[bool]int{false: 1, true: 2}[w.info.Feet])
	b.set(fixedLength, 1)
	revision := 1
	if w.size == 8 || samples > math.MaxInt16 || float64(b.signed(shortInterval)) != interval {
		revision = 2
		b.set(longSamples, samples)
		b.set(longInterval, int(math.Float64bits(interval)))
		b.set(orderMark, 0x01020304)
		b.set(traceCount, w.info.Traces)
		b.set(firstTraceAt, headSize)
	}
	b.set(majorRevision, revision)
	text, err := punch(w.info.Text, revision)
	copy(b.data, text)
	return b, err
}

// Write stores a box of the file, whose axes are traces and samples, from values that hold it trace after trace.
func (w *Writer[T]) Write(box stencil.Box, values []T) error {
	if w == nil || w.file == nil {
		return errNoWriter
	}
	if w.err == nil {
		w.err = w.write(box, values)
	}
	return wrap("Writer.Write", w.path, w.err)
}

func (w *Writer[T]) write(box stencil.Box, values []T) error {
	if err := w.info.check(box, len(values)); err != nil || len(values) == 0 {
		return err
	}
	count := box.Hi[1] - box.Lo[1]
	data := make([]byte, count*w.size)
	for trace := box.Lo[0]; trace < box.Hi[0]; trace++ {
		if _, err := binary.Encode(data, binary.BigEndian, values[:count]); err != nil {
			return err
		}
		if _, err := w.file.WriteAt(data, int64(w.start(trace)+traceSize+box.Lo[1]*w.size)); err != nil {
			return err
		}
		values = values[count:]
	}
	return nil
}

// Commit puts the file on the disk and gives it its name. It fails if any Write did.
func (w *Writer[T]) Commit() error {
	if w == nil || w.file == nil {
		return errNoWriter
	}
	err := w.err
	if err == nil {
		err = w.file.Close()
	}
	if err == nil {
		err = w.draft.Commit()
	}
	return wrap("Writer.Commit", w.path, errors.Join(err, w.Close()))
}

// Close discards a file that was not committed. After Commit it does nothing.
func (w *Writer[T]) Close() error {
	if w == nil {
		return errNoWriter
	}
	if w.draft == nil {
		return nil
	}
	_ = w.file.Close() // Commit has closed it, or its content is not wanted
	w.draft.Discard()
	w.err = fs.ErrClosed
	return nil
}
