// Package atomicfile makes a file appear whole or not at all.
package atomicfile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Draft is a temporary file beside its destination.
type Draft struct {
	Path  string // where to write; empty once committed or discarded
	final string
}

// New creates an empty draft of the file at path.
func New(path string) (*Draft, error) {
	final := path
	if target, err := filepath.EvalSymlinks(path); err == nil {
		final = target // a rename would replace the link itself
	}
	if info, err := os.Stat(final); path == "" || err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("cannot write %q: it is not the name of an ordinary file", path)
	}
	d := &Draft{Path: final + ".partial-" + rand.Text()[:8], final: final}
	f, err := os.OpenFile(d.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	var cause *fs.PathError
	if errors.As(err, &cause) {
		return nil, fmt.Errorf("cannot write %s: %w", path, cause.Err)
	}
	return d, errors.Join(err, f.Close())
}

// Commit puts the draft on disk and gives it its name.
func (d *Draft) Commit() error {
	f, err := os.OpenFile(d.Path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	if err = errors.Join(f.Sync(), f.Close()); err == nil {
		err = os.Rename(d.Path, d.final)
	}
	if err == nil {
		d.Path = ""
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
