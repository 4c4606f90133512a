package checkpoint

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/halogo/halogo/internal/native/hdf5"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/table"
)

// share is a rank's part of a table during one save or load. The entries of the table's columns have it in common.
type share struct {
	*table.Table
	name   string
	total  int   // of the items on all ranks
	first  int   // the row of the first item, if they have no numbers
	order  []int // the items by rising number, if they have
	loaded []any // by column
	beyond error // of a value that was read outside its column's range
}

// tableEntries returns nothing for data that is no table. Their first axis is empty until countItems.
func tableEntries(name string, data any) (all []entry, err error) {
	if v := reflect.ValueOf(data); v.Kind() == reflect.Pointer && v.IsNil() {
		return nil, nil
	}
	t, err := table.Of(data)
	for ; t != nil && err == nil; t = t.Beside {
		var columns []entry
		columns, err = columnEntries(name, t)
		all = append(all, columns...)
	}
	return all, err
}

func columnEntries(name string, t *table.Table) (all []entry, err error) {
	if t.Numbered && len(t.Numbers) != t.Len {
		return nil, fmt.Errorf("there are %d numbers for %d items", len(t.Numbers), t.Len)
	}
	s := &share{Table: t, name: name, loaded: make([]any, len(t.Columns))}
	for i, c := range t.Columns {
		if c.Single {
			all = append(all, columnEntry[float32](s, i))
		} else {
			all = append(all, columnEntry[float64](s, i))
		}
	}
	return all, nil
}

func columnEntry[T stencil.Real](s *share, index int) entry {
	c := s.Columns[index]
	info := datasetInfo{name: path.Join(s.name, c.Name), kind: fmt.Sprintf("%T", T(0)), shape: append([]int{0}, c.Shape...)}
	holder := "a table"
	if s.Numbered {
		holder = "a numbered table"
	}
	return entry{
		datasetInfo: info, array: &columnArray[T]{share: s, index: index, width: info.flat()[2]}, share: s,
		key: [2]any{s.Key, index}, holder: holder, ranks: s.Comm.Size(), create: hdf5.CreateDataset[T],
	}
}

func sharesOf(entries []entry) (all []*share) {
	for _, e := range entries {
		if e.share != nil && !slices.Contains(all, e.share) {
			all = append(all, e.share)
		}
	}
	return all
}

