package kernel

import (
	"slices"
	"strings"
	"sync"

	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/stencil/internal/kernel/emit"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
	"github.com/halogo/halogo/stencil/internal/kernel/lang"
)

// Pass is the text of one, which package algebra describes.
type Pass struct {
	Name   string
	Params []graph.Param
	Sums   bool

	text string
}

// Passes lists all that were defined.
var Passes []*Pass

// Define checks a pass, or panics. It is for package variables. The name becomes the kernel's.
// Passes whose names agree up to the first underscore are used together, and a GPU compiles them as one program.
func Define(name, text string) *Pass {
	if slices.ContainsFunc(Passes, func(p *Pass) bool { return p.Name == name }) {
		panic("there are two passes named " + name)
	}
	parsed := lang.ParsePass(name, text, false, false)
	Passes = append(Passes, &Pass{Name: name, Params: parsed.Params, Sums: len(parsed.Sums) > 0, text: text})
	return Passes[len(Passes)-1]
}

// Form is what a pass is compiled for.
type Form struct {
	Single, Complex bool
	Exact           bool // a GPU's sums are, as the host's always are
}

// FormOf returns that for vectors of a type.
func FormOf[T elem.Number](exact bool) Form {
	return Form{Single: elem.Size[T]() == 4, Complex: elem.IsComplex[T](), Exact: exact}
}

func (p *Pass) graph(f Form) *graph.Pass { return lang.ParsePass(p.Name, p.text, f.Single, f.Complex) }

func (p *Pass) family() string {
	family, _, _ := strings.Cut(p.Name, "_")
	return family
}

var programs sync.Map

// Program returns the CUDA of the pass's family.
func (p *Pass) Program(f Form) nvrtc.Program {
	key := [2]any{p.family(), f}
	if known, is := programs.Load(key); is {
		return known.(nvrtc.Program)
	}
	var family []*graph.Pass
	for _, other := range Passes {
		if other.family() == p.family() {
			family = append(family, other.graph(f))
		}
	}
	program := emit.Passes(family, f.Exact)
	programs.Store(key, program)
	return program
}
