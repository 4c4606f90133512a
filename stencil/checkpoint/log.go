package checkpoint

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"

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
		_, err = l.file.WriteAt(bytesOf(values), l.offset(l.rows*l.width))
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

func (*Log[T]) offset(values int) int64 { return int64(values) * int64(len(bytesOf(make([]T, 1)))) }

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
		_, err = l.file.ReadAt(bytesOf(dst), l.offset(first*l.width))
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
	w.note(wrap("WriteLog", l.usable()))
	return w.do(func() error {
		a := logArray[T]{l, name, l.rows}
		d, err := a.create(w.file)
		if err != nil {
			return err
		}
		return a.chunks(a.rows, func(lo, hi []int, _ geom.Box, values []T) error {
			if err := l.Read(lo[0], values); err != nil {
				return err
			}
			return hdf5.Write(d, lo, hi, values)
		})
	})
}

// logArray is a log's first rows, which later appends leave alone.
type logArray[T stencil.Number] struct {
	log  *Log[T]
	name string
	rows int
}

func (a logArray[T]) info() datasetInfo {
	return datasetInfo{name: a.name, kind: fmt.Sprintf("%T", T(0)), shape: append([]int{a.rows}, a.log.shape...)}
}

func (a logArray[T]) ranks() int { return a.log.comm.Size() }

func (a logArray[T]) key() any { return a.log }

func (logArray[T]) holder() string { return "a log" }

func (a logArray[T]) saves() *sync.WaitGroup { return &a.log.saves }

// holdLogs keeps the save's logs, which have no snapshot, from being closed or loaded until release.
func (s *save) holdLogs() (release func()) {
	var held []*sync.WaitGroup
	for _, a := range s.arrays {
		if log, ok := a.(interface{ saves() *sync.WaitGroup }); ok {
			log.saves().Add(1)
			held = append(held, log.saves())
		}
	}
	return func() {
		for _, saves := range held {
			saves.Done()
		}
	}
}

func (a logArray[T]) create(f *hdf5.File) (*hdf5.Dataset, error) {
	return hdf5.CreateDataset[T](f, a.name, a.info().shape)
}

// chunks calls f, on rank 0, with room for some rows at a time, and with their box: in the dataset, and with each row flat.
func (a logArray[T]) chunks(rows int, f func(lo, hi []int, flat geom.Box, values []T) error) error {
	width := a.log.width
	step := max(1, piecePoints/width)
	var values []T
	for first := 0; first < rows && a.log.file != nil; first += step {
		lo, hi := make([]int, 1+len(a.log.shape)), a.info().shape
		lo[0], hi[0] = first, min(first+step, rows)
		values = slices.Grow(values[:0], (hi[0]-first)*width)[:(hi[0]-first)*width]
		if err := f(lo, hi, geom.Box{Lo: geom.Vec{first}, Hi: geom.Vec{hi[0], 1, width}}, values); err != nil {
			return err
		}
	}
	return nil
}

func (a logArray[T]) pieces(each ...func(geom.Box, []byte) error) error {
	return a.chunks(a.rows, func(lo, _ []int, flat geom.Box, values []T) error {
		if _, err := a.log.file.ReadAt(bytesOf(values), a.log.offset(lo[0]*a.log.width)); err != nil {
			return err
		}
		return together(flat, bytesOf(values), each)
	})
}

func (a logArray[T]) read(d *hdf5.Dataset, keep bool, each func(geom.Box, []byte)) error {
	rows := d.Shape()[0]
	if keep {
		a.log.saves.Wait()
		a.log.rows = rows
	}
	return a.chunks(rows, func(lo, hi []int, flat geom.Box, values []T) error {
		err := hdf5.Read(d, lo, hi, values)
		if each(flat, bytesOf(values)); keep && err == nil {
			_, err = a.log.file.WriteAt(bytesOf(values), a.log.offset(lo[0]*a.log.width))
		}
		return err
	})
}
