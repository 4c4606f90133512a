package mpi

import (
	"strings"
	"testing"

	"github.com/halogo/halogo/internal/launch"
)

func TestDoubtMeansStaging(t *testing.T) {
	yes, no := func() bool { return true }, func() bool { return false }
	for _, c := range []struct {
		family launch.Family
		aware  func() bool
		env    string
		want   Transport
		reason string
	}{
		{launch.OpenMPI, nil, "", Standard, "does not say whether it is CUDA-aware; set HALOGO_MPI_TRANSPORT"},
		{launch.OpenMPI, no, "", Standard, "says that it is not CUDA-aware; set HALOGO_MPI_TRANSPORT"},
		{launch.OpenMPI, yes, "", CUDAAware, "Some MPI says that it is CUDA-aware"},
		{launch.OpenMPI, yes, "OMPI_MCA_opal_cuda_support=true", CUDAAware, "says"},
		{launch.OpenMPI, yes, "OMPI_MCA_opal_cuda_support=False", Standard, "switches CUDA off"},
		{launch.OpenMPI, yes, "OMPI_MCA_opal_cuda_support=disabled", Standard, "switches CUDA off"},
		{launch.OpenMPI, yes, "UCX_TLS=self,sm", Standard, "UCX_TLS"},
		{launch.OpenMPI, yes, "UCX_TLS=self,sm OMPI_MCA_pml=ob1", CUDAAware, "says"},
		{launch.MPICH, yes, "UCX_TLS=self,sm OMPI_MCA_pml=ob1", Standard, "UCX_TLS"},
		{launch.MPICH, yes, "OMPI_MCA_opal_cuda_support=0", CUDAAware, "says"},
	} {
		for _, setting := range strings.Fields("UCX_TLS= OMPI_MCA_pml= OMPI_MCA_opal_cuda_support= " + c.env) {
			name, value, _ := strings.Cut(setting, "=")
			t.Setenv(name, value)
		}
		if got, reason := judgeLibrary(c.family, "Some MPI", c.aware); got != c.want || !strings.Contains(reason, c.reason) {
			t.Errorf("%s with %q is %s (%s), want %s (%s)", c.family, c.env, got, reason, c.want, c.reason)
		}
	}
}

func TestUCXListsAreReadWithTheirNegation(t *testing.T) {
	for list, want := range map[string]bool{
		"": true, "all": true, "sm,cuda": true, "self,sm,cuda_copy,cuda_ipc": true, "^tcp": true, "^cuda_ipc": true,
		"self,sm": false, "self,sm,": false, "sm,cuda_ipc": false, "^cuda": false, "^tcp,cuda_copy": false,
	} {
		if got := ucxHasCUDA(list); got != want {
			t.Errorf("ucxHasCUDA(%q) = %v", list, got)
		}
	}
}

func TestEnvironmentOverrulesTheProgram(t *testing.T) {
	for text, want := range map[string]Transport{"": CUDAAware, "standard": Standard, "auto": Auto} {
		t.Setenv(transportEnv, text)
		if got, origin, err := wantedTransport(CUDAAware); got != want || err != nil || (origin == transportEnv) != (text != "") {
			t.Errorf("with %q: got %s from %s, %v; want %s", text, got, origin, err, want)
		}
	}
}
