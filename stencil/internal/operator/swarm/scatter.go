package swarm

import (
	"errors"
	"go/token"
	"math"
	"math/bits"
	"slices"

	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
)

// Particles add to shared places in any order, and on any rank, and still give the same bits: each term is cut into digits
// at fixed binary places, and each digit has a sum of its own, which is exact. The places follow from the largest term.
// Terms so small that the digits would not hold them to the last bit wait for a further round, which has places of its own.

const digits = 4

// ErrNotFinite matches the error of a deposit with a term that is not.
var ErrNotFinite = errors.New("its value is not finite for some particle")

// scatter is what a particle adds to the elements of an array around a place.
type scatter struct {
	place   value
	offsets [3][]int // from there, for each factor along an axis
	terms   []product
}

// product is a weight times one factor along each axis.
type product struct {
	weight  value
	bound   value // on the product of the factors
	factors [3][]value
}

// span is some consecutive rows or entries.
type span struct{ first, count int }

// compileScatter adds two kernels to a program. The first finds the largest term. The second writes the factors of the
// terms that are within a round, and finds the largest of those below it.
func (t *site) compileScatter(p *program, c scatter) {
	var size value
	for _, term := range c.terms {
		size = t.Sum(size, t.Mul(t.apply("abs", term.weight), term.bound))
	}
	t.compile(p, "particle_largest", nil, graph.Sum{Terms: size, Max: true})

	waits := t.is(size, token.LSS, t.number(floorNumber))
	skips := t.or(waits, t.is(size, token.GTR, t.number(ceilingNumber)))
	rows, known := []value{c.place}, map[span][]value{}
	rowsOf := func(values []value) span {
		for s, others := range known {
			if slices.Equal(values, others) {
				return s
			}
		}
		s := span{len(rows), len(values)}
		rows, known[s] = append(rows, values...), values
		return s
	}
	for _, term := range c.terms {
		weight := t.where(skips, t.Const(0), t.Mul(t.Mul(term.weight, t.number(scaleNumber)), t.number(scaleNumber+1)))
		var spans [3]span
		for axis, factors := range term.factors {
			values := make([]value, len(factors))
			for i, f := range factors {
				if values[i] = t.Or(f); axis == 0 {
					values[i] = t.Op(graph.Mul, weight, values[i])
				}
			}
			spans[axis] = rowsOf(values)
		}
		p.terms = append(p.terms, spans)
	}
	t.compile(p, "particle_factors", t.results(rows), graph.Sum{Terms: t.where(waits, size, t.Const(0)), Max: true})
	p.rows, p.offsets = len(rows), device.Upload(&p.Pool, slices.Concat(c.offsets[:]...))
}

// depositFrame is the Deposit of csrc/kernels/particles.cu.
type depositFrame struct {
	count, run, pitch int
	first, width      [3]int
	digitStep         int
	rounder           [digits]float64
}

// sink is an array with a part for each digit.
type sink struct {
	array
	step    int // from one part to the next
	repeats int // how many factors of one particle may meet in one sum
	// collect adds the sums of all ranks and digits, times two factors, to the result, and leaves zeros. It is collective.
	collect func(scales [2]float64) error
}

// scatter runs a program from compileScatter. It is collective.
func (c *call) scatter(p *program, to sink) error {
	s := c.set
	totals, err := c.reduce(p.kernels[0])
	if err != nil {
		return err
	} else if !(totals[0] <= math.MaxFloat64) {
		return ErrNotFinite
	}
	// A sum of so many digits of this width is below 2^53.
	width := min(40, 52-bits.Len(uint(s.total*len(p.terms)*to.repeats)))
	frame := depositFrame{digitStep: to.step}
	for d := range frame.rounder {
		frame.rounder[d] = math.Ldexp(1.5, 52-width*(d+1))
	}
	for largest := totals[0]; largest > 0; largest = totals[0] {
		_, exponent := math.Frexp(largest)
		scales := [2]float64{math.Ldexp(1, exponent/2), math.Ldexp(1, exponent-exponent/2)}
		s.numbers[ceilingNumber], s.numbers[floorNumber] = largest, math.Ldexp(1, exponent-max(1, digits*width-53))
		s.numbers[scaleNumber], s.numbers[scaleNumber+1] = 1/scales[0], 1/scales[1]
		err := c.inChunks(p.kernels[1], p.rows, func(_, n int, factors window) error {
			frame.count, frame.pitch = n, factors.pitch
			return s.addTerms(p, to.array, factors.array, frame)
		})
		if err == nil {
			totals, err = s.totals(p.kernels[1])
		}
		if err == nil {
			err = to.collect(scales)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Set) addTerms(p *program, to, factors array, f depositFrame) error {
	const threadsEach, shortest, longest = 2048, 32, 1024 // multiprocessor; a thread's run of particles
	for _, term := range p.terms {
		products := 1
		for axis, rows := range term {
			f.first[axis], f.width[axis] = rows.first, rows.count
			products *= rows.count
		}
		f.run = min(max(f.count*products/(threadsEach*s.home.Device.Traits().Units), shortest), longest)
		threads := (f.count + f.run - 1) / f.run * products
		if err := s.launch("particle_deposit", threads, f.run, to.Arg(true), factors.Arg(false), p.offsets.Arg(false), f); err != nil {
			return err
		}
	}
	return nil
}
