package mpi

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/halogo/halogo/internal/launch"
	"github.com/halogo/halogo/internal/native/dl"
	"github.com/halogo/halogo/internal/native/libmpi"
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
	// NCCL has package stencil send device memory by NCCL, as Auto does where each rank has its own GPU.
	// The calls of this package go as under Auto.
	NCCL Transport = "nccl"
)

const transportEnv = "HALOGO_MPI_TRANSPORT"

// wantedTransport lets the environment overrule the code, since whoever runs a program knows the machine.
func wantedTransport(inCode Transport) (t Transport, origin string, err error) {
	t, origin = inCode, "the program"
	if text := os.Getenv(transportEnv); text != "" {
		t, origin = Transport(text), transportEnv
	}
	if !slices.Contains([]Transport{Auto, CUDAAware, Standard, NCCL}, t) {
		err = fmt.Errorf("%s asks for the transport %q: use auto, cuda-aware, standard or nccl", origin, t)
	}
	return t, origin, err
}

func init() {
	launch.AskedTransport = func(comm any) (transport, origin string) {
		asked := comm.(*Comm).session.asked
		return string(asked.transport), asked.origin
	}
}

// wish is a transport as the program or the environment has asked for it.
type wish struct {
	transport Transport
	origin    string
}

// detectTransport asks a library that has been started.
func detectTransport(lib *libmpi.MPI, simulated bool) (Transport, string) {
	if simulated {
		return Standard, "no library can reach a simulated device"
	}
	var aware func() bool
	if lib.HasMPIX_Query_cuda_support() {
		aware = func() bool { return lib.MPIX_Query_cuda_support() == 1 }
	}
	if lib.IsCray() {
		if !libmpi.CrayGPUSupport() {
			return Standard, libmpi.CrayGPUEnv + " is not 1"
		} else if aware == nil {
			return CUDAAware, libmpi.CrayGPUEnv + " is on"
		}
	}
	transport, reason := judgeLibrary(lib.Family, lib.Release, aware)
	if doubt := doubtLayer(lib.Release, lib.MessageLayer()); transport == CUDAAware && doubt != "" {
		return Standard, doubt + override
	}
	return transport, reason
}

const override = "; set " + transportEnv + "=cuda-aware if you know better"

// doubtLayer returns why the layer that carries the messages may not take device memory, or "". A library's
// own answer tells how it was built, and nothing about the UCX or other layer that it has found at run time.
func doubtLayer(release, layer string) string {
	switch {
	case layer == "ucx" || layer == "" && dl.Has("libucp[.-]*"):
		if !dl.Has("libuct_cuda[.-]*") {
			return "the UCX under " + release + " has not loaded its CUDA module"
		}
	case layer == "" || layer == "ob1": // which copies through the host by itself where it must
	case layer == "cm" && strings.HasPrefix(release, "Open MPI") && !strings.HasPrefix(release, "Open MPI v4"): // likewise
	default:
		return fmt.Sprintf("%s sends through its layer %s, which does not say whether it is CUDA-aware", release, layer)
	}
	return ""
}

// judgeLibrary weighs a library's answer, if it has one, against the settings that it overlooks.
func judgeLibrary(family launch.Family, release string, aware func() bool) (Transport, string) {
	switch off := []string{"0", "f", "false", "n", "no", "disabled"}; {
	case aware == nil:
		return Standard, release + " does not say whether it is CUDA-aware" + override
	case !aware():
		return Standard, release + " says that it is not CUDA-aware" + override
	case family == launch.OpenMPI && slices.Contains(off, strings.ToLower(os.Getenv("OMPI_MCA_opal_cuda_support"))):
		return Standard, "OMPI_MCA_opal_cuda_support switches CUDA off"
	case (family != launch.OpenMPI || os.Getenv("OMPI_MCA_pml") != "ob1") && !ucxHasCUDA(os.Getenv("UCX_TLS")):
		return Standard, "UCX_TLS leaves out cuda_copy"
	}
	return CUDAAware, release + " says that it is CUDA-aware"
}

// ucxHasCUDA reads a list of UCX transports, which "^" negates.
func ucxHasCUDA(list string) bool {
	if list == "" {
		return true
	}
	list, negated := strings.CutPrefix(list, "^")
	named := slices.ContainsFunc(strings.Split(list, ","), func(name string) bool {
		return name == "all" || name == "cuda" || name == "cuda_copy"
	})
	return named != negated
}
