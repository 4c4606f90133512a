package spline

import (
	"fmt"
	"strings"

	"github.com/halogo/halogo/stencil/internal/operator/op"
)

// Signature describes what the coefficients stand for: the kind, each patch's bases and conditions, the interfaces and
// the poles. It leaves out the mappings. A checkpoint keeps it, and so refuses a function of another space. It is
// local, and empty for a function without a space.
func (f *Function) Signature() string {
	if f == nil || f.Space == nil || f.Space.domain == nil {
		return ""
	}
	// Checkpoints hold this text, so no change may be made to it.
	s, parts := f.Space, f.Space.parts
	if !s.joined() {
		parts = []*Space{s}
	}
	lines := []string{s.kind.String()}
	for _, part := range parts {
		var axes []string
		for axis, b := range part.domain.bases {
			var fixed [2]int
			for _, c := range part.components {
				fixed = [2]int{max(fixed[0], c.fixed[axis][0]), max(fixed[1], c.fixed[axis][1])}
			}
			ends := fmt.Sprint("fixed ", fixed)
			if b.Periodic() {
				ends = "periodic"
			}
			axes = append(axes, fmt.Sprintf("%d cells of degree %d, %s, knots %s",
				b.cells(), b.Degree(), ends, b.knotsChecksum()))
		}
		lines = append(lines, "("+strings.Join(axes, " by ")+")")
	}
	if s.joined() {
		n := s.domain.union.axes()
		for _, way := range s.domain.union.seams {
			a, b := way.sides[0], way.sides[1]
			lines = append(lines, fmt.Sprintf("%d:%v=%d:%v%v%v", a.patch, a.set(), b.patch, b.set(), way.along[:n],
				way.flips[:n]))
		}
		for _, p := range s.domain.union.poles {
			lines = append(lines, fmt.Sprintf("pole %d:%v", p.patch, p.set()))
		}
	}
	return strings.Join(lines, " ")
}

func (b *Basis) knotsChecksum() string { return op.Checksum(b.breaks, b.multiplicities()) }