// countItems gives the tables' entries their lengths, and the items their rows. The ranks have alike entries.
func countItems(c *mpi.Comm, entries []entry) error {
	for _, s := range sharesOf(entries) {
		if err := s.count(c); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	for _, e := range entries {
		if e.share != nil {
			e.shape[0] = e.share.total
		}
	}
	return nil
}

func (s *share) count(c *mpi.Comm) error {
	lengths := make([]int, c.Size())
	if err := mpi.Allgather(c, lengths, []int{s.Len}); err != nil {
		return err
	}
	s.first, s.total = geom.Sum(lengths[:c.Rank()]), geom.Sum(lengths)
	if !s.Numbered {
		return nil
	}
	s.order = make([]int, s.Len)
	for i := range s.order {
		s.order[i] = i
	}
	slices.SortFunc(s.order, func(a, b int) int { return cmp.Compare(s.Numbers[a], s.Numbers[b]) })
	return s.checkNumbers(c)
}

// checkNumbers reports numbers that are not those from 0 up to the total, once each. Each rank checks a range of them.
func (s *share) checkNumbers(c *mpi.Comm) (err error) {
	rule := fmt.Sprintf("the ranks' %d items must have the numbers from 0 to %d, once each", s.total, s.total-1)
	width := s.total/c.Size() + 1
	sent, sendCounts := make([]int, s.Len), make([]int, c.Size())
	for i, item := range s.order {
		sent[i] = s.Numbers[item]
		if sent[i] < 0 || sent[i] >= s.total {
			err = fmt.Errorf("an item has the number %d: %s", sent[i], rule)
			break
		}
		sendCounts[sent[i]/width]++
	}
	if err := mpi.Agree(c, err); err != nil {
		return err
	}
	receiveCounts := make([]int, c.Size())
	if err := mpi.Alltoall(c, receiveCounts, sendCounts); err != nil {
		return err
	}
	received := make([]int, geom.Sum(receiveCounts))
	if err := mpi.Alltoallv(c, received, receiveCounts, sent, sendCounts); err != nil {
		return err
	}
	seen := make([]bool, width)
	for _, number := range received {
		if seen[number%width] {
			err = fmt.Errorf("two items have the number %d: %s", number, rule)
		}
		seen[number%width] = true
	}
	return mpi.Agree(c, err)
}

// item returns the rank's i-th in the order of the file.
func (s *share) item(i int) int {
	if s.Numbered {
		return s.order[i]
	}
	return i
}

// row returns that of the same item in the file.
func (s *share) row(i int) int {
	if s.Numbered {
		return s.Numbers[s.order[i]]
	}
	return s.first + i
}

// stretch returns where the items end that follow the from-th with at most gap rows between neighbours, and within
// limit rows in all, and the box of those rows.
func (s *share) stretch(from, gap, limit, width int) (to int, box geom.Box) {
	lo := s.row(from)
	hi := lo + 1
	for to = from + 1; to < s.Len; to++ {
		row := s.row(to)
		if row-hi > gap || row-lo >= limit {
			break
		}
		hi = row + 1
	}
	return to, geom.Box{Lo: geom.Vec{lo}, Hi: geom.Vec{hi, 1, width}}
}

// writableTables reports one that cannot take a checkpoint.
func writableTables(entries []entry) error {
	for _, s := range sharesOf(entries) {
		if s.Put == nil {
			return fmt.Errorf("%s is constant, and cannot be loaded", s.name)
		}
	}
	return nil
}

// suitsTables reports a value beyond its range, once the file has been read, or a vector that has more entries in the file.
func (h header) suitsTables(entries []entry) error {
	for _, s := range sharesOf(entries) {
		for _, d := range h.datasets {
			column, within := strings.CutPrefix(d.name, s.name+"/")
			named := func(name string) bool {
				return slices.ContainsFunc(s.Columns, func(c table.Column) bool { return c.Name == name })
			}
			if within && named(path.Dir(column)+"/0") && !named(column) {
				return fmt.Errorf("%s has more entries in the file", path.Dir(d.name))
			}
		}
		if s.beyond != nil {
			return s.beyond
		}
	}
	return nil
}

// putTables hands over the columns that all ranks have read.
func putTables(c *mpi.Comm, entries []entry) error {
	for _, s := range sharesOf(entries) {
		if err := mpi.Agree(c, s.Put(s.Len, s.loaded)); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	return nil
}

// columnArray is a rank's values in a column.
type columnArray[T stencil.Real] struct {
	*share
	index, width int
	values       []T // a copy, once taken
	taken        bool
}

func (a *columnArray[T]) snapshot(_ map[any]io.Closer, take bool) error {
	if !take || a.taken {
		return nil
	}
	values, err := a.Take(a.index)
	if err != nil {
		return err
	}
	a.values, _ = values.([]T)
	if len(a.values) != a.Len*a.width {
		return errors.New("its values do not have its type or its shape")
	}
	a.taken = true
	return nil
}

func (a *columnArray[T]) pieces(each func(geom.Box, []byte) error) error {
	if err := a.snapshot(nil, true); err != nil {
		return err
	}
	var piece []T
	for i := 0; i < a.Len; {
		end, box := a.stretch(i, 0, piecePoints/a.width, a.width)
		for piece = piece[:0]; i < end; i++ {
			piece = append(piece, a.values[a.item(i)*a.width:][:a.width]...)
		}
		if err := each(box, bytesOf(piece)); err != nil {
			return err
		}
	}
	return nil
}

func (a *columnArray[T]) checkRange(values []T) {
	c := a.Columns[a.index]
	if c.Range == nil {
		return
	}
	outside := func(x T) bool { return !(float64(x) >= c.Range[0] && float64(x) <= c.Range[1]) }
	if i := slices.IndexFunc(values, outside); i >= 0 {
		a.beyond = fmt.Errorf("%s/%s has %v, which is not from %v to %v", a.name, c.Name, values[i], c.Range[0], c.Range[1])
	}
}

// gapPoints is how many of other ranks' values are read in passing, which is cheaper than another call of HDF5.
const gapPoints = 1 << 13

func (a *columnArray[T]) read(d *stored, crc *partialCRC, keep bool) error {
	if !a.Numbered {
		rank, ranks := a.Comm.Rank(), a.Comm.Size()
		a.first = d.shape[0] * rank / ranks
		a.Len = d.shape[0]*(rank+1)/ranks - a.first
	}
	var values, window []T
	if keep {
		values = make([]T, a.Len*a.width)
		a.loaded[a.index] = values
	}
	for i := 0; i < a.Len; {
		end, box := a.stretch(i, gapPoints/a.width, piecePoints/a.width, a.width)
		window = slices.Grow(window[:0], box.Size().Count())[:box.Size().Count()]
		lo, hi := d.bounds(box)
		if err := hdf5.Read(d.data, lo, hi, window); err != nil {
			return err
		}
		for i < end {
			last, run := a.stretch(i, 0, box.Hi[0]-a.row(i), a.width)
			ours := window[(run.Lo[0]-box.Lo[0])*a.width:][:run.Size().Count()]
			crc.add(d.runs(run, bytesOf(ours)))
			a.checkRange(ours)
			for k := i; keep && k < last; k++ {
				copy(values[a.item(k)*a.width:][:a.width], ours[(k-i)*a.width:])
			}
			i = last
		}
	}
	return nil
}
