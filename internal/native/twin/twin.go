// Package twin holds the CPU's forms of the hand-written kernels in csrc/kernels. They are built with the
// library, so they need no compiler at run time.
//
// A twin has its kernel's name and arguments, and rounds where that rounds: it has the same fused multiply-adds, in the
// same order. So its results do not depend on the processor, on the width of its vectors or on the number of parts.
// Twins read whole vectors, up to 256 bytes beyond the values that they use, unless they only copy.
//
// Each header is written once, and compiled for every type of element and set of instructions by a file of three lines.
package twin

/*
#cgo CFLAGS: -O2
#cgo LDFLAGS: -lm
#include "table.h"
*/
import "C"

import (
	"golang.org/x/sys/cpu"

	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/internal/native/cc"
)

// Instructions is a set of them, which includes those before it.
type Instructions int

// The sets. Only amd64 has more than the first.
const (
	Baseline Instructions = iota
	AVX2                  // with FMA
	AVX512
)

// Widest is the set that [Of] chooses. Tests lower it.
var Widest = supported()

func supported() Instructions {
	switch {
	case !cpu.X86.HasAVX2 || !cpu.X86.HasFMA:
		return Baseline
	case !cpu.X86.HasAVX512F:
		return AVX2
	}
	return AVX512
}

// Of returns the twin of a kernel, which must have one for elements of type T.
func Of[T elem.Number](name string) cc.Function {
	for i := C.int(0); ; i++ {
		t := C.halogo_twin(C.int(Widest), C.int(elem.Size[T]()), i)
		if t.name == nil {
			panic("the kernel " + name + " has no twin")
		}
		if C.GoString(t.name) == name {
			return cc.Function(t.function)
		}
	}
}
