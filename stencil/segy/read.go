package segy

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/halogo/halogo/stencil"
)

var errNoReader = errors.New("segy: the reader is nil, or not from Open or NewReader")

// Info describes the file.
func (r *Reader) Info() Info {
	if r == nil {
		return Info{}
	}
	info := r.info
	info.Text = slices.Clone(info.Text)
	return info
}

// ExtendedText returns the extended textual headers, of 3200 characters each.
func (r *Reader) ExtendedText() []string {
	if r == nil {
		return nil
	}
	return slices.Clone(r.extended)
}

// Bounds returns the box of all traces and samples.
func (i Info) Bounds() stencil.Box {
	return stencil.Box{Lo: []int{0, 0}, Hi: []int{i.Traces, i.Samples}}
}

// check refuses a box that is not in the file, or has another number of samples than values.
func (i Info) check(box stencil.Box, values int) error {
	if len(box.Lo) != 2 || len(box.Hi) != 2 {
		return fmt.Errorf("the box %v must have two axes, traces and samples", box)
	}
	for axis, n := range i.Bounds().Hi {
		if box.Lo[axis] < 0 || box.Lo[axis] > box.Hi[axis] || box.Hi[axis] > n {
			return fmt.Errorf("the box %v is not within its %d traces of %d samples", box, i.Traces, i.Samples)
		}
	}
	if box.Len() != values {
		return fmt.Errorf("the box %v has %d samples, and the slice %d", box, box.Len(), values)
	}
	return nil
}

// Read fills dst with a box of the file, trace after trace, and reads no other samples. The box's axes are
// traces and samples. Values are rounded to T, and a finite one beyond its range is an error.
func Read[T stencil.Real](r *Reader, box stencil.Box, dst []T) error {
	if r == nil || r.source == nil {
		return errNoReader
	}
	return wrap("Read", r.name, readBox(r, box, dst))
}

func readBox[T stencil.Real](r *Reader, box stencil.Box, dst []T) error {
	if err := r.info.check(box, len(dst)); err != nil || len(dst) == 0 {
		return err
	}
	count, size := box.Hi[1]-box.Lo[1], r.format.size
	samples := block{make([]byte, count*size), r.little}
	for trace := box.Lo[0]; trace < box.Hi[0]; trace++ {
		if err := r.checkLength(trace); err != nil {
			return err
		}
		if err := r.readAt(samples.data, r.first+trace*r.stride()+traceSize*(1+r.extra)+box.Lo[1]*size); err != nil {
			return err
		}
		for k := range count {
			x := r.format.decode(samples, word{1 + k*size, size})
			dst[k] = T(x)
			if math.IsInf(float64(dst[k]), 0) && !math.IsInf(x, 0) {
				return fmt.Errorf("sample %d of trace %d is %g, beyond the range of float32: read into float64",
					box.Lo[1]+k, trace, x)
			}
		}
		dst = dst[count:]
	}
	return nil
}

// Header returns a trace's geometry. The numbers of revision 2's first extension replace the standard ones.
func (r *Reader) Header(trace int) (Header, error) {
	if r == nil || r.source == nil {
		return Header{}, errNoReader
	}
	t, err := r.headersOf(trace)
	if err != nil {
		return Header{}, wrap("Reader.Header", r.name, err)
	}
	return t.header(), nil
}

// Word returns the signed integer of size bytes, 1 to 8, from the byte first of a trace's standard header.
// It is for what [Header] lacks, or a program has put in another place. No scalar is applied.
func (r *Reader) Word(trace, first, size int) (int, error) {
	if r == nil || r.source == nil {
		return 0, errNoReader
	}
	t, err := r.headersOf(trace)
	if size < 1 || size > 8 || first < 1 || first > traceSize-size+1 {
		err = fmt.Errorf("%d bytes from byte %d are no word of a header, which has the bytes 1 to 240", size, first)
	}
	if err != nil {
		return 0, wrap("Reader.Word", r.name, err)
	}
	return t.standard.signed(word{first, size}), nil
}

// checkLength reads a trace's headers only if the file lets them state another length.
func (r *Reader) checkLength(trace int) error {
	if r.fixed {
		return nil
	}
	t, err := r.readHeaders(trace)
	if err != nil {
		return err
	}
	return r.sameLength(trace, t)
}

func (r *Reader) headersOf(trace int) (traceHeaders, error) {
	if trace < 0 || trace >= r.info.Traces {
		return traceHeaders{}, fmt.Errorf("there is no trace %d among its %d, which count from 0", trace, r.info.Traces)
	}
	t, err := r.readHeaders(trace)
	if err != nil || r.fixed {
		return t, err
	}
	return t, r.sameLength(trace, t)
}

func (r *Reader) sameLength(trace int, t traceHeaders) error {
	const cure = "traces must have one length"
	samples := int(t.extension.unsigned(longOwnSamples))
	if r.info.Samples <= math.MaxUint16 {
		samples = cmp.Or(samples, int(t.standard.unsigned(ownSamples)))
	}
	if samples != 0 && samples != r.info.Samples {
		return fmt.Errorf("trace %d states %d samples, and the file %d: %s", trace, samples, r.info.Samples, cure)
	}
	if extra := int(t.extension.unsigned(ownExtraCount)); extra != 0 && extra != r.extra {
		return fmt.Errorf("trace %d states %d extra headers, and the file %d: %s", trace, extra, r.extra, cure)
	}
	return nil
}

func (r *Reader) readHeaders(trace int) (traceHeaders, error) {
	data := make([]byte, 2*traceSize)
	t := traceHeaders{block{data[:traceSize], r.little}, block{data[traceSize:], r.little}}
	err := r.readAt(data[:traceSize*min(2, 1+r.extra)], r.first+trace*r.stride())
	if r.extra > 0 && decode(t.extension.bytes(extensionName)) != "SEG00001" { // it is some vendor's own
		clear(t.extension.data)
	}
	return t, err
}

func (r *Reader) readBlock(at, size int) (block, error) {
	b := block{make([]byte, size), r.little}
	return b, r.readAt(b.data, at)
}

func (r *Reader) readAt(dst []byte, at int) error {
	n, err := r.source.ReadAt(dst, int64(at))
	switch {
	case n == len(dst):
		return nil
	case errors.Is(err, io.EOF):
		return fmt.Errorf("it has been cut short, before byte %d: %w", at+len(dst), io.ErrUnexpectedEOF)
	}
	return err
}
