package swarm

import (
	"errors"
	"fmt"
	"go/token"
	"math"
	"slices"

	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
	"github.com/halogo/halogo/stencil/internal/kernel/symbolic"
	"github.com/halogo/halogo/stencil/internal/operator/op"
)

const mostBins = 1 << 24

// Bin returns the sums of a weight over the particles in each bin, with a list of edges for each entry of a formula. It is collective.
func (s *Set) Bin(formula, weight string, names map[string]any, edges [][]float64) (_ []float64, err error) {
	c := s.begin(formula, names)
	nodes := slices.Concat(c.scope().Read(formula).Nodes, []*symbolic.Node{c.scalar(weight)})
	bins, err := countBins(edges)
	if err != nil {
		c.Fail("%w", err)
	} else if len(edges) != len(nodes)-1 {
		c.Fail("%q has %d entries, and there are %d lists of edges", formula, len(nodes)-1, len(edges))
	}
	k, err := c.observe(nodes, "bins", op.Checksum(edges))
	if err != nil {
		return nil, err
	}
	defer k.done()
	p, err := k.program("", func(p *program) {
		t := k.observer()
		t.compileScatter(p, t.binned(t.values(nodes), edges))
	})
	into, sums := sink{step: bins, repeats: 1}, make([]float64, bins)
	if err == nil {
		into.array, err = device.NewArray[float64](s.home.Device, digits*bins)
	}
	defer func() { err = errors.Join(err, into.Free()) }()
	if err := mesh.Agree(s.home.Comm, err); err != nil {
		return nil, err
	}
	into.collect = func(scales [2]float64) error { return s.collectBins(sums, into.array, scales) }
	if err := k.scatter(p, into); errors.Is(err, ErrNotFinite) {
		return nil, fmt.Errorf("%q with the weight %q: %w", formula, weight, err)
	} else if err != nil {
		return nil, err
	}
	return sums, nil
}

func countBins(edges [][]float64) (int, error) {
	bins := 1
	for _, list := range edges {
		if bins *= len(list) - 1; bins < 1 || bins > mostBins {
			return 0, errors.New("there must be 1 to 2^24 bins, with one edge more than bins in each list")
		}
		for i, x := range list[1:] {
			if !(x > list[i]) || math.IsInf(x-list[0], 0) {
				return 0, fmt.Errorf("the edges must be finite and rise, but %d and %d are %v and %v", i, i+1, list[i], x)
			}
		}
	}
	return bins, nil
}

// binned returns what a particle adds to the bins, given its coordinates and then its weight.
func (t *site) binned(values []value, edges [][]float64) scatter {
	place, weight := t.Const(0), values[len(edges)]
	for axis, list := range edges {
		x := values[axis]
		place = t.Add(t.Mul(place, t.Const(float64(len(list)-1))), t.search(list, x))
		beyond := t.or(t.is(x, token.LSS, t.Const(list[0])), t.is(x, token.GTR, t.Const(list[len(list)-1])))
		weight = t.where(beyond, t.Const(0), weight)
	}
	for _, x := range values[:len(edges)] { // a NaN is in no bin, and must show
		weight = t.Op(graph.Select, t.is(x, token.NEQ, x), x, weight)
	}
	one := []value{t.Const(1)}
	return scatter{place: place, offsets: [3][]int{{0}, {0}, {0}}, terms: []product{{weight, one[0], [3][]value{one, one, one}}}}
}

func (s *Set) collectBins(sums []float64, from array, scales [2]float64) error {
	parts, err := from.Download(0, digits*len(sums))
	if err == nil {
		err = from.Assign(make([]float64, len(parts)))
	}
	if err == nil {
		err = mpi.Allreduce(s.home.Comm, parts, parts, mpi.Sum)
	}
	for bin := range sums {
		sum := 0.0
		for d := digits - 1; d >= 0; d-- {
			sum += parts[d*len(sums)+bin]
		}
		sums[bin] += float64(sum * scales[0] * scales[1])
	}
	return err
}
