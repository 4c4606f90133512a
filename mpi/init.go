package mpi

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/dl"
	"github.com/halogo/halogo/internal/launch"
	"github.com/halogo/halogo/internal/libmpi"
	"github.com/halogo/halogo/internal/track"
)

// Option changes how MPI starts.
type Option func(*session)

// WithDevice names this rank's GPU. Its context is current whenever MPI runs,
// and only its memory may go to MPI directly.
func WithDevice(d *cuda.Device) Option {
	return func(s *session) {
		if d != nil {
			s.device = track.DeviceOf(d)
		}
	}
}

// WithTransport chooses the transport. HALOGO_MPI_TRANSPORT overrules it.
func WithTransport(t Transport) Option { return func(s *session) { s.transport = t } }

// session is MPI from Init to Finalize.
type session struct {
	world     *Comm
	device    *track.Device
	transport Transport
	reason    string
	stages    stages
	stop      func() error // ends the library
	ended     atomic.Bool
}

func (s *session) direct(d *track.Device) bool { return s.transport == CUDAAware && d == s.device }

var current struct {
	sync.Mutex
	session *session
}

// Init starts MPI and returns the world. Programs should use [Main], or
// bind.Main: a Finalize deferred by a failing rank waits for the others for
// ever. Init and Finalize serve those who embed halogo.
func Init(options ...Option) (*Comm, error) {
	world, mistake, err := start(options)
	if mistake != nil {
		return nil, errors.Join(mistake, Finalize())
	}
	return world, err
}

// start leaves MPI running unless err is set. A mistake in the settings of any
// rank is reported on all: one that left before MPI started would strand the others.
func start(options []Option) (world *Comm, mistake, err error) {
	current.Lock()
	defer current.Unlock()
	if s := current.session; s != nil && !s.ended.Load() {
		return nil, nil, errors.New("mpi.Init: MPI is running already")
	}
	s := &session{transport: Auto, stages: stages{streams: map[*track.Device]*track.Stream{}}}
	for _, option := range options {
		option(s)
	}
	wanted, origin, mistake := wantedTransport(s.transport)
	if err := s.start(wanted, origin); err != nil {
		return nil, nil, fmt.Errorf("starting MPI: %w", err)
	}
	current.session = s
	return s.world, Agree(s.world, mistake), nil
}

func (s *session) start(wanted Transport, origin string) error {
	s.world = &Comm{session: s, size: 1}
	launcher := launch.Detect()
	if !launcher.Present {
		s.world.engine, s.stop = newSolo(), func() error { return nil }
		s.transport, s.reason = Standard, "no MPI launcher started this process, so it is a world of one rank without a library"
		return nil
	}

	lib, err := libmpi.Load(launcher)
	if err != nil {
		return err
	}
	if err := s.startLibrary(lib); err != nil {
		return err
	}
	if launcher.Size != 0 && launcher.Size != s.world.size {
		cure := "use the mpirun that came with it, or name the launcher's library in " + libmpi.Env
		if launcher.SizeFrom == launch.SlurmTasks {
			cure = "give srun the --mpi= that the library was built for (see srun --mpi=list)"
		}
		return fmt.Errorf("%s is %d but %s (%s) made a world of %d: %s",
			launcher.SizeFrom, launcher.Size, lib.Release, lib.Path, s.world.size, cure)
	}

	switch {
	case s.device == nil:
		s.transport, s.reason = Standard, "this rank has no GPU"
	case wanted == Auto:
		s.transport, s.reason = detectTransport(lib, s.device.Lib.Simulated())
	default:
		s.transport, s.reason = wanted, origin+" asks for it"
	}
	return s.agreeOnTransport()
}

// startLibrary starts MPI on a thread of its own, which waits to end it too, as the standard demands.
func (s *session) startLibrary(lib *libmpi.MPI) error {
	var flag, provided, rank, size int32
	if lib.Initialized(&flag); flag != 0 {
		return errors.New("the library was started before in this process, and MPI cannot start twice")
	}
	world := &library{MPI: lib, comm: lib.World}
	if s.device != nil {
		world.ctx = s.device.Ctx
	}
	result, finish := make(chan int32), make(chan struct{})
	go func() {
		runtime.LockOSThread()
		var code int32
		dl.KeepSignals(func() { code = lib.Init_thread(world.ctx, nil, nil, libmpi.MPI_THREAD_MULTIPLE, &provided) })
		result <- code
		<-finish
		dl.KeepSignals(func() { code = lib.Finalize(world.ctx) })
		result <- code
		select {} // if the thread ended, its destructors would race with the library's exit handlers
	}()
	if err := lib.Check("MPI_Init_thread", <-result); err != nil {
		return err
	}
	if provided < libmpi.MPI_THREAD_MULTIPLE {
		return fmt.Errorf("%s does not provide MPI_THREAD_MULTIPLE, which goroutines need: use a build with thread support", lib.Release)
	}
	s.stop = func() error {
		close(finish)
		return lib.Check("MPI_Finalize", <-result)
	}
	err := errors.Join(
		lib.Check("MPI_Comm_set_errhandler", lib.Comm_set_errhandler(lib.World, lib.ErrorsReturn)),
		lib.Check("MPI_Comm_set_errhandler", lib.Comm_set_errhandler(lib.Self, lib.ErrorsReturn)),
		lib.Check("MPI_Comm_rank", lib.Comm_rank(lib.World, &rank)),
		lib.Check("MPI_Comm_size", lib.Comm_size(lib.World, &size)),
	)
	s.world.engine, s.world.rank, s.world.size = world, int(rank), int(size)
	return err
}

// agreeOnTransport stages everywhere if any rank must: a direct send may ask the receiver's library to reach a GPU.
func (s *session) agreeOnTransport() error {
	firstStaging := []int{s.world.size}
	if s.transport != CUDAAware {
		firstStaging[0] = s.world.rank
	}
	if err := Allreduce(s.world, firstStaging, Min); err != nil {
		return err
	}
	if s.transport == CUDAAware && firstStaging[0] < s.world.size {
		s.transport, s.reason = Standard, fmt.Sprintf("rank %d stages its device memory", firstStaging[0])
	}
	return nil
}

// Finalize ends MPI. Every rank calls it, after its last message.
func Finalize() error {
	current.Lock()
	defer current.Unlock()
	s := current.session
	if s == nil || s.ended.Swap(true) {
		return errors.New("mpi.Finalize: MPI is not running")
	}
	return wrap("Finalize", errors.Join(s.stages.close(), s.stop()))
}

// wrap names the call in which err arose.
func wrap(call string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("mpi.%s: %w", call, err)
}
