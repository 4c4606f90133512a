package mpi

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/halogo/halogo/internal/native/dl"
	"github.com/halogo/halogo/internal/testing/standin"
	"github.com/halogo/halogo/internal/testing/testenv"
)

func TestBuiltWithCUDAIsNotEnough(t *testing.T) {
	if !testenv.Isolated(t) {
		return
	}
	const v4, v5 = "Open MPI v4.1.6", "Open MPI v5.0.8"
	for _, c := range []struct{ load, release, layer, doubt string }{
		{"", v4, "ob1", ""},
		{"", v4, "cm", "layer cm"},
		{"", v5, "cm", ""},
		{"", "IBM Spectrum MPI 10.4", "pami", "layer pami"},
		{"", "MPICH 4.3", "", ""},
		{"libucp.so.0", v4, "ucx", "CUDA module"},
		{"libucm_cuda.so.0", v5, "ucx", "CUDA module"},
		{"", "MPICH 4.3", "", "CUDA module"},
		{"", v5, "ob1", ""},
		{"libuct_cuda.so.0", v4, "ucx", ""},
		{"", "MPICH 4.3", "", ""},
	} {
		if c.load != "" {
			dl.Preload(standin.Build(t, filepath.Join(t.TempDir(), c.load), "int module;"))
		}
		if got := doubtLayer(c.release, c.layer); !strings.Contains(got, c.doubt) || c.doubt == "" && got != "" {
			t.Errorf("%+v: the doubt is %q", c, got)
		}
	}
}
