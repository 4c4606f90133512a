package graph

import (
	"go/token"
	"math"

	"github.com/halogo/halogo/cuda/prim"
)

// Func is a function that kernels may call.
type Func struct {
	Name    string // in CUDA and in C; see csrc/frames
	Args    int
	Eval    func(a, b, c float64) float64 // nil if a front end gives the call its meaning
	Library bool                          // each executor takes it from its own library, and so rounds it in its own way
}

func unary(name string, f func(float64) float64) *Func {
	return &Func{Name: name, Args: 1, Eval: func(a, _, _ float64) float64 { return f(a) }}
}

func binary(name string, f func(a, b float64) float64) *Func {
	return &Func{Name: name, Args: 2, Eval: func(a, b, _ float64) float64 { return f(a, b) }}
}

func library(f *Func) *Func {
	f.Library = true
	return f
}

func test(name string, f func(a, b float64) bool) *Func {
	return binary(name, func(a, b float64) float64 { return choose(f(a, b), 1, 0) })
}

func choose(first bool, a, b float64) float64 {
	if first {
		return a
	}
	return b
}

// Funcs has the functions by the names that users write. The least and the most let a NaN through from either side.
var Funcs = map[string]*Func{
	"abs":   unary("fabs", math.Abs),
	"sqrt":  unary("sqrt", math.Sqrt),
	"floor": unary("floor", math.Floor),
	"ceil":  unary("ceil", math.Ceil),
	"min":   binary("least", func(a, b float64) float64 { return choose(a < b || math.IsNaN(a), a, b) }),
	"max":   binary("most", func(a, b float64) float64 { return choose(a > b || math.IsNaN(a), a, b) }),
	"where": {Name: "where", Args: 3, Eval: func(test, a, b float64) float64 { return choose(test != 0, a, b) }},

	"exp": library(unary("exp", math.Exp)), "log": library(unary("log", math.Log)),
	"sin": library(unary("sin", math.Sin)), "asin": library(unary("asin", math.Asin)),
	"cos": library(unary("cos", math.Cos)), "acos": library(unary("acos", math.Acos)),
	"tan": library(unary("tan", math.Tan)), "atan": library(unary("atan", math.Atan)),
	"sinh": library(unary("sinh", math.Sinh)), "cosh": library(unary("cosh", math.Cosh)),
	"tanh": library(unary("tanh", math.Tanh)), "erf": library(unary("erf", math.Erf)),
	"pow": library(binary("pow", math.Pow)), "hypot": library(binary("hypot", math.Hypot)),
	"atan2": library(binary("atan2", math.Atan2)),
}

// Draw gives a uniform number from 0 up to 1 for a whole index, sequence and seed. It is that of package prim at twice the index.
var Draw = &Func{Name: "draw", Args: 3, Eval: func(index, sequence, seed float64) float64 {
	var x [1]float64
	prim.UniformOnHost(x[:], prim.Random{Seed: uint64(seed), Sequence: uint64(sequence), Offset: 2 * uint64(index)})
	return x[0]
}}

// Tests has the comparisons and the logical operators, which give 1 or 0.
var Tests = map[token.Token]*Func{
	token.LSS:  test("is_less", func(a, b float64) bool { return a < b }),
	token.LEQ:  test("is_at_most", func(a, b float64) bool { return a <= b }),
	token.GTR:  test("is_more", func(a, b float64) bool { return a > b }),
	token.GEQ:  test("is_at_least", func(a, b float64) bool { return a >= b }),
	token.EQL:  test("is_equal", func(a, b float64) bool { return a == b }),
	token.NEQ:  test("is_unequal", func(a, b float64) bool { return a != b }),
	token.LAND: test("both", func(a, b float64) bool { return a != 0 && b != 0 }),
	token.LOR:  test("either", func(a, b float64) bool { return a != 0 || b != 0 }),
}
