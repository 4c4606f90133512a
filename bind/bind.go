// Package bind gives each rank its GPU and then starts MPI, in that order:
// CUDA-aware libraries look for a context when they start.
//
// A rank takes the visible GPU whose index is its rank on the node, modulo the
// number of GPUs. Without a GPU the job runs on the CPU, and says so in
// [Job.Reason]. A GPU that is present but unusable is an error.
package bind

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/launch"
	"github.com/halogo/halogo/mpi"
)

// Job is one rank's share of a run. On the CPU, Device and Stream are nil.
type Job struct {
	World  *mpi.Comm
	Device *cuda.Device
	Stream *cuda.Stream
	Reason string // why the rank has this device, or none
}

// Backend says where a job computes.
type Backend string

// The back ends, as HALOGO_DEVICE spells them.
const (
	Auto Backend = "auto" // CUDA if there is a GPU, else CPU
	CPU  Backend = "cpu"
	CUDA Backend = "cuda"
)

const backendEnv = "HALOGO_DEVICE"

// Option changes how a job starts.
type Option func(*settings)

type settings struct {
	backend   Backend
	transport mpi.Transport
}

// WithBackend chooses the back end. With Auto, the default, HALOGO_DEVICE may choose.
func WithBackend(b Backend) Option { return func(s *settings) { s.backend = b } }

// WithTransport chooses how device memory reaches MPI. HALOGO_MPI_TRANSPORT overrules it.
func WithTransport(t mpi.Transport) Option { return func(s *settings) { s.transport = t } }

// Main starts the job, runs f, ends the job and exits; it does not return.
// Errors, panics and exit codes are handled as by [mpi.Main].
func Main(f func(*Job) error, options ...Option) {
	job, start, err := prepare(options)
	mpi.Main(func(world *mpi.Comm) error {
		if err := job.join(world, err); err != nil {
			return err
		}
		if err := f(job); err != nil {
			return err
		}
		return job.closeStream() // which reveals a fault in work that nothing waited for
	}, start...)
}

// Init starts the job, for those who embed halogo and cannot use [Main].
func Init(options ...Option) (*Job, error) {
	job, start, unbound := prepare(options)
	world, err := mpi.Init(start...)
	if err != nil {
		return nil, errors.Join(err, job.closeStream())
	}
	if err := job.join(world, unbound); err != nil {
		return nil, errors.Join(err, job.Finalize())
	}
	return job, nil
}

// Finalize ends a job from [Init]. Every rank calls it.
func (j *Job) Finalize() error { return errors.Join(j.closeStream(), mpi.Finalize()) }

func (j *Job) closeStream() error {
	if j.Stream == nil {
		return nil
	}
	if err := j.Stream.Close(); !errors.Is(err, cuda.ErrClosed) { // the program may have closed it
		return err
	}
	return nil
}

// prepare does what must precede MPI. Its error is kept until MPI runs, so that all ranks can report it as one.
func prepare(options []Option) (*Job, []mpi.Option, error) {
	s := settings{backend: Auto, transport: mpi.Auto}
	for _, option := range options {
		option(&s)
	}
	job := &Job{}
	err := job.takeDevice(s.backend)
	return job, []mpi.Option{mpi.WithDevice(job.Device), mpi.WithTransport(s.transport)}, err
}

func (j *Job) takeDevice(backend Backend) error {
	origin := "the program"
	if text := os.Getenv(backendEnv); backend == Auto && text != "" {
		backend, origin = Backend(text), backendEnv
	}
	if !slices.Contains([]Backend{Auto, CPU, CUDA}, backend) {
		return fmt.Errorf("%s asks for the device %q: use auto, cpu or cuda", origin, backend)
	}
	if backend == CPU {
		j.Reason = origin + " asks for the CPU"
		return nil
	}
	devices, err := cuda.Devices()
	switch {
	case errors.Is(err, cuda.ErrNoGPU) && backend == Auto:
		j.Reason = err.Error()
		return nil
	case errors.Is(err, cuda.ErrNoGPU):
		return fmt.Errorf("the device cuda was asked for: %w", err)
	case err == nil:
		local := launch.Detect().LocalRank
		j.Reason = fmt.Sprintf("local rank %d modulo %d visible", local, len(devices))
		if j.Device, err = cuda.Open(local % len(devices)); err == nil {
			j.Stream, err = j.Device.NewStream()
		}
	}
	if err != nil {
		return fmt.Errorf("%w; to run without the GPU, set %s=cpu", err, backendEnv)
	}
	return nil
}

// join completes the job once MPI runs.
func (j *Job) join(world *mpi.Comm, unbound error) error {
	j.World = world
	if err := mpi.Agree(world, unbound); err != nil {
		return err
	}
	gpus := []int{0}
	if j.Device != nil {
		gpus[0] = 1
	}
	if err := mpi.Allreduce(world, gpus, mpi.Sum); err != nil || gpus[0] == 0 || gpus[0] == world.Size() {
		return err
	}
	// Mixed back ends would run at the CPU's pace, and give bits that depend on the decomposition.
	var err error
	if j.Device == nil {
		err = fmt.Errorf("%d of %d ranks have a GPU, but not rank %d (%s): give each one, or set %s=cpu",
			gpus[0], world.Size(), world.Rank(), j.Reason, backendEnv)
	}
	return mpi.Agree(world, err)
}
