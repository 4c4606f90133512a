package cu

import (
	"path/filepath"
	"testing"

	"github.com/halogo/halogo/internal/native/bindgen"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testenv"
)

func TestTablesMatchTheHeadersOfEachRelease(t *testing.T) {
	for _, toolkit := range testenv.Toolkits(t) {
		include := "-I" + must.Get(filepath.Glob(filepath.Join(toolkit, "targets", "*", "include")))[0]
		for header, table := range map[string]string{"cuda.h": "driver.table", "nvrtc.h": "../rtc/nvrtc.table", "nvtx3/nvToolsExt.h": "../nvtx/nvtx.table"} {
			t.Run(filepath.Base(toolkit)+"/"+header, func(t *testing.T) {
				// The macro has the header declare every version of each symbol.
				must.OK(t, must.Get(bindgen.Load(table)).Check(header, include, "-D__CUDA_API_VERSION_INTERNAL"))
			})
		}
	}
}
