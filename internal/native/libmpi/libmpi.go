// Package libmpi is the raw MPI library: one function table, and the values
// that differ between the three ABIs.
package libmpi

//go:generate go run ../bindgen/gen

import (
	"fmt"
	"strings"

	"github.com/halogo/halogo/internal/launch"
	"github.com/halogo/halogo/internal/native/dl"
)

// MPI is a loaded library with the constants of its ABI.
type MPI struct {
	*Lib
	ABI
	Family   launch.Family // of the implementation, whose launcher it needs
	Standard bool          // it has the standard ABI, not its family's
	Release  string        // its own description, such as "Open MPI v4.1.4"
	entries  entries
}

// Started returns the library that has been started in this process, or nil. It loads none.
func Started() *MPI {
	for _, library := range dl.Loaded(spec) {
		var flag int32
		if m, err := identify(library); err == nil && m.Initialized(&flag) == 0 && flag != 0 {
			return m
		}
	}
	return nil
}

// Running reports whether MPI has been started in this process.
func Running() bool { return Started() != nil }

func identify(library *dl.Library) (*MPI, error) {
	lib, err := bind(library)
	if err != nil {
		return nil, err
	}
	var text [8192]byte // the largest MPI_MAX_LIBRARY_VERSION_STRING
	var n int32
	lib.Get_library_version(&text[0], &n)
	line, _, _ := strings.Cut(dl.Text(text[:]), "\n")
	line, _, _ = strings.Cut(line, ",")
	m := &MPI{Lib: lib, Release: strings.Join(strings.Fields(strings.Replace(line, "Version:", "", 1)), " ")}

	// A library that has its family's ABI and MPI 5's calls answers -1 here.
	major, minor := int32(-1), int32(-1)
	if lib.HasAbi_get_version() {
		lib.Abi_get_version(&major, &minor)
	}
	switch {
	case lib.Symbol("MPIR_Dup_fn") != 0:
		m.ABI, m.Family = mpichABI(), launch.MPICH
	case major == 1:
		m.ABI, m.Standard = standardABI(), true
		for family := range files {
			if strings.HasPrefix(m.Release, string(family)) {
				m.Family = family
			}
		}
		m.Release += " (standard ABI)"
	case lib.Symbol("ompi_mpi_comm_world") != 0:
		m.ABI, m.Family = openABI(lib), launch.OpenMPI
	default:
		return nil, lib.Unusable("it has neither Open MPI's ABI, nor MPICH's, nor the standard one")
	}
	m.entries = m.findEntries()
	return m, nil
}

// Check turns the result of a call into an error with MPI's text.
func (m *MPI) Check(call string, code int32) error {
	if code == 0 {
		return nil
	}
	return m.describe(call, code)
}

func (m *MPI) describe(call string, code int32) error {
	var text [1024]byte
	var n int32
	m.Error_string(code, &text[0], &n)
	return fmt.Errorf("%s: %s", call, strings.Join(strings.Fields(dl.Text(text[:])), " "))
}
