package fd

import (
	"errors"
	"slices"

	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// probe records a dual at all the points that some sources have added to. The gradients by their amplitudes and by their
// scale follow from that on rank 0, in an order that no cut changes.
type probe[T stencil.Real] struct {
	sources   *Sources[T]
	events    []event[T]
	columns   map[geom.Vec]int
	points    [][]corner // one for each column, of weight 1
	receivers *Receivers[T]
}

// probes reports whether sources, which may be nil, need one.
func (a *Adjoint[T]) probes(s *Sources[T]) bool {
	return s != nil && (slices.Contains(a.sources, s) || a.isActive(s.scale))
}

// eachProbe goes through those of the run, in the same order on all ranks.
func (a *Adjoint[T]) eachProbe(do func(*probe[T]) error) (err error) {
	done := map[*probe[T]]bool{nil: true}
	for _, action := range a.primal.actions {
		if p := a.run.probes[sourcesOf(action)]; !done[p] && err == nil {
			done[p], err = true, do(p)
		}
	}
	return err
}

func (a *Adjoint[T]) openProbes() error {
	a.run.probes = map[*Sources[T]]*probe[T]{}
	for _, e := range slices.Concat(a.run.events...) {
		if !a.probes(e.sources) {
			continue
		} else if a.run.probes[e.sources] == nil {
			a.run.probes[e.sources] = &probe[T]{sources: e.sources, columns: map[geom.Vec]int{}}
		}
		a.run.probes[e.sources].note(e)
	}
	return a.eachProbe(func(p *probe[T]) (err error) {
		p.receivers, err = receiversFrom(a.dualField(p.sources.field), p.points)
		return err
	})
}

func (p *probe[T]) note(e event[T]) {
	moved := len(p.events) == 0 || !sameWeights(p.events[len(p.events)-1].weights, e.weights)
	p.events = append(p.events, e)
	for i := 0; moved && i < len(e.weights); i++ {
		for _, c := range e.weights[i] {
			if _, has := p.columns[c.at]; !has {
				p.columns[c.at], p.points = len(p.points), append(p.points, []corner{{c.at, 1}})
			}
		}
	}
}

// readProbes works out the gradients by the amplitudes, and adds to those by the scales.
func (a *Adjoint[T]) readProbes() error {
	a.amplitudes = map[*Sources[T]][]T{}
	return a.eachProbe(func(p *probe[T]) error {
		duals, err1 := p.receivers.handOver(true)
		scales, err2 := p.scales()
		if err := errors.Join(err1, err2); err != nil {
			return err
		}
		byAmplitude, byScale := make([]T, len(p.events)*p.sources.count), make([]T, len(p.points))
		comm := a.grid.Comm()
		if comm.Rank() == 0 {
			p.gradients(duals, scales, byAmplitude, byScale)
		}
		a.amplitudes[p.sources] = byAmplitude
		if err := errors.Join(mpi.Bcast(comm, byAmplitude, 0), mpi.Bcast(comm, byScale, 0)); err != nil || !a.isActive(p.sources.scale) {
			return err
		}
		return p.add(a.dualField(p.sources.scale), byScale)
	})
}

// scales returns the scale at each point, on rank 0.
func (p *probe[T]) scales() (_ []T, err error) {
	if p.sources.scale == nil {
		return slices.Repeat([]T{1}, len(p.points)), nil
	}
	r, err := receiversFrom(p.sources.scale, p.points)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, r.Close()) }()
	if err := r.Record(); err != nil {
		return nil, err
	}
	return r.handOver(true)
}

// gradients takes the duals as they were recorded, the last step first.
func (p *probe[T]) gradients(duals, scales, byAmplitude, byScale []T) {
	sums := make([]float64, len(p.points))
	for n, e := range p.events {
		row := duals[(len(p.events)-1-n)*len(p.points):]
		for source, around := range e.weights {
			sum := 0.0
			for _, c := range around {
				column := p.columns[c.at]
				share := c.weight * float64(row[column])
				sum += share * float64(scales[column])
				if e.amplitudes != nil {
					sums[column] += share * float64(e.amplitudes[source])
				}
			}
			byAmplitude[n*len(e.weights)+source] = T(sum)
		}
	}
	for column, sum := range sums {
		byScale[column] = T(sum)
	}
}

// add adds a value to a field at each point.
func (p *probe[T]) add(to *mesh.Field[T], values []T) error {
	s, err := sourcesFrom(to, nil, p.points)
	if err != nil {
		return err
	}
	return errors.Join(s.add(values), s.Close())
}

func (a *Adjoint[T]) closeProbes() error {
	return a.eachProbe(func(p *probe[T]) error {
		if p.receivers == nil {
			return nil
		}
		return p.receivers.Close()
	})
}
