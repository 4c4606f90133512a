package linop

import (
	"errors"
	"io"

	"github.com/halogo/halogo/internal/market"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
)

// WriteMatrixMarket writes a in Matrix Market's coordinate format, in the [Natural] numbering, so that the text does not depend
// on the ranks. The digits give back the very values. Only rank 0 uses w, which may be nil on the others; all get its error.
func WriteMatrixMarket[T stencil.Number](w io.Writer, a Operator[T]) error {
	e, err := export(a, Natural)
	if err == nil {
		err = e.makeConsecutive()
	}
	if err == nil {
		err = e.write(w)
	}
	return wrap("WriteMatrixMarket", err)
}

func (e *exported[T]) write(w io.Writer) error {
	comm := e.home.Comm()
	total := []int{0}
	if err := mpi.Allreduce(comm, total, []int{len(e.entries)}, mpi.Sum); err != nil {
		return err
	}
	var text []byte
	for _, entry := range e.entries {
		text = market.AppendEntry(text, entry.Row, entry.Column, entry.Value)
	}
	lengths := make([]int, comm.Size())
	if err := mpi.Allgather(comm, lengths, []int{len(text)}); err != nil {
		return err
	}

	var failed error // rank 0 goes on receiving after it, so that no rank is left waiting
	if comm.Rank() == 0 {
		if failed = errors.New("the writer is nil"); w != nil {
			_, failed = io.WriteString(w, market.Header[T](e.rows, e.columns, total[0]))
		}
	}
	for rank, length := range lengths { // in turn, so that rank 0 never holds the whole text
		var sent, received []byte
		counts := make([]int, comm.Size())
		if counts[rank] = length; comm.Rank() == rank {
			sent = text
		}
		if comm.Rank() == 0 {
			received = make([]byte, length)
		}
		if err := mpi.Gatherv(comm, received, counts, sent, 0); err != nil {
			return err
		}
		if comm.Rank() == 0 && failed == nil {
			_, failed = w.Write(received)
		}
	}
	return mpi.Agree(comm, failed)
}
