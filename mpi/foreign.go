package mpi

import (
	"errors"
	"fmt"
)

// adopt returns a world of this package's own in a library that other code has started.
func (s *session) adopt(l *library) (engine, error) {
	var ended, provided int32
	if l.Finalized(&ended); ended != 0 {
		return nil, errors.New("the library was started before in this process and has ended, and MPI cannot start twice")
	}
	l.Query_thread(&provided)
	if err := s.runAt(l, provided); err != nil {
		return nil, fmt.Errorf("%w: ask MPI_Init_thread for that level or a higher one", err)
	}
	world, err := l.dup()
	if err == nil {
		s.stop = world.free
	}
	return world, err
}

var errNoLibrary = errors.New("this world of one rank has no MPI library: start the program with mpirun")

// Lend gives C code a duplicate of the communicator, so that its messages cannot
// mix with this package's. The handle is the library's MPI_Comm: an int in MPICH's
// ABI, and a pointer in the others. It is valid until free is called. Both are collective.
//
// Without [WithThreadMultiple], C code may call MPI only while no call or request of this package is under way.
func (c *Comm) Lend() (handle uintptr, free func() error, err error) {
	if err := c.ordinary(); err != nil {
		return 0, nil, wrap("Comm.Lend", err)
	}
	if _, ok := c.engine.(*library); !ok {
		return 0, nil, wrap("Comm.Lend", errNoLibrary)
	}
	twin, err := c.Dup()
	if err != nil {
		return 0, nil, err
	}
	c.session.shareWithC()
	return twin.engine.(*library).comm, twin.Close, nil
}

// Adopt returns a duplicate of an MPI_Comm of C code, which keeps its own. MPI must
// be running through [Init] or [Main]. It is collective over that communicator.
func Adopt(handle uintptr) (*Comm, error) {
	s := running()
	if s == nil {
		return nil, errors.New("mpi.Adopt: call Init first")
	}
	c, err := s.adoptComm(handle)
	if err != nil {
		return nil, wrap("Adopt", err)
	}
	return c, nil
}

func (s *session) adoptComm(handle uintptr) (*Comm, error) {
	l, ok := s.world.engine.(*library)
	if !ok {
		return nil, errNoLibrary
	}
	if handle == 0 {
		return nil, errNilComm
	}
	s.shareWithC()
	own, err := dupAside(s, l.on(handle))
	if err != nil {
		return nil, err
	}
	twin, err := dupAside(s, own)
	if err != nil {
		return nil, err
	}
	return s.newComm(own, twin)
}
