package hdf5

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/halogo/halogo/internal/native/dl"
	"github.com/halogo/halogo/internal/native/hdf5/h5"
)

// storage finds the files that a dataset's values lie in. Where those of a virtual dataset or of external storage
// are missing, HDF5 reads fill values or zeros and reports nothing, so they are sought here by HDF5's own rules.
type storage struct {
	*operation
	files  map[string]bool
	needed map[string]int64    // the files that HDF5 opens only when it reads, and the bytes that each must have
	shapes map[[3]string][]int // of the sources that are known to be whole, by who names them and how
	depth  int
}

func newStorage(op *operation) *storage {
	return &storage{operation: op, files: map[string]bool{}, needed: map[string]int64{}, shapes: map[[3]string][]int{}}
}

// Files returns the absolute paths of all files that an opened dataset needs, sorted:
// those with the links that lead to it, its own, and those with its values.
func (d *Dataset) Files() []string { return slices.Clone(d.files) }

// checkNeeded finds a file that has been removed or cut since the dataset was opened.
func (d *Dataset) checkNeeded() error {
	for path, size := range d.needed {
		if err := checkSize(path, size); err != nil {
			return err
		}
	}
	return nil
}

// checkDescriptors follows a read. HDF5 keeps sources open, and takes one that it could not open for missing.
func (d *Dataset) checkDescriptors() error {
	if len(d.needed) == 0 {
		return nil
	}
	spare, err := os.Open(os.DevNull)
	if errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) {
		return fmt.Errorf("its values lie in %d files: %w; raise ulimit -n", len(d.needed), errors.Unwrap(err))
	}
	_ = spare.Close() // it was only opened
	return nil
}

func checkSize(path string, least int64) error {
	info, err := os.Stat(path)
	if err != nil {
		return fmt.Errorf("its values lie in %s: %w", path, errors.Unwrap(err))
	}
	if info.Size() < least {
		return fmt.Errorf("its values lie in %s, which is truncated: it has %d of %d bytes", path, info.Size(), least)
	}
	return nil
}

// note records a file, and returns its absolute path. That is not cleaned, as ".." may follow a symbolic link.
func (s *storage) note(path string) string {
	if dir, err := os.Getwd(); err == nil && !filepath.IsAbs(path) {
		path = dir + "/" + path
	}
	s.files[path] = true
	return path
}

func (s *storage) need(path string, size int64) {
	path = s.note(path)
	s.needed[path] = max(s.needed[path], size)
}

// open returns an object that the caller must release. The name counts from the root of the file that holds place.
func (s *storage) open(place int64, name string) (int64, error) {
	object, hops := s.OpenTraced(place, "/"+name, s.own(s.Pcreate(s.LinkAccess)))
	s.check64(object)
	for i := 0; i < len(hops); i += 2 {
		s.note(hops[i])
	}
	switch {
	case object >= 0:
		return object, nil
	case len(hops) > 0:
		return 0, fmt.Errorf("an external link to %s cannot be followed: %w", hops[len(hops)-1], s.err)
	}
	return 0, s.whyNotOpened(place, name)
}

// survey checks that all values of a dataset are there, and fills in all that Dataset says of it.
func (s *storage) survey(d *Dataset) (err error) {
	d.shape, d.element, err = s.inspect(d.id)
	if err == nil {
		d.home = s.home(d.id)
		err = s.checkValues(d.id, d.shape)
	}
	d.files, d.needed = slices.Sorted(maps.Keys(s.files)), s.needed
	return cmp.Or(err, s.err)
}

func (op *operation) home(object int64) string {
	return op.text(func(text *byte, size uint64) int64 { return op.Fget_name(object, text, size) })
}

func (s *storage) checkValues(dataset int64, shape []int) error {
	home, creation := s.note(s.home(dataset)), s.own(s.Dget_create_plist(dataset))
	if s.Pget_layout(creation) != h5.H5D_VIRTUAL {
		points, _ := product(shape)
		return s.checkExternal(creation, home, uint64(points)*s.Tget_size(s.own(s.Dget_type(dataset))))
	}
	const deepest = 64
	if s.depth == deepest {
		return errLoop
	}
	s.depth++
	defer func() { s.depth-- }()
	var mappings uint64
	s.check(s.Pget_virtual_count(creation, &mappings))
	for i := range mappings {
		if err := s.checkMapping(dataset, shape, creation, i); err != nil {
			return err
		}
	}
	return s.err
}

var errLoop = errors.New("it is virtual, and its sources lead back to itself")

// checkExternal checks the raw files, if there are any, that hold the dataset's bytes one after another.
func (s *storage) checkExternal(creation int64, home string, bytes uint64) error {
	const variable = "HDF5_EXTFILE_PREFIX"
	for i := int32(0); i < s.check(s.Pget_external_count(creation)) && bytes > 0; i++ {
		var name [4096]byte
		var offset int64
		var size uint64
		s.check(s.Pget_external(creation, uint32(i), uint64(len(name)-1), &name[0], &offset, &size))
		path := dl.Text(name[:])
		if folder := prefix(variable, home); folder != "" && !filepath.IsAbs(path) {
			path = folder + "/" + path
		}
		size = min(size, bytes)
		bytes -= size
		err := checkSize(path, offset+int64(size))
		if errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%w; a relative name counts from the working folder, or from $%s", err, variable)
		}
		if err != nil {
			return err
		}
		s.need(path, offset+int64(size))
	}
	return s.err
}

