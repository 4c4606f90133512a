package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/halogo/halogo/internal/testing/mpirun"
	"github.com/halogo/halogo/internal/testing/must"
)

func TestEveryCommandWritesItsJSONFile(t *testing.T) {
	needHDF5(t)
	for line, s := range map[string]setup{
		"doctor":                         onCPU.on(mpirun.All(t)[0], 2),
		"poisson --cells 4":              onCPU,
		"bench heat --size 8":            onCPU,
		"parity copy_box --type float32": {device: "sim"},
		echoing + " --steps 3":           onCPU,
	} {
		o := s.succeed(t, line+" --json --json-file result.json")
		file := string(must.Get(os.ReadFile(filepath.Join(o.dir, "result.json"))))
		if file != o.stdout || !json.Valid([]byte(file)) {
			t.Errorf("%s printed %q, and wrote %q", line, o.stdout, file)
		}
	}
	o := onCPU.succeed(t, echoing+" --steps 3 --checkpoint new/ --json-file=new/result.json")
	if !json.Valid(must.Get(os.ReadFile(filepath.Join(o.dir, "new", "result.json")))) || json.Valid([]byte(o.stdout)) {
		t.Errorf("without --json: %+v", o)
	}
}

func TestJSONFileIsCheckedBeforeTheWork(t *testing.T) {
	needHDF5(t)
	input := filepath.Join(t.TempDir(), "input")
	must.OK(t, os.WriteFile(input, []byte("10,10\n"), 0o666))
	for flags, want := range map[string]string{
		"--json-file no/folder":                          "cannot write no/folder",
		"--json-file ./shot.h5":                          "--json-file and --out",
		"--json-file --json":                             "needs a file",
		"--json-file=":                                   "needs a file",
		"--receivers " + input + " --json-file " + input: "would overwrite",
		"--model=" + input + ":vp --json-file " + input:  "would overwrite",
	} {
		o := onCPU.run(t, "wave --steps 3 "+flags)
		if o.code != 2 || !strings.Contains(o.stderr, want) || len(must.Get(os.ReadDir(o.dir))) > 0 {
			t.Errorf("%s: %+v", flags, o)
		}
	}
}
