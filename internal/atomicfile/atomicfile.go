// Package atomicfile makes a file appear whole or not at all.
package atomicfile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// Draft is a temporary file beside its destination.
type Draft struct {
	Path  string // where to write; empty once committed or discarded
	final string
	old   fs.FileInfo // the file to be replaced, if any
}

// New creates an empty draft of the file at path. A file that it replaces passes on its permissions.
func New(path string) (*Draft, error) {
	final := follow(path)
	old, err := os.Lstat(final)
	if path == "" || err == nil && !old.Mode().IsRegular() {
		return nil, fmt.Errorf("cannot write %q: it is not the name of an ordinary file", path)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	const longestStem = 200 // leaves room for the suffix in a name of 255 bytes
	dir, name := filepath.Split(final)
	stem := strings.ToValidUTF8(name[:min(len(name), longestStem)], "")
	d := &Draft{Path: dir + stem + ".partial-" + rand.Text()[:8], final: final, old: old}
	mode := fs.FileMode(0o666)
	if old != nil {
		mode = old.Mode().Perm() | 0o600
	}
	f, err := os.OpenFile(d.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return nil, fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	return d, f.Close()
}

// follow returns where the links at path lead, even if nothing is there yet: a rename would replace the link itself.
func follow(path string) string {
	const mostLinks = 40
	for range mostLinks {
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		if dir, _ := filepath.Split(path); !filepath.IsAbs(target) {
			target = dir + target // Join would cancel ".." against a folder that is a link
		}
		path = target
	}
	return path
}

// Commit puts the draft on disk and gives it its name.
func (d *Draft) Commit() error {
	f, err := os.OpenFile(d.Path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	if d.old != nil {
		_ = f.Chmod(d.old.Mode().Perm()) // some file systems have no permissions
	}
	if err = errors.Join(f.Sync(), f.Close()); err == nil {
		err = os.Rename(d.Path, d.final)
	}
	if err != nil {
		return err
	}
	d.Path = ""
	return syncFolder(filepath.Dir(d.final))
}

// syncFolder puts a new name on the disk, where the folder and its file system allow that.
func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err == nil {
		err = errors.Join(folder.Sync(), folder.Close())
	}
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}

// Discard removes the draft, unless it was committed.
func (d *Draft) Discard() {
	if d.Path != "" {
		_ = os.Remove(d.Path) // at worst a file named as partial stays
		d.Path = ""
	}
}
