package checkpoint

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"

	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/internal/native/hdf5"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// Log is an array that grows by rows, such as receivers' traces. Rank 0 keeps it in a
// file without a name, so it takes no memory, and a killed job leaves nothing behind.
type Log[T stencil.Number] struct {
	comm        *mpi.Comm
	shape       []int // of a row
	width, rows int
	file        *os.File
	saves       sync.WaitGroup // those in the background that read the file
	closed      bool
}

// NewLog returns an empty log whose rows have the given shape, on the disk of the folder dir.
func NewLog[T stencil.Number](c *mpi.Comm, dir string, shape ...int) (*Log[T], error) {
	const widest, mostAxes = 1 << 32, 31
	l := &Log[T]{comm: c, shape: slices.Clone(shape), width: 1}
	var err error
	if len(shape) > mostAxes {
		err = fmt.Errorf("a row has %d axes, and HDF5 allows it %d", len(shape), mostAxes)
	}
	for _, n := range shape {
		if n < 1 || n > widest/l.width {
			err = fmt.Errorf("a row of the shape %v does not have 1 to 2^32 values", shape)
			break
		}
		l.width *= n
	}
	if err == nil && c != nil && c.Rank() == 0 {
		if l.file, err = os.CreateTemp(dir, logPattern); err == nil {
			_ = os.Remove(l.file.Name()) // at worst a file named as partial stays
		}
	}
	if err = mpi.Agree(c, err); err == nil {
		err = mesh.SameEverywhere(c, "rows", fmt.Sprintf("%T of the shape %v", T(0), shape))
	}
	if err != nil {
		return nil, errors.Join(wrap("NewLog", err), l.Close())
	}
	return l, nil
}

const logPattern = "log.partial-*"

func (l *Log[T]) usable() error {
	if l == nil || l.comm == nil {
		return errors.New("the log is nil")
	} else if l.closed {
		return fmt.Errorf("log: %w", fs.ErrClosed)
	}
	return nil
}

// Rows returns their number. It is local.
func (l *Log[T]) Rows() int {
	if l == nil {
		return 0
	}
	return l.rows
}

// Append adds rank 0's values, which are whole rows.
func (l *Log[T]) Append(values []T) error {
	if err := l.usable(); err != nil {
		return wrap("Log.Append", err)
	}
	var err error
	if l.file != nil && len(values)%l.width != 0 {
		err = fmt.Errorf("%d values are not whole rows of %d", len(values), l.width)
	} else if l.file != nil {
		_, err = l.file.WriteAt(bytesOf(values), l.offset(l.rows))
	}
	rows := []int{l.rows + len(values)/l.width}
	if err = mpi.Agree(l.comm, err); err == nil {
		err = mpi.Bcast(l.comm, rows, 0)
	}
	if err == nil {
		l.rows = rows[0]
	}
	return wrap("Log.Append", err)
}

func (l *Log[T]) offset(row int) int64 { return int64(row * l.width * elem.Size[T]()) }

// Read fills dst with whole rows, from first on. It is local, and for rank 0 alone.
func (l *Log[T]) Read(first int, dst []T) error {
	err := l.usable()
	switch {
	case err != nil:
	case l.file == nil:
		err = errors.New("only rank 0 has the rows")
	case len(dst)%l.width != 0 || first < 0 || first > l.rows-len(dst)/l.width:
		err = fmt.Errorf("%d values from row %d on are not whole rows among %d of %d", len(dst), first, l.rows, l.width)
	default:
		_, err = l.file.ReadAt(bytesOf(dst), l.offset(first))
	}
	return wrap("Log.Read", err)
}

// Close drops the rows. It is local, and waits for any save in the background that has them.
func (l *Log[T]) Close() error {
	if l == nil {
		return wrap("Log.Close", l.usable())
	} else if l.closed {
		return nil
	}
	l.saves.Wait()
	if l.closed = true; l.file != nil {
		return wrap("Log.Close", l.file.Close())
	}
	return nil
}

// WriteLog stores a log as a dataset whose first axis counts the rows.
func WriteLog[T stencil.Number](w *Writer, name string, l *Log[T]) error {
	_ = w.note(wrap("WriteLog", l.usable())) // do returns it
	return w.do(func() error {
		e := l.entry(name)
		d, err := e.create(w.file, name, e.shape)
		if err != nil {
			return err
		}
		return l.chunks(l.rows, func(box geom.Box, values []T) error {
			if err := l.Read(box.Lo[0], values); err != nil {
				return err
			}
			lo, hi := e.bounds(box)
			return hdf5.Write(d, lo, hi, values)
		})
	})
}

// chunks calls f, on rank 0, with a box of some flat rows at a time, and room for them.
func (l *Log[T]) chunks(rows int, f func(geom.Box, []T) error) error {
	if l.file == nil {
		return nil
	}
	return inChunks(geom.Box{Hi: geom.Vec{rows, 1, l.width}}, max(piecePoints, l.width), f)
}

func (l *Log[T]) entry(name string) entry {
	info := datasetInfo{name: name, kind: fmt.Sprintf("%T", T(0)), shape: append([]int{l.rows}, l.shape...)}
	return entry{
		datasetInfo: info, array: logArray[T]{l, l.rows},
		key: l, holder: "a log", ranks: l.comm.Size(), create: hdf5.CreateDataset[T], saves: &l.saves,
	}
}

// logArray is a log's first rows, which later appends leave alone.
type logArray[T stencil.Number] struct {
	log  *Log[T]
	rows int
}

func (a logArray[T]) pieces(each func(geom.Box, []byte) error) error {
	return a.log.chunks(a.rows, func(box geom.Box, values []T) error {
		if _, err := a.log.file.ReadAt(bytesOf(values), a.log.offset(box.Lo[0])); err != nil {
			return err
		}
		return each(box, bytesOf(values))
	})
}

func (a logArray[T]) read(d *stored, crc *partialCRC, keep bool) error {
	if keep {
		a.log.saves.Wait()
		a.log.rows = d.shape[0]
	}
	return a.log.chunks(d.shape[0], func(box geom.Box, values []T) error {
		err := fetch(d, crc, box, values)
		if keep && err == nil {
			_, err = a.log.file.WriteAt(bytesOf(values), a.log.offset(box.Lo[0]))
		}
		return err
	})
}
