package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/mpi"
)

const jsonFileFlag = "json-file"

// fileFlag refuses what a script passes when its variable is unset.
type fileFlag struct{ path string }

func (f *fileFlag) String() string { return f.path }

func (f *fileFlag) Set(path string) error {
	if path == "" || strings.HasPrefix(path, "-") {
		return errors.New("it needs a file")
	}
	f.path = path
	return nil
}

// Main is bind.Main on the back end of --device, once the file of --json-file is known to be usable.
func (f *Flags) Main(run func(*bind.Job) error) {
	bind.Main(func(job *bind.Job) error {
		var err error
		if job.World.Rank() == 0 {
			err = f.checkJSONFile()
		}
		if err := mpi.Agree(job.World, err); err != nil {
			return err
		}
		return run(job)
	}, bind.WithBackend(f.Backend))
}

// checkJSONFile finds now what would keep the result from being written, or lose another file to it.
func (f *Flags) checkJSONFile() error {
	if f.jsonFile.path == "" {
		return nil
	}
	for _, name := range []string{"out", "png"} {
		other := f.Lookup(name)
		if other != nil && other.Value.String() != "" && SameFile(f.jsonFile.path, other.Value.String()) {
			return Badf("--%s and --%s name the same file", jsonFileFlag, name)
		}
	}
	for _, path := range f.otherValues() {
		if _, err := os.Stat(path); err == nil && SameFile(f.jsonFile.path, path) {
			return Badf("--%s would overwrite %s, which the command reads", jsonFileFlag, path)
		}
	}
	folder := filepath.Dir(f.jsonFile.path)
	if slices.ContainsFunc(f.otherValues(), func(path string) bool { return SameFile(folder, filepath.Clean(path)) }) {
		return nil // the command may yet make it, as it does that of --checkpoint
	}
	return CheckOutputs(f.jsonFile.path, "")
}

// otherValues returns the words that may name other files, among them the FILE of FILE:DATASET.
func (f *Flags) otherValues() (values []string) {
	for i := 0; i < len(f.args); i++ {
		value := f.args[i]
		if name, isFlag := strings.CutPrefix(value, "-"); isFlag {
			var attached bool
			name, value, attached = strings.Cut(strings.TrimPrefix(name, "-"), "=")
			if name == jsonFileFlag && !attached {
				i++
			}
			if name == jsonFileFlag || !attached {
				continue
			}
		}
		file, _, _ := strings.Cut(value, ":")
		values = append(values, value, file)
	}
	return values
}

// WantsJSON reports whether a script is waiting for the result, on standard output or in a file.
func (f *Flags) WantsJSON() bool { return f.JSON || f.jsonFile.path != "" }

// Print shows a command's result on rank 0, as one JSON object or as text, and writes the file of --json-file.
func (f *Flags) Print(rank int, result fmt.Stringer) error {
	if rank != 0 {
		return nil
	}
	encode := func(w io.Writer) error { return json.NewEncoder(w).Encode(result) }
	var unwritten error
	if f.jsonFile.path != "" {
		unwritten = WriteFile(f.jsonFile.path, encode)
	}
	if f.JSON {
		return errors.Join(unwritten, encode(os.Stdout))
	}
	_, err := fmt.Print(result)
	return errors.Join(unwritten, err)
}
