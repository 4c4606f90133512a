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

// Main is bind.Main on the back end of --device, once the file of --json-file is known to be usable. It does not return.
func (c *Command) Main(run func(*bind.Job) error) {
	bind.Main(func(job *bind.Job) error {
		var err error
		if job.World.Rank() == 0 {
			err = c.checkJSONFile()
		}
		if err := mpi.Agree(job.World, err); err != nil {
			return err
		}
		return run(job)
	}, bind.WithBackend(c.Backend))
}

// checkJSONFile finds now what would keep the result from being written, or lose another file to it.
func (c *Command) checkJSONFile() error {
	if c.jsonFile == "" {
		return nil
	}
	for _, name := range []string{"out", "png"} {
		if path := c.paths[name]; path != nil && *path != "" && SameFile(c.jsonFile, *path) {
			return Badf("--%s and --%s name the same file", jsonFileFlag, name)
		}
	}
	others := c.otherPaths()
	for _, path := range others {
		if _, err := os.Stat(path); err == nil && SameFile(c.jsonFile, path) {
			return Badf("--%s would overwrite %s, which the command reads", jsonFileFlag, path)
		}
	}
	folder := filepath.Dir(c.jsonFile)
	if slices.ContainsFunc(others, func(path string) bool { return SameFile(folder, filepath.Clean(path)) }) {
		return nil // the command may yet make it, as it does that of --checkpoint
	}
	return CheckOutputs(c.jsonFile, "")
}

// otherPaths returns the files and folders that the other flags name, among them the FILE of FILE:DATASET.
func (c *Command) otherPaths() (paths []string) {
	for name, path := range c.paths {
		if name != jsonFileFlag && *path != "" {
			file, _, _ := strings.Cut(*path, ":")
			paths = append(paths, *path, file)
		}
	}
	return paths
}

// WantsJSON reports whether a script is waiting for the result, on standard output or in a file.
func (c *Command) WantsJSON() bool { return c.json || c.jsonFile != "" }

// Report shows a command's result on rank 0, as one JSON object or as text, and writes the file of --json-file.
func (c *Command) Report(rank int, result fmt.Stringer) error {
	if rank != 0 {
		return nil
	}
	encode := func(w io.Writer) error { return json.NewEncoder(w).Encode(result) }
	var unwritten error
	if c.jsonFile != "" {
		unwritten = WriteFile(c.jsonFile, encode)
	}
	if c.json {
		return errors.Join(unwritten, encode(os.Stdout))
	}
	_, err := fmt.Print(result)
	return errors.Join(unwritten, err)
}
