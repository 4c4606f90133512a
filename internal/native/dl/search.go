package dl

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Spec says how to find one library. The order of the folders outranks that of the files.
type Spec struct {
	Name   string   // as users know it, such as "HDF5"
	Env    string   // variable that names the file; when set, nothing else is tried
	Files  []string // file names, best first; one with a "*" is sought in folders alone
	First  []string // folders searched before LD_LIBRARY_PATH
	Chosen []string // folders that the user's variables name, searched after it and before the conda prefix
	Dirs   []string // the usual places, searched after the system loader's own
	Cure   string   // what to install
	Global bool     // show its symbols to the plug-ins that it loads

	SystemFirst bool                  // the loader's own places precede Chosen and the conda prefix
	Refuse      func(*Library) string // why a library will not do, or ""; optional
}

// ErrMissing matches the Error of a library that is not installed, as opposed
// to one that is there, or was asked for by name, and is unusable.
var ErrMissing = errors.New("library not found")

// Error reports a library that could not be loaded.
type Error struct {
	Library string   // its name
	Tried   []string // the files looked for
	Folders []string // where, apart from the system loader's own places; none if a variable named the file
	Cause   string   // why one was unusable; empty if none was found
	Cure    string   // what to install or set
}

func (e *Error) Error() string {
	places := "the system's folders"
	if len(e.Folders) > 0 {
		places = strings.Join(e.Folders, ", ") + " and " + places
	}
	switch {
	case e.Cause == "":
		return fmt.Sprintf("%s not found (tried %s in %s): %s", e.Library, strings.Join(e.Tried, ", "), places, e.Cure)
	case len(e.Folders) > 0:
		return fmt.Sprintf("%s cannot be used (%s; no better one is in %s): %s", e.Library, e.Cause, places, e.Cure)
	}
	return fmt.Sprintf("%s cannot be used (%s): %s", e.Library, e.Cause, e.Cure)
}

// Is makes the error match ErrMissing when nothing was found.
func (e *Error) Is(target error) bool { return target == ErrMissing && e.Cause == "" }

func (s Spec) fail(tried []string, cause string) *Error {
	cure := s.Cure
	if s.Env != "" {
		cure += fmt.Sprintf(", or set %s to the library's path", s.Env)
	}
	return &Error{Library: s.Name, Tried: tried, Cause: cause, Cure: cure}
}

// system stands, among folders, for the loader's own search.
const system = ""

func (s Spec) order() (folders []string) {
	chosen := slices.Concat(s.Chosen, Under("CONDA_PREFIX"))
	rest := slices.Concat(chosen, []string{system})
	if s.SystemFirst {
		rest = slices.Concat([]string{system}, chosen)
	}
	for _, folder := range slices.Concat(s.First, Along("LD_LIBRARY_PATH"), rest, s.Dirs) {
		if !slices.Contains(folders, folder) {
			folders = append(folders, folder)
		}
	}
	return folders
}

// Folders lists, in order, those that a search visits, apart from the loader's own.
func (s Spec) Folders() []string {
	return slices.DeleteFunc(s.order(), func(folder string) bool { return folder == system })
}

// Open loads the first candidate that the system accepts and the spec does not refuse.
func Open(s Spec) (*Library, error) {
	if path := os.Getenv(s.Env); path != "" {
		lib, why := s.try(path)
		if lib == nil {
			return nil, s.fail([]string{path}, s.Env+": "+why)
		}
		return lib, nil
	}
	var cause string
	for _, folder := range s.order() {
		for _, path := range s.candidates(folder) {
			lib, why := s.try(path)
			if lib != nil {
				return lib, nil
			}
			if cause == "" && !strings.HasPrefix(why, path+": cannot open shared object file: No") {
				cause = why
			}
		}
	}
	err := s.fail(s.Files, cause)
	err.Folders = s.Folders()
	return nil, err
}

func (s Spec) try(path string) (*Library, string) {
	lib, why := open(s, path)
	if lib == nil || s.Refuse == nil {
		return lib, why
	}
	if why := s.Refuse(lib); why != "" {
		return nil, lib.Path + ": " + why
	}
	return lib, ""
}

// candidates returns what to ask the loader for. A name that the process has loaded already, as it has a
// library that the program links, stays bare: a path could bring in a second copy beside that one.
func (s Spec) candidates(folder string) (paths []string) {
	for _, file := range s.Files {
		switch {
		case strings.Contains(file, "*"):
			paths = append(paths, matches(folder, file)...)
		case folder != system && !slices.Contains(s.First, folder) && exists(folder, file) && isLoaded(file):
			paths = append(paths, file)
		default:
			paths = append(paths, filepath.Join(folder, file))
		}
	}
	return paths
}

func exists(folder, file string) bool {
	_, err := os.Stat(filepath.Join(folder, file))
	return err == nil
}

// matches puts the highest version first.
func matches(folder, pattern string) (paths []string) {
	files, _ := os.ReadDir(folder) // one that cannot be read has none
	for _, file := range files {
		if ok, _ := filepath.Match(pattern, file.Name()); ok {
			paths = append(paths, filepath.Join(folder, file.Name()))
		}
	}
	slices.SortFunc(paths, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(b, a)) })
	return paths
}

// Under returns the folders lib64 and lib of each prefix that the variables name.
func Under(variables ...string) (dirs []string) {
	for _, v := range variables {
		if prefix := os.Getenv(v); prefix != "" {
			dirs = append(dirs, filepath.Join(prefix, "lib64"), filepath.Join(prefix, "lib"))
		}
	}
	return dirs
}

// Along returns the folders of a variable such as LD_LIBRARY_PATH.
func Along(variable string) (dirs []string) {
	for _, dir := range strings.FieldsFunc(os.Getenv(variable), func(r rune) bool { return r == ':' || r == ';' }) {
		if absolute, err := filepath.Abs(dir); err == nil && !strings.Contains(dir, "$") { // the loader expands those
			dirs = append(dirs, absolute)
		}
	}
	return dirs
}

// Toolkit returns the spec of a library of the CUDA toolkit, without its file names.
func Toolkit(name, env, cure string) Spec {
	return Spec{
		Name: name, Env: env, Cure: cure,
		Chosen: Under("CUDA_HOME", "CUDA_PATH", "CUDA_ROOT"),
		Dirs:   []string{"/usr/local/cuda/lib64"},
	}
}
