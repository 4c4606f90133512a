package mpi

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/launch"
	"github.com/halogo/halogo/internal/native/dl"
	"github.com/halogo/halogo/internal/native/libmpi"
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
	inPieces  bool // large staged messages are pipelined
	adopted   bool // other code started the library, and ends it
	stages    stages
	pending   pending
	slices    lentSlices
	stop      func() error // ends the library
	ended     atomic.Bool
}

func (s *session) direct(d *track.Device) bool { return s.transport == CUDAAware && d == s.device }

var current struct {
	sync.Mutex
	session *session
	ended   []*session // those with requests left over, whose memory an adopted MPI may still touch
}

// Init starts MPI and returns the world. Programs should use [Main], or
// bind.Main: a Finalize deferred by a failing rank waits for the others for
// ever. Init and Finalize serve those who embed halogo; after an error from Init
// they exit with a code other than 0, so that no rank is left waiting.
//
// If C code has started MPI, with MPI_THREAD_MULTIPLE, Init adopts it: the world
// is a duplicate of MPI_COMM_WORLD, and ending MPI is left to that code.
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

func (s *session) start(wanted Transport, origin string) (err error) {
	launcher, lib := launch.Detect(), libmpi.Started()
	s.adopted, s.stop = lib != nil, func() error { return nil }
	if !launcher.Present && !s.adopted {
		s.transport, s.reason = Standard, "no MPI launcher started this process, so it is a world of one rank without a library"
		s.world, err = s.newComm(newSolo())
		return err
	}
	if !s.adopted {
		launcher.Guard()
		if lib, err = libmpi.Load(launcher); err != nil {
			return err
		}
	}
	calmMonitor()
	world := &library{MPI: lib, comm: lib.World}
	if s.device != nil {
		world.ctx = s.device.Ctx
	}
	var e engine = world
	if s.adopted {
		e, err = s.adopt(world)
	} else {
		err = s.startLibrary(world)
	}
	if err == nil {
		s.world, err = s.newComm(e)
	}
	if err != nil {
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
	case wanted != Auto:
		s.transport, s.reason = wanted, origin+" asks for it"
	case s.adopted:
		s.transport, s.reason = Standard, "MPI was started before the GPU's context, and so may not have found the GPU"
	default:
		s.transport, s.reason = detectTransport(lib, s.device.Lib.Simulated())
	}
	return s.agreeOnTransport()
}

// startLibrary starts MPI on a thread of its own, which waits to end it too, as the standard demands.
func (s *session) startLibrary(l *library) error {
	var provided int32
	result, finish := make(chan int32), make(chan struct{})
	go func() {
		runtime.LockOSThread()
		var code int32
		dl.KeepSignals(func() { code = l.Init_thread(l.ctx, nil, nil, l.ThreadMultiple, &provided) })
		result <- code
		<-finish
		dl.KeepSignals(func() { code = l.Finalize(l.ctx) })
		result <- code
		select {} // if the thread ended, its destructors would race with the library's exit handlers
	}()
	if err := l.Check("MPI_Init_thread", <-result); err != nil {
		return err
	}
	if provided < l.ThreadMultiple {
		return fmt.Errorf("%s does not provide MPI_THREAD_MULTIPLE, which goroutines need: use a build with thread support", l.Release)
	}
	s.stop = func() error {
		defer launch.Dismiss()
		close(finish)
		return l.Check("MPI_Finalize", <-result)
	}
	return errors.Join(
		l.Check("MPI_Comm_set_errhandler", l.Comm_set_errhandler(l.World, l.ErrorsReturn)),
		l.Check("MPI_Comm_set_errhandler", l.Comm_set_errhandler(l.Self, l.ErrorsReturn)))
}

// agreeOnTransport stages everywhere if any rank must: a direct send may ask the
// receiver's library to reach a GPU. A job that stages device memory pipelines it,
// unless C code may be at the other end of its messages.
func (s *session) agreeOnTransport() error {
	// The lowest rank of which each holds, or the size.
	first := []int{s.world.size, s.world.size, s.world.size}
	for i, holds := range []bool{s.transport != CUDAAware, s.device != nil, s.adopted} {
		if holds {
			first[i] = s.world.rank
		}
	}
	if err := Allreduce(s.world, first, first, Min); err != nil {
		return err
	}
	staging, anyGPU, anyAdopted := first[0] < s.world.size, first[1] < s.world.size, first[2] < s.world.size
	if s.transport == CUDAAware && staging {
		s.transport, s.reason = Standard, fmt.Sprintf("rank %d stages its device memory", first[0])
	}
	if s.inPieces = staging && anyGPU && !anyAdopted; s.inPieces {
		s.world.pipe = &pipe{notes: map[int][]header{}}
		s.pending.watch()
	}
	return nil
}

func (s *session) end() error {
	s.pending.stopWatching()
	return errors.Join(s.stages.close(), s.world.shadow.engine.free(), s.stop())
}

// Finalize ends MPI. Every rank calls it, after its last message.
func Finalize() error {
	current.Lock()
	defer current.Unlock()
	s := current.session
	if s == nil || s.ended.Swap(true) {
		return errors.New("mpi.Finalize: MPI is not running")
	}
	if !s.pending.empty() {
		current.ended = append(current.ended, s)
	}
	return wrap("Finalize", s.end())
}

// wrap names the call in which err arose.
func wrap(call string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("mpi.%s: %w", call, err)
}
