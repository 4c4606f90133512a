package bind

import (
	"fmt"
	"os"
	"slices"

	"github.com/halogo/halogo/internal/api"
	"github.com/halogo/halogo/internal/native/simulator"
	"github.com/halogo/halogo/mpi"
)

// Backend says where a job computes.
type Backend string

// The back ends, as HALOGO_DEVICE spells them.
const (
	Auto Backend = "auto" // CUDA if there is a GPU, else CPU
	CPU  Backend = "cpu"
	CUDA Backend = "cuda"
	// Simulator is CUDA on a simulated GPU, which finds mistakes and is no source of timings. Auto never takes it.
	Simulator Backend = simulator.Name
)

const (
	backendEnv   = simulator.Env
	gpuEnv       = "HALOGO_GPU"
	transportEnv = "HALOGO_MPI_TRANSPORT"
)

// Option changes how a job starts.
type Option func(*settings)

// WithBackend chooses the back end. With Auto, the default, HALOGO_DEVICE may choose.
// With CUDA, HALOGO_DEVICE=sim puts the simulator in the place of the GPU.
func WithBackend(b Backend) Option { return func(s *settings) { s.backend.value = b } }

// WithGPU chooses among the visible GPUs. HALOGO_GPU overrules it, since whoever runs a program knows the machine.
func WithGPU(g GPU) Option { return func(s *settings) { s.gpu.value = g } }

// WithTransport chooses how device memory reaches MPI. HALOGO_MPI_TRANSPORT overrules it.
func WithTransport(t mpi.Transport) Option { return func(s *settings) { s.transport.value = t } }

// WithThreadMultiple is [mpi.WithThreadMultiple], for programs whose C code calls MPI too.
func WithThreadMultiple() Option { return func(s *settings) { s.multiple = true } }

type settings struct {
	backend   setting[Backend]
	gpu       setting[GPU]
	transport setting[mpi.Transport]
	multiple  bool
}

// setting is a value, and who asks for it.
type setting[T ~string] struct {
	value  T
	origin string
}

func (s *setting[T]) overrule(variable string) {
	if text := os.Getenv(variable); text != "" {
		s.value, s.origin = T(text), variable
	}
}

func (s *setting[T]) refuse(noun, cure string) error {
	return fmt.Errorf("%s asks for the %s %q: %s", s.origin, noun, s.value, cure)
}

// settle weighs the options against the environment, and checks all that can be checked without a GPU.
func settle(options []Option) (settings, error) {
	const program = "the program"
	s := settings{
		backend:   setting[Backend]{Auto, program},
		gpu:       setting[GPU]{LocalRank, program},
		transport: setting[mpi.Transport]{mpi.Auto, program},
	}
	if err := api.Apply(&s, options); err != nil {
		return s, err
	}
	if s.backend.value == Auto || s.backend.value == CUDA && os.Getenv(backendEnv) == simulator.Name {
		s.backend.overrule(backendEnv)
	}
	s.gpu.overrule(gpuEnv)
	s.transport.overrule(transportEnv)
	switch {
	case !slices.Contains([]Backend{Auto, CPU, CUDA, Simulator}, s.backend.value):
		return s, s.backend.refuse("device", "use auto, cpu, cuda or sim")
	case !s.gpu.value.wellFormed():
		return s, s.gpu.refuse("GPU", "use local-rank, round-robin, an index, or a UUID from nvidia-smi -L")
	case !slices.Contains([]mpi.Transport{mpi.Auto, mpi.CUDAAware, mpi.Standard, mpi.NCCL}, s.transport.value):
		return s, s.transport.refuse("transport", "use auto, cuda-aware, standard or nccl")
	}
	return s, nil
}
