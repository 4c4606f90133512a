package hdf5

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/halogo/halogo/internal/native/dl"
	"github.com/halogo/halogo/internal/native/hdf5/h5"
)

var (
	load = sync.OnceValues(h5.Load)
	// mutex guards libhdf5 and the mutable fields of every File.
	mutex sync.Mutex
)

// Library returns the path and release of libhdf5, or the *dl.Error that says why there is none.
func Library() (path, version string, err error) {
	lib, err := load()
	if err != nil {
		return "", "", err
	}
	return lib.Path, lib.Version, nil
}

// An operation is a sequence of library calls on one thread. It keeps the first
// failure. HDF5 rejects the invalid identifiers that follow from one, so err
// needs checking only before a result is trusted or the file is changed.
type operation struct {
	*h5.Library
	err   error
	owned []int64
}

// run performs an operation. It returns f's error, or else the first failed call's.
func run(f func(*operation) error) error {
	lib, err := load()
	if err != nil {
		return err
	}
	mutex.Lock()
	defer mutex.Unlock()
	// Thread-safe builds keep the error stack, and whether it is printed, per thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	lib.Silence()

	op := &operation{Library: lib}
	err = f(op)
	op.release(0)
	if err != nil {
		return err
	}
	return op.err
}

// check passes on the result of the latest call, noting the cause if it is negative.
func (op *operation) check(result int32) int32 { return int32(op.check64(int64(result))) }

func (op *operation) check64(result int64) int64 {
	if result < 0 && op.err == nil {
		op.err = explain(op.Messages(), op.Version)
	}
	return result
}

// own checks a new identifier and releases it when the operation ends.
func (op *operation) own(id int64) int64 {
	if op.check64(id) >= 0 {
		op.owned = append(op.owned, id)
	}
	return id
}

// release releases the identifiers that were owned after the first n.
func (op *operation) release(n int) {
	for _, id := range slices.Backward(op.owned[n:]) {
		op.check(op.Idec_ref(id))
	}
	op.owned = op.owned[:n]
}

// text calls a function of the kind that returns the length of a text, and copies as much of it as fits.
func (op *operation) text(get func(text *byte, size uint64) int64) string {
	text := make([]byte, max(op.check64(get(nil, 0)), 0)+1)
	op.check64(get(&text[0], uint64(len(text))))
	return dl.Text(text)
}

// creation returns the properties of a new object. They keep timestamps out of the file, and attributes in
// the object's header, which has a checksum: in the heap that is the alternative, those over 4 KiB have none.
func (op *operation) creation(class int64) int64 {
	list := op.own(op.Pcreate(class))
	op.check(op.Pset_obj_track_times(list, false))
	op.check(op.Pset_attr_phase_change(list, math.MaxUint16, 0))
	return list
}

// space returns a dataspace of the given shape, which is scalar if that is empty.
func (op *operation) space(shape []int) int64 {
	return op.own(op.Screate_simple(int32(len(shape)), &toExtents(shape)[0], nil))
}

// extents has room for any rank that HDF5 allows.
type extents [h5.H5S_MAX_RANK]uint64

func toExtents(values []int) *extents {
	var e extents
	for i, v := range values {
		e[i] = uint64(v)
	}
	return &e
}

var errNotHDF5 = errors.New("not an HDF5 file")

var (
	errnoText     = regexp.MustCompile(`errno = ([1-9]\d*)`)
	versionText   = regexp.MustCompile(`(?i)\b(bad|wrong|unknown|unsupported) [a-z -]*version`)
	truncatedText = regexp.MustCompile(`truncated file: eof = (\d+).*stored_eof = (\d+)`)
)

// explain turns HDF5's error stack, innermost message first, into one cause.
func explain(messages []string, release string) error {
	all := strings.Join(messages, "\n")
	// Creating a file starts with an attempt to open it, so the last system error is the one that counts.
	if m := errnoText.FindAllStringSubmatch(all, -1); m != nil {
		if errno, err := strconv.Atoi(m[len(m)-1][1]); err == nil {
			return syscall.Errno(errno)
		}
	}
	switch m := truncatedText.FindStringSubmatch(all); {
	case m != nil:
		return fmt.Errorf("the file is truncated: it has %s of %s bytes", m[1], m[2])
	case strings.Contains(all, "file signature not found"):
		return errNotHDF5
	case strings.Contains(all, "incorrect metadata checksum"):
		return errors.New("the file is damaged or truncated: a checksum is wrong")
	case strings.Contains(all, "next power of 2"): // how HDF5 trips over an extent of 2^63 or more
		return errors.New("its shape is too large")
	case versionText.MatchString(all):
		return fmt.Errorf("it is in a newer format than HDF5 %s reads, or damaged: set %s to a newer library", release, h5.Env)
	case len(messages) == 0:
		return errors.New("HDF5 failed and gave no reason")
	}
	return fmt.Errorf("HDF5 reports: %s", strings.Join(strings.Fields(messages[0]), " "))
}

// checkName refuses what C would read as another name, or as none.
func checkName(name string) error {
	if name == "" || strings.ContainsRune(name, 0) {
		return errors.New("the name is empty or holds a NUL")
	}
	return nil
}