// prefix returns the folder that a variable of HDF5 names, for a dataset in the file home.
func prefix(variable, home string) string {
	if rest, ok := strings.CutPrefix(os.Getenv(variable), "${ORIGIN}"); ok {
		dir, _ := filepath.Split(home)
		return dir + rest
	}
	return os.Getenv(variable)
}

// checkMapping checks that the source of a part of a virtual dataset fills it. Names with %b stand for a numbered
// series of sources, and %% stands for a percent sign.
func (s *storage) checkMapping(dataset int64, shape []int, creation int64, i uint64) error {
	files := s.text(func(text *byte, size uint64) int64 { return s.Pget_virtual_filename(creation, i, text, size) })
	names := s.text(func(text *byte, size uint64) int64 { return s.Pget_virtual_dsetname(creation, i, text, size) })
	series := strings.Contains(strings.ReplaceAll(files+"/"+names, "%%", ""), "%b")
	selection := s.own(s.Pget_virtual_srcspace(creation, i))
	whole := s.Sget_select_type(selection) == h5.H5S_SEL_ALL
	lacking := s.selected(s.own(s.Pget_virtual_vspace(creation, i)), shape)
	for number := 0; s.err == nil && (lacking > 0 || number == 0 && !series); number++ {
		spell := strings.NewReplacer("%%", "%", "%b", strconv.Itoa(number))
		file, name := spell.Replace(files), strings.TrimPrefix(spell.Replace(names), "/")
		extents, err := s.source(dataset, file, name)
		if errors.Is(err, errLoop) {
			return err
		}
		if err == nil {
			has := s.selected(selection, extents)
			if has < lacking && (!series || has == 0) || has > lacking && whole && !series {
				err = fmt.Errorf("its shape %v gives %d values, where %d are mapped", extents, has, lacking)
			}
			lacking -= has
		}
		if err != nil {
			return fmt.Errorf("it is virtual, with the source %q in %s: %w", name, file, err)
		}
	}
	return s.err
}

// selected counts the points of a selection, which may have no end, that lie within a shape.
func (op *operation) selected(selection int64, shape []int) int64 {
	all, _ := product(shape)
	switch kind := op.Sget_select_type(selection); {
	case kind == h5.H5S_SEL_ALL:
		return int64(all)
	case kind != h5.H5S_SEL_HYPERSLABS || int(op.Sget_simple_extent_dims(selection, nil, nil)) != len(shape):
		return 0
	}
	clipped := op.own(op.Scopy(selection))
	op.check(op.Sselect_hyperslab(clipped, h5.H5S_SELECT_AND, &new(extents)[0], nil, &toExtents(shape)[0], nil))
	return op.check64(op.Sget_select_npoints(clipped))
}

// source checks a source of a virtual dataset, and returns its shape. The file "." is the dataset's own.
func (s *storage) source(dataset int64, file, name string) (shape []int, err error) {
	key := [3]string{s.note(s.home(dataset)), file, name}
	if shape, known := s.shapes[key]; known {
		return shape, nil
	}
	defer s.release(len(s.owned)) // an open file takes half a megabyte
	place := dataset
	if file != "." {
		place, err = s.openSource(key[0], file)
		if err != nil {
			return nil, err
		}
	}
	object, err := s.open(place, name)
	if err != nil {
		return nil, err
	}
	shape, _, err = s.inspect(s.own(object))
	if err == nil {
		err = s.checkValues(object, shape)
	}
	s.shapes[key] = shape
	return shape, err
}

// openSource opens the file that HDF5 will take for a source of a virtual dataset in the file home.
func (s *storage) openSource(home, name string) (int64, error) {
	const variable = "HDF5_VDS_PREFIX"
	var paths []string
	if filepath.IsAbs(name) {
		paths = append(paths, name)
		name = filepath.Base(name)
	}
	for _, folder := range append(filepath.SplitList(os.Getenv(variable)), prefix(variable, home)) {
		if folder != "" {
			paths = append(paths, folder+"/"+name)
		}
	}
	dir, _ := filepath.Split(home)
	paths = append(paths, dir+name, name)
	if target, err := filepath.EvalSymlinks(home); err == nil {
		paths = append(paths, filepath.Dir(target)+"/"+name)
	}

	var cause error
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		file := s.Fopen(path, h5.H5F_ACC_RDONLY, s.fileAccess())
		if file >= 0 {
			s.need(path, info.Size())
			return s.own(file), nil
		}
		cause = cmp.Or(cause, explain(s.Messages(), s.Version))
	}
	return 0, cmp.Or(cause, fmt.Errorf("%w: put it beside %s, or set %s to its folder", fs.ErrNotExist, home, variable))
}
