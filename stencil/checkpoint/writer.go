package checkpoint

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/halogo/halogo/internal/atomicfile"
	"github.com/halogo/halogo/internal/native/hdf5"
	"github.com/halogo/halogo/internal/sharedfile"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// Writer is a file being written. It has a temporary name until Commit, so an
// older file of its name survives any failure. Rank 0 does the writing.
type Writer struct {
	comm   *mpi.Comm
	path   string
	name   string // the temporary one, on the ranks that know it
	rests  bool   // ranks sleep while they wait for each other
	failed error  // once set, the file is never committed

	draft *atomicfile.Draft // these two on rank 0 alone
	file  *hdf5.File
}

var errNoWriter = errors.New("checkpoint: the writer is nil")

// Create starts the file at path.
func Create(c *mpi.Comm, path string) (*Writer, error) {
	if err := mesh.OneGroup(c); err != nil {
		return nil, wrap("Create", err)
	}
	w := &Writer{comm: c, path: path}
	if err := w.do(w.open); err != nil {
		_ = w.Close() // the first error is the one that matters
		return nil, err
	}
	return w, nil
}

func (w *Writer) open() (err error) {
	if w.draft, err = atomicfile.New(w.path); err == nil {
		w.name = w.draft.Path
		w.file, err = hdf5.Create(w.name)
	}
	return err
}

// renamedError speaks of the file by the name that the user knows.
type renamedError struct {
	error
	draft, path string
}

func (e renamedError) Error() string { return strings.ReplaceAll(e.error.Error(), e.draft, e.path) }
func (e renamedError) Unwrap() error { return e.error }

// do runs f on rank 0 and tells all ranks how it went.
func (w *Writer) do(f func() error) (err error) {
	if w != nil && w.failed == nil && w.comm != nil && w.comm.Rank() == 0 {
		err = f()
	}
	return w.note(err)
}

// note has a failure on any rank end the writing on all, and returns the first.
func (w *Writer) note(err error) error {
	if w == nil {
		return errNoWriter
	} else if w.failed != nil {
		return w.failed
	}
	if err != nil && w.name != "" {
		err = renamedError{err, w.name, w.path}
	}
	if w.rests {
		err = errors.Join(err, sharedfile.Rest(w.comm))
	}
	w.failed = mpi.Agree(w.comm, err)
	return w.failed
}

// SetAttr gives a dataset, or the file if dataset is empty, an attribute: a
// string, bool, int, float64, []int or []float64. Rank 0's value counts.
func (w *Writer) SetAttr(dataset, name string, value any) error {
	return w.do(func() error {
		if dataset == "" {
			return w.file.SetAttr(name, value)
		}
		d, err := w.file.Dataset(dataset)
		if err != nil {
			return err
		}
		return d.SetAttr(name, value)
	})
}

// Write stores a box of a field, such as its grid's Bounds, as a dataset.
func Write[T stencil.Number](w *Writer, name string, src *stencil.Field[T], box stencil.Box) error {
	inner := (*mesh.Field[T])(src)
	err := inner.Usable()
	if err == nil {
		_, err = inner.Grid().Box(box.Lo, box.Hi)
	}
	_ = w.note(wrap("Write", err)) // each do returns it
	var d *hdf5.Dataset
	if err := w.do(func() (err error) { d, err = hdf5.CreateDataset[T](w.file, name, box.Shape()); return err }); err != nil {
		return err
	}
	for chunk := range box.Chunks(mesh.ChunkPoints) {
		values, err := src.Gather(chunk)
		_ = w.note(err)
		lo, hi := stencil.Box{Lo: box.Lo, Hi: chunk.Lo}.Shape(), stencil.Box{Lo: box.Lo, Hi: chunk.Hi}.Shape()
		if err := w.do(func() error { return hdf5.Write(d, lo, hi, values) }); err != nil {
			return err
		}
	}
	return nil
}

// WriteArray stores rank 0's values as a dataset of the given shape.
func WriteArray[T stencil.Number](w *Writer, name string, shape []int, values []T) error {
	return w.do(func() error {
		d, err := hdf5.CreateDataset[T](w.file, name, shape)
		if err != nil {
			return err
		}
		return hdf5.Write(d, make([]int, len(shape)), shape, values)
	})
}

// Commit finishes the file and gives it its name. It fails if any earlier call did.
func (w *Writer) Commit() error {
	err := w.do(func() error {
		if err := w.file.Close(); err != nil {
			return err
		}
		return w.draft.Commit()
	})
	return cmp.Or(err, w.Close())
}

// Close discards a file that was not committed; after Commit it does nothing. It is local.
func (w *Writer) Close() error {
	if w == nil {
		return errNoWriter
	}
	if w.failed == nil {
		w.failed = fmt.Errorf("%s: %w", w.path, fs.ErrClosed)
	}
	if w.file != nil {
		_ = w.file.Close() // its contents are not wanted
	}
	if w.draft != nil {
		w.draft.Discard()
	}
	return nil
}
