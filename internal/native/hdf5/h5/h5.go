// Package h5 is the raw HDF5 library: its function table and how it is found.
// Many builds are not thread-safe, so callers make one call at a time.
package h5

//go:generate go run ../../bindgen/gen

import (
	"fmt"
	"os"
	"runtime"

	"github.com/halogo/halogo/internal/native/dl"
)

// Env names the variable that overrides the search for HDF5.
const Env = "HALOGO_HDF5_LIB"

// Library is an initialised HDF5.
type Library struct {
	*Lib
	Version string // such as "1.14.6"

	// Predefined types, whose identifiers are known only at run time.
	NativeFloat, NativeDouble, NativeInt64, NativeUint64 int64
	F32LE, F32BE, F64LE, F64BE, I8LE, I64LE, CString     int64
	ObjectReference                                      int64
	ComplexF64LE                                         int64 // 0 before release 2.0
	// Classes of property lists, likewise.
	FileAccess, FileCreate, GroupCreate, DatasetCreate, LinkAccess int64
}

func spec() dl.Spec {
	s := dl.Spec{
		Name:  "HDF5",
		Env:   Env,
		First: dl.Under("HDF5_ROOT", "HDF5_DIR", "HDF5_HOME"),
		Cure:  "load your HDF5 module (1.10 or later) or run `apt install libhdf5-dev` or `conda install -c conda-forge hdf5`",
	}
	// The sonames of 2.x, 1.14, 1.12 and 1.10, then the link that any other release installs.
	for _, suffix := range []string{".320", ".310", ".200", ".103", ".101", ".100", ""} {
		s.Files = append(s.Files, "libhdf5.so"+suffix, "libhdf5_serial.so"+suffix)
	}
	return s
}

// Load finds and initialises HDF5. Its error is a *dl.Error.
func Load() (*Library, error) {
	lib, err := dl.Open(spec())
	if err != nil {
		return nil, err
	}
	raw, err := bind(lib)
	if err != nil {
		return nil, err
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	// Only this variable turns locks off before 1.10.7, and in any release for the sources of a virtual dataset,
	// which read as fill values if the lock is refused. It must be set before the library starts.
	const locking = "HDF5_USE_FILE_LOCKING"
	if os.Getenv(locking) == "" {
		if err := os.Setenv(locking, "FALSE"); err != nil {
			return nil, lib.Unusable(err.Error())
		}
	}
	// A file whose close failed stays registered, half freed, and HDF5's exit handler crashes on it.
	// This must precede every other call, any of which would install the handler.
	raw.Dont_atexit()

	var major, minor, patch uint32
	raw.Get_libversion(&major, &minor, &patch)
	l := &Library{Lib: raw, Version: fmt.Sprintf("%d.%d.%d", major, minor, patch)}
	if major < 2 && minor < 10 { // identifiers had 32 bits
		return nil, lib.Unusable("release " + l.Version + " is older than 1.10")
	}
	l.Silence()
	if l.Open() < 0 {
		return nil, lib.Unusable("H5open failed")
	}
	if err := l.readIdentifiers(); err != nil {
		return nil, err
	}
	return l, nil
}

func (l *Library) readIdentifiers() error {
	for name, id := range map[string]*int64{
		"H5T_NATIVE_FLOAT_g":          &l.NativeFloat,
		"H5T_NATIVE_DOUBLE_g":         &l.NativeDouble,
		"H5T_NATIVE_INT64_g":          &l.NativeInt64,
		"H5T_NATIVE_UINT64_g":         &l.NativeUint64,
		"H5T_IEEE_F32BE_g":            &l.F32BE,
		"H5T_IEEE_F64BE_g":            &l.F64BE,
		"H5T_IEEE_F32LE_g":            &l.F32LE,
		"H5T_IEEE_F64LE_g":            &l.F64LE,
		"H5T_STD_I8LE_g":              &l.I8LE,
		"H5T_STD_I64LE_g":             &l.I64LE,
		"H5T_C_S1_g":                  &l.CString,
		"H5T_STD_REF_OBJ_g":           &l.ObjectReference,
		"H5P_CLS_LINK_ACCESS_ID_g":    &l.LinkAccess,
		"H5P_CLS_FILE_ACCESS_ID_g":    &l.FileAccess,
		"H5P_CLS_FILE_CREATE_ID_g":    &l.FileCreate,
		"H5P_CLS_GROUP_CREATE_ID_g":   &l.GroupCreate,
		"H5P_CLS_DATASET_CREATE_ID_g": &l.DatasetCreate,
	} {
		address := l.Symbol(name)
		if address == 0 {
			return l.Unusable("it has no " + name)
		}
		*id = *(*int64)(dl.Pointer(address))
	}
	if address := l.Symbol("H5T_COMPLEX_IEEE_F64LE_g"); address != 0 {
		l.ComplexF64LE = *(*int64)(dl.Pointer(address))
	}
	return nil
}
