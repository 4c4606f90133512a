package hdf5

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/halogo/halogo/internal/native/hdf5/h5"
)

var errReadOnly = errors.New("the file is open for reading only")

// File is an open HDF5 file. After Close, using it or its datasets is an error that matches fs.ErrClosed.
type File struct {
	path     string
	id       int64
	writable bool

	closed   bool
	datasets map[string]*Dataset // those open, by name
	lost     error               // the first failed write
}

// Open opens a file for reading.
func Open(path string) (*File, error) {
	return newFile(path, false, func(op *operation, access int64) (int64, error) {
		if err := checkRegular(path); err != nil {
			return 0, err
		}
		id := op.check64(op.Fopen(path, h5.H5F_ACC_RDONLY, access))
		if errors.Is(op.err, errNotHDF5) {
			return id, whatElse(path)
		}
		return id, nil
	})
}

// whatElse recognises the older formats that share their file extensions with HDF5's.
func whatElse(path string) error {
	var start [10]byte
	if f, err := os.Open(path); err == nil {
		_, _ = f.Read(start[:]) // what stays zero matches nothing
		_ = f.Close()
	}
	switch {
	case string(start[:3]) == "CDF":
		return fmt.Errorf("%w, but classic NetCDF: convert it with nccopy -k nc4", errNotHDF5)
	case string(start[:]) == "MATLAB 5.0":
		return fmt.Errorf("%w, but an older MAT-file: save it with -v7.3", errNotHDF5)
	}
	return errNotHDF5
}

// Create makes an empty file, replacing any at path. The same calls give the same bytes.
func Create(path string) (*File, error) {
	return newFile(path, true, func(op *operation, access int64) (int64, error) {
		// Every release reads the 1.8 format, and older ones cannot hold an attribute over 64 KiB.
		op.check(op.Pset_libver_bounds(access, h5.H5F_LIBVER_V18, h5.H5F_LIBVER_V18))
		creation := op.creation(op.FileCreate)
		if op.err != nil {
			return 0, op.err
		}
		return op.check64(op.Fcreate(path, h5.H5F_ACC_TRUNC, creation, access)), nil
	})
}

func newFile(path string, writable bool, open func(op *operation, access int64) (int64, error)) (*File, error) {
	f := &File{path: path, writable: writable, datasets: map[string]*Dataset{}}
	err := run(func(op *operation) (err error) {
		if err := checkName(path); err != nil {
			return err
		}
		f.id, err = open(op, op.fileAccess())
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return f, nil
}

func (op *operation) fileAccess() int64 {
	access := op.own(op.Pcreate(op.FileAccess))
	if op.HasPset_file_locking() {
		op.check(op.Pset_file_locking(access, false, true))
	}
	return access
}

// Path returns the path that the file was opened by.
func (f *File) Path() string { return f.path }

// checkRegular refuses what HDF5 would misreport or, like a pipe, wait on for ever.
func checkRegular(path string) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return errors.Unwrap(err) // the caller names the path
	case info.IsDir():
		return errors.New("a folder, not an HDF5 file")
	case !info.Mode().IsRegular():
		return errors.New("a pipe or device, not an HDF5 file")
	}
	return nil
}

// run performs an operation on the open file. Its error names the file, then the subject.
func (f *File) run(subject string, do func(*operation) error) error {
	err := run(func(op *operation) error {
		if f.closed {
			return fs.ErrClosed
		}
		return do(op)
	})
	if err != nil {
		return fmt.Errorf("%s: %s: %w", f.path, subject, err)
	}
	return nil
}

// change is run for an operation that writes.
func (f *File) change(subject string, do func(*operation) error) error {
	return f.run(subject, func(op *operation) error {
		if !f.writable {
			return errReadOnly
		}
		err := do(op)
		if f.lost == nil {
			f.lost = op.err
		}
		return err
	})
}

// Close closes the file and its datasets. HDF5 buffers what it writes, so the
// file is complete only if Close succeeds, which it does not after any failed
// write. Closing again does nothing.
func (f *File) Close() error {
	err := run(func(op *operation) error {
		if f.closed {
			return nil
		}
		// A failed close has freed part of the object, so it is never tried again.
		f.closed = true
		for _, name := range slices.Sorted(maps.Keys(f.datasets)) {
			op.check(op.Dclose(f.datasets[name].id))
		}
		op.check(op.Fclose(f.id))
		return f.lost
	})
	if err != nil {
		return fmt.Errorf("%s: closing: %w", f.path, err)
	}
	return nil
}
