package segy

import "math"

// format is how a sample is stored.
type format struct {
	size   int
	decode func(block, word) float64
}

// The codes of the formats that are written, and of one that is known but not read.
const (
	fixedWithGain = 4
	ieee32        = 5
	ieee64        = 6
)

var formats = map[int]format{
	1: {4, ibmFloat}, ieee32: {4, ieeeFloat}, ieee64: {8, block.float},
	8: {1, integer}, 3: {2, integer}, 7: {3, integer}, 2: {4, integer}, 9: {8, integer},
	16: {1, natural}, 11: {2, natural}, 15: {3, natural}, 10: {4, natural}, 12: {8, natural},
}

func integer(b block, w word) float64 { return float64(b.signed(w)) }

func natural(b block, w word) float64 { return float64(b.unsigned(w)) }

func ieeeFloat(b block, w word) float64 { return float64(math.Float32frombits(uint32(b.unsigned(w)))) }

// ibmFloat has a sign, 7 bits of a power of 16 with a bias of 64, and a fraction of 24 bits. Each is a float64 exactly.
func ibmFloat(b block, w word) float64 {
	bits := b.unsigned(w)
	sign, power, fraction := bits>>31, bits>>24&0x7f, bits&0xffffff
	unit := math.Float64frombits(sign<<63 | (1023+4*power-4*64-24)<<52)
	return float64(fraction) * unit
}
