package swarm

import (
	"cmp"
	"slices"

	"github.com/halogo/halogo/stencil/internal/kernel/graph"
	"github.com/halogo/halogo/stencil/internal/kernel/symbolic"
)

// Reduce returns the sum of a formula over all particles, or its largest value. It is collective.
func (s *Set) Reduce(formula string, names map[string]any, largest bool) (float64, error) {
	c := s.begin(formula, names)
	node := c.scalar(formula)
	k, err := c.observe([]*symbolic.Node{node}, "a sum", largest)
	if err != nil {
		return 0, err
	}
	defer k.done()
	p, err := k.program("", func(p *program) {
		t := k.observer()
		t.compile(p, "particle_sum", nil, graph.Sum{Terms: t.value(node), Max: largest})
	})
	if err != nil {
		return 0, err
	}
	totals, err := k.reduce(p.kernels[0])
	return totals[0], err
}

// chunkValues bounds the scratch memory through which a kernel's results pass. On the host they stay in the cache.
func (s *Set) chunkValues() int {
	if traits := s.home.Device.Traits(); !traits.Queues {
		return traits.Units << 17
	}
	return 1 << 25
}

// inChunks has a kernel write so many rows of results for some particles at a time, and hands those on.
func (c *call) inChunks(k *compiled, rows int, use func(first, n int, out window) error) error {
	s := c.set
	pitch := min(max(s.chunkValues()/rows/rowLength, 1)*rowLength, s.capacity) + 8 // which spreads the rows over the cache's sets
	chunk := pitch - 8
	err := s.scratch.Reserve(s.home.Device, rows*pitch)
	for first := 0; first < s.count && err == nil; first += chunk {
		n, out := min(chunk, s.count-first), window{s.scratch.Array, pitch}
		if err = c.run(k, first, n, out); err == nil {
			err = use(first, n, out)
		}
	}
	return err
}

// Evaluate returns a formula at the rank's particles, in the order of their ids. It is collective.
func (s *Set) Evaluate(formula string, names map[string]any) ([]float64, error) {
	const mostEntries = 256
	c := s.begin(formula, names)
	nodes := c.scope().Read(formula).Nodes
	if len(nodes) > mostEntries {
		c.Fail("%q has over %d entries", formula, mostEntries)
	}
	k, err := c.observe(nodes, "values")
	if err != nil {
		return nil, err
	}
	defer k.done()
	places, err := s.placesByID()
	if err != nil {
		return nil, err
	}
	return k.evaluate(nodes, places)
}

// evaluate returns all nodes at one of the rank's particles, and then at the next. Each has its place in that order.
func (c *call) evaluate(nodes []*symbolic.Node, places []int) ([]float64, error) {
	p, err := c.program("", func(p *program) {
		t := c.observer()
		t.compile(p, "particle_values", t.results(t.values(nodes)))
	})
	if err != nil {
		return nil, err
	}
	values := make([]float64, c.set.count*len(nodes))
	return values, c.inChunks(p.kernels[0], len(nodes), func(first, n int, out window) error {
		for entry := range nodes {
			row, err := out.Download(entry*out.pitch, n)
			if err != nil {
				return err
			}
			for i, x := range row {
				values[places[first+i]*len(nodes)+entry] = x
			}
		}
		return nil
	})
}

func (t *site) values(nodes []*symbolic.Node) (values []value) {
	for _, n := range nodes {
		values = append(values, t.value(n))
	}
	return values
}

// results returns the stores of some values to the rows of the results.
func (t *site) results(values []value) (stores []graph.Store) {
	for row, v := range values {
		stores = append(stores, graph.Store{To: t.result(row), Value: v})
	}
	return stores
}

// placesByID returns that of each of the rank's particles in the order of the ids.
func (s *Set) placesByID() ([]int, error) {
	ids, err := s.columns[s.idColumn()].Download(0, s.count)
	order, places := make([]int, s.count), make([]int, s.count)
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(ids[a], ids[b]) })
	for place, i := range order {
		places[i] = place
	}
	return places, err
}
