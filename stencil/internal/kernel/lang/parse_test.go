package lang

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
	"github.com/halogo/halogo/stencil/internal/kernel/schedule"
)

// testScope has three operands a field, one for each level.
func testScope(axes int, single bool) Scope {
	symbols := map[string]Symbol{
		"u": {Kind: Field}, "v": {Kind: Field, Index: 3, Stagger: geom.Vec{2: 1}}, "p": {Kind: Profile, Index: 6, Axis: 2},
		"k": {Number: 2}, "t": {Kind: LiveNumber}, "s": {Kind: Scalar}, "b": {Kind: Region, Box: geom.Box{Hi: geom.Vec{1, 1, 2}}},
	}
	return Scope{
		Axes: axes, Shape: geom.Widen([]int{4, 5, 6}[:axes], 1), Spacing: [3]float64{1, 0.5, 0.5}, Graph: &graph.Graph{Single: single},
		Names: Names{"u": nil, "v": nil, "p": nil, "k": 2, "t": nil, "s": nil, "b": nil},
		Lookup: func(name string, level Level) (Symbol, error) {
			s, known := symbols[name]
			if !known || level != Present && s.Kind != Field {
				return s, fmt.Errorf("%s is %w", name, ErrUnknown)
			}
			s.Index += int(level)
			return s, nil
		},
	}
}

// doubling returns abbreviations a0 to an, each of which uses the one before twice.
func doubling(first string, n int) string {
	text := "a0 := " + first + "\n"
	for i := range n {
		text += fmt.Sprintf("a%d := a%d + a%[2]d\n", i+1, i)
	}
	return text
}

// FuzzParse checks that any text gives an error, or graphs that are bounded and safe to run.
func FuzzParse(f *testing.F) {
	for i, text := range []string{
		"next(u) = 2*u - prev(u) + k*laplace(u, 8)",
		"v += t*dx(u, 4); u[b] -= p*dx(v, 16)/k",
		"a := at(u, 1/2, -1, 2)\nnext(v)[b] = dxz(a*p, 4) // a comment\nu = next(v)",
		"s = max(abs(v), b); u = where(x < pi && u != 0, u/s, pow(2, -1e3))",
		"u = 1 }; func f() { u = 2",
		"u = where(x<-1, 0x1p-2, 1_0) /*",
		"u = 1e38*v; next(u) = dxx(1e38*u, 2)",
		"f := func(a, b) { r := a*b; return where(r > 0, r, 0), at(a, k) }; for i := range 3 { l, m := f(v, i); u += l*m }",
		"a := 0; for i := -1; i <= k; i++ { a += at(v, i) }; u = a",
		"f := func(a) { return f(a) + f(a) }; u = f(v)",
		"f := func(a) { return a }; for range 30 { g := f; f = func(a) { return g(a) + g(-a) } }; u = f(v)",
		"for range 1e9 { for range 1e9 {} }",
		"for i := 0; i < 1; {}",
		doubling("v", 60) + "u = dx(a60, 2)",
		"u = " + strings.Repeat("dx(", 30) + "v" + strings.Repeat(", 16)", 30),
		"u = " + strings.Repeat("dx(at(v, ", 30) + "1" + strings.Repeat("), 2)", 30),
	} {
		f.Add(text, uint8(i))
	}
	f.Fuzz(func(t *testing.T, text string, kind uint8) {
		scope := testScope(1+int(kind%3), kind%2 == 0)
		updates, err := Parse(text, scope)
		if (err == nil) != (len(updates) > 0) {
			t.Fatalf("%d updates, and the error %v", len(updates), err)
		}
		var values []graph.Value
		for _, u := range updates {
			values = append(values, u.Value)
		}
		for n, offsets := range graph.Offsets(values...) {
			depth := geom.ReachOf(offsets).Depth
			switch x := n.Number(); {
			case math.IsNaN(x - x), n.Single && math.Abs(x) > math.MaxFloat32:
				t.Fatalf("the constant %v", x)
			case n.Op == graph.Load && slices.Max(depth[:]) > MaxOffset:
				t.Fatalf("the offsets reach %v", depth)
			}
		}
		if nodes := len(graph.Nodes(values...)); nodes > maxNodes+2*len(updates) { // a region adds a test and a choice
			t.Fatalf("%d nodes", nodes)
		}
		for _, stage := range schedule.Stages(updates) {
			k := schedule.Fuse(graph.Kernel{Graph: scope.Graph}, stage)
			for _, s := range k.Stores {
				if geom.ReachOf(graph.Reads(k.Results()...)[s.To.Index]).Depth != (geom.Vec{}) {
					t.Fatal("a stage reads neighbours of what it writes")
				}
			}
		}
	})
}

// An error quotes its line, so going on after one would take minutes here.
func TestFirstUnknownNameEndsTheReading(t *testing.T) {
	scope, lookups := testScope(1, false), 0
	lookup := scope.Lookup
	scope.Lookup = func(name string, level Level) (Symbol, error) {
		lookups++
		return lookup(name, level)
	}
	_, err := Parse("u = "+strings.Repeat("dx(", 100)+"max("+strings.Repeat("w,", 7000)+")"+strings.Repeat(",2)", 100), scope)
	if err == nil || !strings.Contains(err.Error(), "w is unknown") || lookups != 2 {
		t.Errorf("after %d lookups, want those of u and w: %.100v", lookups, err)
	}
}

func TestLessThanANegativeNumberHasAHint(t *testing.T) {
	for _, text := range []string{"u = x<-1", "u = where(x<-1, 0, 1)", "u = (x<-1)"} {
		if _, err := Parse(text, testScope(1, false)); err == nil || !strings.Contains(err.Error(), "a < -b") {
			t.Errorf("%s: %v", text, err)
		}
	}
}
