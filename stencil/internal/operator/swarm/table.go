package swarm

import (
	"errors"
	"fmt"

	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil/internal/table"
)

type tableSource = table.Source

// table describes the set to a checkpoint. Each entry of an attribute is a column, in the order of the ids.
func (s *Set) table() (*table.Table, error) {
	if err := s.Usable(); err != nil {
		return nil, err
	}
	t := &table.Table{Comm: s.home.Comm, Key: s, Len: s.count, Put: s.replace, Beside: s.counts()}
	for _, a := range s.allAttributes() {
		for entry := range a.Entries {
			column := table.Column{Name: fmt.Sprint(a.Name, "/", entry)}
			if a.Entries == 1 && a.Name != "s" {
				column.Name = a.Name
			}
			t.Columns = append(t.Columns, column)
		}
	}
	for axis, a := range s.axes {
		lo, hi := a.ends()
		t.Columns[axis].Range = &[2]float64{lo, hi}
	}
	var places []int
	t.Take = func(column int) (_ any, err error) {
		if places == nil {
			places, err = s.placesByID()
		}
		stored, bad := s.columns[column].Download(0, s.count)
		values := make([]float64, len(stored))
		for i, x := range stored {
			values[places[i]] = x
		}
		return values, errors.Join(err, bad)
	}
	return t, nil
}

// replace gives the set other particles, or else leaves it as it was. It is collective.
func (s *Set) replace(n int, loaded []any) error {
	columns := make([][]float64, len(loaded))
	for c, values := range loaded {
		columns[c] = values.([]float64)
	}
	total := []int{n}
	if err := mpi.Allreduce(s.home.Comm, total, total, mpi.Sum); err != nil {
		return err
	}
	old := s.store
	s.store = store{}
	if err := s.adopt(n, total[0], func() error { return s.upload(columns) }); err != nil {
		s.store = old
		return err
	}
	return old.free()
}

// counts describes the tally, as a table with one item.
func (s *Set) counts() *table.Table {
	counts := []*int{&s.seed, &s.drawn, &s.made, &s.left}
	t := &table.Table{Comm: s.home.Comm, Key: &s.tally, Columns: []table.Column{{Name: s.medium.Kind(), Shape: []int{len(counts)}}}}
	var values []float64
	for i := 0; i < len(counts) && s.home.Comm.Rank() == 0; i++ {
		t.Len, values = 1, append(values, float64(*counts[i]))
	}
	t.Take = func(int) (any, error) { return values, nil }
	t.Put = func(_ int, columns []any) error {
		all := make([]float64, len(counts))
		copy(all, columns[0].([]float64))
		if err := mpi.Allreduce(s.home.Comm, all, all, mpi.Sum); err != nil {
			return err
		}
		for i, count := range counts {
			*count = int(all[i])
		}
		return nil
	}
	return t
}
