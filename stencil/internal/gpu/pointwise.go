package gpu

import (
	"fmt"
	"strings"

	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/stencil/internal/expr"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

var pointwiseFrame = templateOf("pointwise")

// Source is a matrix of elements or a view, as a pointwise kernel meets it.
type Source struct {
	Arrays []int // that hold it; a matrix has one
	View   bool
}

// Variable is one of a source's, which is an operand of the equations. With a negative Source it has no memory, and is written first.
type Variable struct{ Source, Index int }

// Pointwise is equations without neighbours, over the rows and elements of some sources.
type Pointwise struct {
	Updates   []expr.Update
	Variables []Variable // by operand
	Sources   []Source
	Written   []bool // by array
}

// Place is the Place of csrc/kernels/pointwise.cu.tmpl.
type Place struct{ Origin, Row, Group, Lane int }

// PointwiseProgram returns the kernel "pointwise". It takes the arrays, then each source's Place or indices, the scalars, the rows and the elements.
func PointwiseProgram[T mesh.Real](p *Pointwise) nvrtc.Program {
	var k struct{ Params, Prologue, Body []string }
	for a, written := range p.Written {
		line(&k.Params, "%sT* __restrict__ array%d", map[bool]string{false: "const "}[written], a)
	}
	for n, s := range p.Sources {
		if !s.View {
			line(&k.Params, "const Place place%d", n)
			line(&k.Body, "auto* const source%d = array%d + place%[1]d.index(row, element);", n, s.Arrays[0])
			continue
		}
		var choice strings.Builder
		for i, a := range s.Arrays[1:] {
			fmt.Fprintf(&choice, "matrix_of(index%d) == %d ? array%d : ", n, i+1, a)
		}
		line(&k.Params, "const long long* __restrict__ indices%d", n)
		line(&k.Body, "const long long index%d = indices%[1]d[element];", n)
		line(&k.Body, "auto* const source%d = (%sarray%d) + offset_of(index%[1]d);", n, choice.String(), s.Arrays[0])
	}
	scalarsOf(p.Updates).declare(&k.Params, &k.Prologue)

	// All loads come first and all stores last, as the compiler cannot tell that variables of one array are apart.
	stage, values := expr.Stage{Updates: p.Updates}, make([]string, len(p.Variables))
	for o, v := range p.Variables {
		if len(stage.Offsets(o)) > 0 {
			values[o] = fmt.Sprint("old", o)
			line(&k.Body, "const T %s = source%d[%d * group];", values[o], v.Source, v.Index)
		}
	}
	spell := speller{single: sizeOf[T]() == 4, load: func(n *expr.Node) string { return values[n.Operand] }}
	for i, u := range p.Updates {
		line(&k.Body, "const T new%d = %s;", i, spell.text(u.Value))
		values[u.Target] = fmt.Sprint("new", i)
	}
	for o, v := range p.Variables {
		if v.Source >= 0 && stage.Writes(o) {
			line(&k.Body, "source%d[%d * group] = %s;", v.Source, v.Index, values[o])
		}
	}
	return program[T](pointwiseFrame, k)
}
