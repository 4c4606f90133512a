package segy

import (
	"encoding/binary"
	"math"
)

// The sizes of the headers, in bytes.
const (
	textSize  = 3200
	headSize  = 3600 // the text and the binary header
	traceSize = 240  // each of a trace's
)

// word is a number's place in a header: its first byte, counted from 1, and its length.
type word struct{ first, size int }

// The words of the binary header.
var (
	shortInterval = word{3217, 2}
	shortSamples  = word{3221, 2}
	formatCode    = word{3225, 2}
	measurement   = word{3255, 2}
	longSamples   = word{3269, 4}
	longInterval  = word{3273, 8}
	orderMark     = word{3297, 4}
	majorRevision = word{3501, 1}
	minorRevision = word{3502, 1}
	fixedLength   = word{3503, 2}
	textCount     = word{3505, 2}
	extraCount    = word{3507, 2} // revision 2.0 has four bytes
	traceCount    = word{3513, 8}
	firstTraceAt  = word{3521, 8}
	trailerCount  = word{3529, 4}
)

// The words of a trace's standard header.
var (
	numberInLine    = word{1, 4}
	numberInFile    = word{5, 4}
	shotNumber      = word{9, 4}
	channelNumber   = word{13, 4}
	cdpNumber       = word{21, 4}
	traceKind       = word{29, 2}
	offset          = word{37, 4}
	receiverHeight  = word{41, 4}
	surfaceHeight   = word{45, 4} // at the source
	sourceDepth     = word{49, 4}
	heightScalar    = word{69, 2}
	placeScalar     = word{71, 2}
	sourceXY        = [2]word{{73, 4}, {77, 4}}
	receiverXY      = [2]word{{81, 4}, {85, 4}}
	placeUnit       = word{89, 2}
	delay           = word{109, 2}
	ownSamples      = word{115, 2}
	ownInterval     = word{117, 2}
	midpointXY      = [2]word{{181, 4}, {185, 4}}
	inlineNumber    = word{189, 4}
	crosslineNumber = word{193, 4}
	timeScalar      = word{215, 2}
)

// The words of revision 2's first extension. Each that is not zero replaces its standard one.
var (
	longShotNumber     = word{17, 8}
	longCDPNumber      = word{25, 8}
	longReceiverHeight = word{33, 8}
	receiverDepth      = word{41, 8} // below that height
	longSurfaceHeight  = word{49, 8}
	longSourceDepth    = word{57, 8}
	longSourceXY       = [2]word{{97, 8}, {105, 8}}
	longReceiverXY     = [2]word{{113, 8}, {121, 8}}
	longOffset         = word{129, 8}
	longOwnSamples     = word{137, 4}
	longOwnInterval    = word{145, 8}
	ownExtraCount      = word{157, 2}
	longMidpointXY     = [2]word{{161, 8}, {169, 8}}
	extensionName      = word{233, 8}
)

// block is the bytes of a header, or of samples, in a file's order.
type block struct {
	data   []byte
	little bool
}

func (b block) bytes(w word) []byte { return b.data[w.first-1:][:w.size] }

func (b block) unsigned(w word) (x uint64) {
	data := b.bytes(w)
	switch {
	case w.size == 4 && b.little: // nearly all samples have four bytes
		return uint64(binary.LittleEndian.Uint32(data))
	case w.size == 4:
		return uint64(binary.BigEndian.Uint32(data))
	}
	for i, digit := range data {
		if b.little {
			digit = data[w.size-1-i]
		}
		x = x<<8 | uint64(digit)
	}
	return x
}

func (b block) signed(w word) int {
	spare := 64 - 8*w.size
	return int(int64(b.unsigned(w)<<spare) >> spare)
}

func (b block) float(w word) float64 { return math.Float64frombits(b.unsigned(w)) }

// scaled applies a scalar, which multiplies if it is positive, and divides if it is negative.
func (b block) scaled(w, scalar word) float64 {
	x, by := float64(b.signed(w)), float64(b.signed(scalar))
	if by < 0 {
		return x / -by
	}
	return x * max(by, 1)
}

// set stores the low bytes of x, the highest of them first.
func (b block) set(w word, x int) {
	data := b.bytes(w)
	for i := range data {
		data[w.size-1-i] = byte(x >> (8 * i))
	}
}

// holds reports whether a signed word has room for x, once that is rounded.
func (w word) holds(x float64) bool { return math.Abs(math.Round(x)) < math.Ldexp(1, 8*w.size-1) }
