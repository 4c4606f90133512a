// Package table describes items that are spread over the ranks, such as elements, to package checkpoint.
package table

import "github.com/halogo/halogo/mpi"

// Table is a rank's items, each of which has some values in every column. A column's values are
// a []float32 or a []float64 on the host, with one item after another.
type Table struct {
	Comm    *mpi.Comm
	Key     any // comparable, and the same for the same memory
	Columns []Column
	Len     int // of this rank's items

	// If Numbered is set, Numbers has each item's row in the file, and a rank loads those very rows. Otherwise the
	// ranks' items are saved one after another, and a rank loads an even share of however many the file has.
	Numbered bool
	Numbers  []int

	// Take returns a copy of a column, which the caller keeps. It is local.
	Take func(column int) (values any, err error)

	// Put replaces the items by n others, given by column. All ranks call it together, once all of them have
	// their values, so it may pass items on. It is nil if the table cannot be written.
	Put func(n int, columns []any) error

	Beside *Table // a further one in the same group, which is loaded after this one
}

// The group of a set of particles has a dataset with one of these names, which holds its counts and tells where it lives.
const (
	OnGrid   = "on.grid"
	OnDomain = "on.domain"
)

// Column is one dataset of a table, whose first axis counts the items.
type Column struct {
	Name   string // of the dataset, or its path, within the table's group; a table's only column may have none, and then no group
	Shape  []int  // of one item's values; empty for a single one
	Single bool   // float32, and not float64

	Range *[2]float64 // if it is set, a file with a value beyond these does not suit
}

// Source lets a public type stand in a checkpoint's data. The type embeds it under an unexported
// alias, and so gains no exported name.
type Source struct{ describe func() (*Table, error) }

// NewSource returns the source whose table a local call describes anew for each save or load.
func NewSource(describe func() (*Table, error)) Source { return Source{describe} }

func (s Source) source() Source { return s }

// Of returns the table of a value that embeds a [Source], or else nil. The value must not be a nil pointer.
func Of(data any) (*Table, error) {
	s, ok := data.(interface{ source() Source })
	if !ok || s.source().describe == nil {
		return nil, nil
	}
	return s.source().describe()
}
