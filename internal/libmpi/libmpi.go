// Package libmpi is the raw MPI library: one function table, and the values
// that differ between the two ABIs.
package libmpi

//go:generate go run ../bindgen/gen

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unsafe"

	"github.com/halogo/halogo/internal/dl"
	"github.com/halogo/halogo/internal/launch"
)

// Env names the variable that overrides the search for MPI.
const Env = "HALOGO_MPI_LIB"

// MPI is a loaded library with the constants of its ABI.
type MPI struct {
	*Lib
	Family  launch.Family
	Release string // its own description, such as "Open MPI v4.1.4"

	World, Self, ErrorsReturn, InPlace uintptr
	Byte                               uintptr
	Types                              map[reflect.Kind]uintptr
	Sum, Min, Max                      uintptr
	AnySource, AnyTag                  int32
}

// Status has room for an MPI_Status of either ABI.
type Status [max(unsafe.Sizeof(openStatus{}), unsafe.Sizeof(mpichStatus{})) / 8]uint64

// Envelope returns the source and tag of a received message.
func (m *MPI) Envelope(s *Status) (source, tag int32) {
	if m.Family == launch.OpenMPI {
		s := (*openStatus)(unsafe.Pointer(s))
		return s.MPI_SOURCE, s.MPI_TAG
	}
	c := (*mpichStatus)(unsafe.Pointer(s))
	return c.MPI_SOURCE, c.MPI_TAG
}

var files = map[launch.Family][]string{
	launch.OpenMPI: {"libmpi.so.40"},
	launch.MPICH:   {"libmpi.so.12", "libmpich.so.12", "libmpi_cray.so.12"},
}

// Load returns the library that goes with the launcher, without starting it.
func Load(l launch.Launcher) (*MPI, error) {
	spec := dl.Spec{
		Name:   "MPI",
		Env:    Env,
		Files:  slices.Concat(files[launch.OpenMPI], files[launch.MPICH]),
		First:  l.LibraryDirs(),
		Dirs:   dl.Under("lib", "MPI_HOME", "MPI_ROOT", "I_MPI_ROOT"),
		Cure:   "load your MPI module, or run `apt-get install openmpi-bin` or `conda install -c conda-forge openmpi`",
		Global: true,
	}
	if l.Family != "" {
		spec.Name, spec.Files = fmt.Sprintf("the launcher's MPI library, %s,", l.Family), files[l.Family]
	}
	library, err := dl.Open(spec)
	if err != nil {
		return nil, err
	}
	lib, err := bind(library)
	if err != nil {
		return nil, err
	}
	var m *MPI
	switch {
	case lib.Symbol("ompi_mpi_comm_world") != 0:
		m = openMPI(lib)
	case lib.Symbol("MPIR_Dup_fn") != 0:
		m = mpich(lib)
	default:
		return nil, lib.Unusable("it has neither Open MPI's ABI nor MPICH's")
	}
	if l.Family != "" && l.Family != m.Family {
		return nil, lib.Unusable(fmt.Sprintf("it is %s, and each rank would be a job of its own", m.Family))
	}
	m.Types[reflect.Int], m.Types[reflect.Uint] = m.Types[reflect.Int64], m.Types[reflect.Uint64]

	var text [8192]byte // the larger of the two MPI_MAX_LIBRARY_VERSION_STRINGs
	var n int32
	lib.Get_library_version(&text[0], &n)
	line, _, _ := strings.Cut(dl.Text(text[:]), "\n")
	line, _, _ = strings.Cut(line, ",")
	m.Release = strings.Join(strings.Fields(strings.Replace(line, "Version:", "", 1)), " ")
	return m, nil
}

func openMPI(lib *Lib) *MPI {
	at := func(name string) uintptr { return lib.Symbol("ompi_mpi_" + name) }
	return &MPI{
		Lib: lib, Family: launch.OpenMPI,
		World: at("comm_world"), Self: at("comm_self"), ErrorsReturn: at("errors_return"), InPlace: openMPI_IN_PLACE,
		Byte: at("byte"), Sum: at("op_sum"), Min: at("op_min"), Max: at("op_max"),
		AnySource: openMPI_ANY_SOURCE, AnyTag: openMPI_ANY_TAG,
		Types: map[reflect.Kind]uintptr{
			reflect.Int8: at("int8_t"), reflect.Int16: at("int16_t"), reflect.Int32: at("int32_t"), reflect.Int64: at("int64_t"),
			reflect.Uint8: at("uint8_t"), reflect.Uint16: at("uint16_t"), reflect.Uint32: at("uint32_t"), reflect.Uint64: at("uint64_t"),
			reflect.Float32: at("float"), reflect.Float64: at("double"),
		},
	}
}

func mpich(lib *Lib) *MPI {
	inPlace := int64(mpichMPI_IN_PLACE)
	return &MPI{
		Lib: lib, Family: launch.MPICH,
		World: mpichMPI_COMM_WORLD, Self: mpichMPI_COMM_SELF, ErrorsReturn: mpichMPI_ERRORS_RETURN, InPlace: uintptr(inPlace),
		Byte: mpichMPI_BYTE, Sum: mpichMPI_SUM, Min: mpichMPI_MIN, Max: mpichMPI_MAX,
		AnySource: mpichMPI_ANY_SOURCE, AnyTag: mpichMPI_ANY_TAG,
		Types: map[reflect.Kind]uintptr{
			reflect.Int8: mpichMPI_INT8_T, reflect.Int16: mpichMPI_INT16_T, reflect.Int32: mpichMPI_INT32_T, reflect.Int64: mpichMPI_INT64_T,
			reflect.Uint8: mpichMPI_UINT8_T, reflect.Uint16: mpichMPI_UINT16_T, reflect.Uint32: mpichMPI_UINT32_T, reflect.Uint64: mpichMPI_UINT64_T,
			reflect.Float32: mpichMPI_FLOAT, reflect.Float64: mpichMPI_DOUBLE,
		},
	}
}

// Check turns the result of a call into an error with MPI's text.
func (m *MPI) Check(call string, code int32) error {
	if code == 0 {
		return nil
	}
	var text [1024]byte
	var n int32
	m.Error_string(code, &text[0], &n)
	return fmt.Errorf("%s: %s", call, strings.Join(strings.Fields(dl.Text(text[:])), " "))
}
