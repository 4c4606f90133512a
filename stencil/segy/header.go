package segy

import (
	"cmp"
	"fmt"
	"math"
)

// Info describes a whole file.
type Info struct {
	Traces, Samples int

	// Interval is the step between samples, as it is stored: for times, in microseconds. Programs store a step
	// in depth either in the file's unit of length or in thousandths of it. It is 0 if the binary header and
	// the first trace state none, or two that differ.
	Interval float64

	Feet bool     // lengths are in feet; otherwise in metres, or in no stated unit
	Text []string // the lines of the textual header, without their labels "C 1" to "C40"
}

// Header is a trace's geometry. What a file does not state is zero. The comments give the first bytes.
type Header struct {
	Shot, Channel     int // 9 and 13: the field record, and the trace's number in it
	CDP               int // 21
	Inline, Crossline int // 189 and 193

	// Source (73, 77, and 49 less 45) and Receiver (81, 85, and minus 41) are x, y and the depth below the datum.
	Source, Receiver [3]float64
	Midpoint         [2]float64 // 181 and 185
	Angular          bool       // 89: x and y are longitude and latitude, not lengths
	Offset           float64    // 37, which holds whole units of length
	Delay            float64    // 109: the time of the first sample, in milliseconds
}

// traceHeaders is a trace's standard header and its first extension, which is all zeros if there is none.
type traceHeaders struct{ standard, extension block }

func (t traceHeaders) header() Header {
	s, e := t.standard, t.extension
	h := Header{
		Shot:      cmp.Or(e.signed(longShotNumber), s.signed(shotNumber)),
		Channel:   s.signed(channelNumber),
		CDP:       cmp.Or(e.signed(longCDPNumber), s.signed(cdpNumber)),
		Inline:    s.signed(inlineNumber),
		Crossline: s.signed(crosslineNumber),
		Angular:   s.signed(placeUnit) >= 2 && s.signed(placeUnit) <= 4,
		Offset:    cmp.Or(e.float(longOffset), float64(s.signed(offset))),
		Delay:     s.scaled(delay, timeScalar),
	}
	length := func(long, short, scalar word) float64 { return cmp.Or(e.float(long), s.scaled(short, scalar)) }
	for axis := range 2 {
		h.Source[axis] = length(longSourceXY[axis], sourceXY[axis], placeScalar)
		h.Receiver[axis] = length(longReceiverXY[axis], receiverXY[axis], placeScalar)
		h.Midpoint[axis] = length(longMidpointXY[axis], midpointXY[axis], placeScalar)
	}
	h.Source[2] = length(longSourceDepth, sourceDepth, heightScalar)
	h.Source[2] -= length(longSurfaceHeight, surfaceHeight, heightScalar)
	h.Receiver[2] = e.float(receiverDepth) - length(longReceiverHeight, receiverHeight, heightScalar)
	return h
}

// entry is a number on its way into a standard header.
type entry struct {
	at, scalar word // the zero word for no scalar
	value      float64
}

func (h Header) entries() [15]entry {
	return [...]entry{
		{at: shotNumber, value: float64(h.Shot)},
		{at: channelNumber, value: float64(h.Channel)},
		{at: cdpNumber, value: float64(h.CDP)},
		{at: inlineNumber, value: float64(h.Inline)},
		{at: crosslineNumber, value: float64(h.Crossline)},
		{at: offset, value: h.Offset},
		{sourceXY[0], placeScalar, h.Source[0]},
		{sourceXY[1], placeScalar, h.Source[1]},
		{receiverXY[0], placeScalar, h.Receiver[0]},
		{receiverXY[1], placeScalar, h.Receiver[1]},
		{midpointXY[0], placeScalar, h.Midpoint[0]},
		{midpointXY[1], placeScalar, h.Midpoint[1]},
		{sourceDepth, heightScalar, h.Source[2]},
		{receiverHeight, heightScalar, -h.Receiver[2]},
		{delay, timeScalar, h.Delay},
	}
}

// scaling has the decimals that each scalar keeps. They serve all traces, as some programs read only the first's.
type scaling map[word]int

// chooseScaling takes the fewest decimals that lose nothing, or else the most that fit.
func chooseScaling(traces int, header func(int) Header) (scaling, error) {
	const mostDecimals = 4
	wanted := scaling{}
	room := scaling{placeScalar: mostDecimals, heightScalar: mostDecimals, timeScalar: mostDecimals}
	for trace := range traces {
		h := header(trace)
		if h.Angular {
			return nil, fmt.Errorf("trace %d has angles for coordinates, and only lengths are written", trace)
		}
		for _, e := range h.entries() {
			if !e.at.holds(e.value) {
				return nil, fmt.Errorf("trace %d has %v for byte %d of its header, which cannot hold that",
					trace, e.value, e.at.first)
			}
			for !e.at.holds(e.value * math.Pow10(room[e.scalar])) {
				room[e.scalar]--
			}
			for wanted[e.scalar] < room[e.scalar] && !whole(e.value*math.Pow10(wanted[e.scalar])) {
				wanted[e.scalar]++
			}
		}
	}
	for scalar := range room {
		room[scalar] = min(room[scalar], wanted[scalar])
	}
	return room, nil
}

// whole allows for the rounding of a decimal fraction.
func whole(x float64) bool { return math.Abs(x-math.Round(x)) <= 1e-13*math.Abs(x) }

func (s scaling) store(h Header, dst block) {
	for _, e := range h.entries() {
		dst.set(e.at, int(math.Round(e.value*math.Pow10(s[e.scalar]))))
	}
	for scalar, decimals := range s {
		dst.set(scalar, 1)
		if decimals > 0 {
			dst.set(scalar, -int(math.Pow10(decimals)))
		}
	}
}
