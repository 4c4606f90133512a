package mpi

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/halogo/halogo/internal/launch"
	"github.com/halogo/halogo/internal/libmpi"
)

// Transport is the way that device memory reaches MPI.
type Transport string

// The transports, as HALOGO_MPI_TRANSPORT spells them.
const (
	// Auto is CUDAAware if the library says that it is and nothing speaks
	// against it, and Standard otherwise, since a wrong guess is a crash.
	Auto Transport = "auto"
	// CUDAAware hands device memory to MPI directly.
	CUDAAware Transport = "cuda-aware"
	// Standard stages device memory through pinned host memory.
	Standard Transport = "standard"
)

const transportEnv = "HALOGO_MPI_TRANSPORT"

// wantedTransport lets the environment overrule the code, since whoever runs a program knows the machine.
func wantedTransport(inCode Transport) (t Transport, origin string, err error) {
	t, origin = inCode, "the program"
	if text := os.Getenv(transportEnv); text != "" {
		t, origin = Transport(text), transportEnv
	}
	if !slices.Contains([]Transport{Auto, CUDAAware, Standard}, t) {
		err = fmt.Errorf("%s asks for the transport %q: use auto, cuda-aware or standard", origin, t)
	}
	return t, origin, err
}

// detectTransport asks a library that has been started.
func detectTransport(lib *libmpi.MPI, simulated bool) (Transport, string) {
	const override = "; set " + transportEnv + "=cuda-aware if you know better"
	switch off := []string{"0", "false", "no"}; {
	case simulated:
		return Standard, "no library can reach a simulated device"
	case !lib.HasMPIX_Query_cuda_support():
		return Standard, lib.Release + " does not say whether it is CUDA-aware" + override
	case lib.MPIX_Query_cuda_support() != 1:
		return Standard, lib.Release + " says that it is not CUDA-aware" + override
	case lib.Family == launch.OpenMPI && slices.Contains(off, strings.ToLower(os.Getenv("OMPI_MCA_opal_cuda_support"))):
		return Standard, "OMPI_MCA_opal_cuda_support switches CUDA off"
	case os.Getenv("OMPI_MCA_pml") != "ob1" && !ucxHasCUDA(os.Getenv("UCX_TLS")):
		return Standard, "UCX_TLS leaves out cuda_copy"
	}
	return CUDAAware, lib.Release + " says that it is CUDA-aware"
}

// ucxHasCUDA reads a list of UCX transports, which "^" negates.
func ucxHasCUDA(list string) bool {
	list, negated := strings.CutPrefix(list, "^")
	named := slices.ContainsFunc(strings.Split(list, ","), func(name string) bool {
		return name == "" || name == "all" || name == "cuda" || name == "cuda_copy"
	})
	return named != negated
}
