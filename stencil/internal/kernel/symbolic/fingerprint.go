package symbolic

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"

	"github.com/halogo/halogo/stencil/internal/kernel/graph"
)

// fingerprint is a node's value in exact arithmetic modulo a prime, with a hash for each leaf and each call. Two
// nodes that algebra alone makes equal have the same one. Others have it by a chance of their degree in 2^62.
type fingerprint uint64

const prime = 1<<62 - 57

// Same reports whether algebra shows two nodes to be one function.
func Same(a, b *Node) bool { return a.Tag == b.Tag }

// Vanishes reports whether algebra shows a node to be zero.
func Vanishes(n *Node) bool { return n.Tag == 0 }

func hash(parts ...any) fingerprint {
	sum := sha256.Sum256(fmt.Appendln(nil, parts...))
	return fingerprint(binary.LittleEndian.Uint64(sum[:]) % prime)
}

func (a fingerprint) times(b fingerprint) fingerprint {
	hi, lo := bits.Mul64(uint64(a), uint64(b))
	return fingerprint(bits.Rem64(hi, lo, prime))
}

func (a fingerprint) power(n uint64) fingerprint {
	result := fingerprint(1)
	for ; n > 0; n /= 2 {
		if n%2 == 1 {
			result = result.times(a)
		}
		a = a.times(a)
	}
	return result
}

// inverse is by Fermat's little theorem.
func (a fingerprint) inverse() fingerprint { return a.power(prime - 2) }

// printOf returns the fingerprint of a finite number.
func printOf(x float64) fingerprint {
	const whole, half = 1 << 53, fingerprint((prime + 1) / 2)
	if x == math.Trunc(x) && math.Abs(x) <= whole {
		return fingerprint((int64(x) + prime) % prime)
	}
	fraction, exponent := math.Frexp(x)
	if exponent > 53 {
		return printOf(fraction * whole).times(fingerprint(2).power(uint64(exponent - 53)))
	}
	return printOf(fraction * whole).times(half.power(uint64(53 - exponent)))
}

func fingerprintOf(r graph.Recipe) fingerprint {
	var args [3]fingerprint
	for i, a := range r.Args {
		if a.Node != nil {
			args[i] = fingerprint(a.Tag)
		}
	}
	switch x := r.Number(); {
	case r.Op == graph.Const && !math.IsNaN(x-x):
		return printOf(x)
	case r.Op == graph.Add:
		return (args[0] + args[1]) % prime
	case r.Op == graph.Neg:
		return (prime - args[0]) % prime
	case r.Op == graph.Mul:
		return args[0].times(args[1])
	case r.Op == graph.Div && args[1] != 0:
		return args[0].times(args[1].inverse())
	case r.Op == graph.Call:
		return hash(r.Func.Name, args)
	}
	return hash(r.Op, r.Bits, r.Part, r.Index, r.Box.Lo, args)
}
