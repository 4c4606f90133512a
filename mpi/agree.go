package mpi

import (
	"cmp"
	"errors"
	"io/fs"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/track"
)

// travelling are the causes that an error still matches on other ranks.
var travelling = []error{
	cuda.ErrNoGPU, cuda.ErrOutOfMemory, cuda.ErrClosed, cuda.ErrBusy,
	track.ErrTransfer, fs.ErrNotExist, fs.ErrPermission, ErrMismatch,
}

// remoteError is another rank's error.
type remoteError struct {
	text         string
	code, causes int // its exit code, and a bit for each of travelling
}

func (e *remoteError) Error() string { return e.text }
func (e *remoteError) ExitCode() int { return e.code }

func (e *remoteError) Is(target error) bool {
	for i, cause := range travelling {
		if target == cause {
			return e.causes>>i&1 != 0
		}
	}
	return false
}

func causesOf(err error) (causes int) {
	for i, cause := range travelling {
		if errors.Is(err, cause) {
			causes |= 1 << i
		}
	}
	return causes
}

func exitCode(err error) int {
	var coded interface{ ExitCode() int }
	if errors.As(err, &coded) && coded.ExitCode() > 0 && coded.ExitCode() < 256 {
		return coded.ExitCode()
	}
	return 1
}

// Agree makes a failure on some ranks a failure on all, so that they leave
// together. It returns nil if err is nil on every rank, and otherwise the error
// of the lowest failing rank. The other ranks get a copy with its text and exit
// code, which matches package cuda's sentinel errors, stencil.ErrTransfer, [ErrMismatch],
// fs.ErrNotExist and fs.ErrPermission where the original does. It is collective, over both groups of an
// intercommunicator.
func Agree(c *Comm, err error) error {
	if broken := c.usable(); broken != nil {
		return cmp.Or(err, wrap("Agree", broken))
	}
	c = c.whole()
	k := named("Agree")
	k.least, k.note = uint64(c.size), err
	if err != nil {
		k.least = uint64(c.rank)
	}
	var root int
	broken := c.meet(k, nil, func(m *meeting) error {
		root = int(m.head.least)
		return nil
	})
	if broken != nil || root == c.size {
		return cmp.Or(err, wrap("Agree", broken))
	}

	head, text := make([]int, 3), []byte(nil)
	if c.rank == root {
		text = []byte(err.Error())
		head[0], head[1], head[2] = len(text), exitCode(err), causesOf(err)
	}
	broken = Bcast(c, head, root)
	if c.rank != root {
		text = make([]byte, head[0])
	}
	if broken = errors.Join(broken, Bcast(c, text, root)); broken != nil {
		return errors.Join(err, broken)
	}
	if c.rank == root {
		return err
	}
	return &remoteError{text: string(text), code: head[1], causes: head[2]}
}
