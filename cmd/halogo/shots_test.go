package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/halogo/halogo/internal/testing/mpirun"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testenv"
)

// manyShots has no damping, so that whatever one shot left behind would last through the next.
const manyShots = "wave --shape 24,18 --order 4 --damping 0 --freq 30 --record-every 3"

var sources = []string{"113,84", "0,20", "225.5,163", "60,7", "115,90"}

func shotList(t *testing.T) string {
	return " --shots " + textFile(t, "sx,sz\n"+strings.Join(sources, "\n"))
}

func names(dir string) (found []string) {
	for _, entry := range must.Get(os.ReadDir(dir)) {
		found = append(found, entry.Name())
	}
	return found
}

func sameFiles(t *testing.T, got, want string) {
	t.Helper()
	if !slices.Equal(names(got), names(want)) || len(names(want)) < len(sources) {
		t.Fatalf("the files are %v, want %v", names(got), names(want))
	}
	for _, name := range names(want) {
		if !bytes.Equal(must.Get(os.ReadFile(filepath.Join(got, name))),
			must.Get(os.ReadFile(filepath.Join(want, name)))) {
			t.Errorf("%s differs", name)
		}
	}
}

func TestShotsHaveTheSameBytesInAnyGroups(t *testing.T) {
	needHDF5(t)
	launchers := mpirun.All(t)
	for _, s := range []setup{onCPU, onGPU(t)} {
		line := manyShots + " --steps 50"
		want := s.succeed(t, line+shotList(t))
		last := s.succeed(t, line+" --source "+sources[4])
		for _, name := range []string{"receivers", "u"} {
			got := readArray(t, filepath.Join(want.dir, "shot-0005.h5"), name)
			within(t, name, got.values, readArray(t, last.shot(), name).values, 0)
		}
		sameFiles(t, s.on(launchers[0], 3).succeed(t, line+shotList(t)+" --groups 2").dir, want.dir)
	}

	line := manyShots + " --steps 50 --json --out a.sgy" + shotList(t)
	want, got := onCPU.succeed(t, line), onCPU.on(launchers[len(launchers)-1], 3).succeed(t, line)
	sameFiles(t, got.dir, want.dir)
	var report struct {
		Shots, Groups int
		Files         []string
	}
	got.decode(t, &report)
	_, _, headers := readSEGY(t, filepath.Join(got.dir, "a-0003.sgy"))
	h := headers[0]
	if report.Shots != 5 || report.Groups != 3 || !slices.Equal(report.Files, names(got.dir)) || h.Shot != 3 ||
		h.Source != [3]float64{225.5, 0, 163} {
		t.Errorf("the report is %+v, and the header %+v", report, h)
	}
}

func TestResumeKeepsTheShotsThatAreWritten(t *testing.T) {
	needHDF5(t)
	for _, kind := range []string{".h5", ".sgy"} {
		line := manyShots + " --steps 50" + shotList(t) + " --out "
		want := onCPU.succeed(t, line+"a"+kind).dir
		dir := copyOf(t, want)
		line += filepath.Join(dir, "a"+kind) + " --resume"
		second := filepath.Join(dir, "a-0002"+kind)
		must.OK(t, os.Rename(second, second+".partial-ABCD2345"))
		o := onCPU.on(mpirun.All(t)[0], 2).succeed(t, line)
		if strings.Count(o.stderr, "wrote") != 1 || !strings.Contains(o.stdout, "the 1 that were left") {
			t.Errorf("it printed %s%s", o.stderr, o.stdout)
		}
		sameFiles(t, dir, want)
		refused(t, onCPU, line+" --steps 51", 2, `it has "--steps: 50", and this run "--steps: 51"`)
		refused(t, onCPU, line+" --shots "+textFile(t, "113,84\n0,21"), 2, second, "--source: 0,21")
		must.OK(t, os.Truncate(second, 3600+240+17*4))
		refused(t, onCPU, line, 2, "cannot keep "+second)
	}
}

func TestSignalToOneGroupStopsAll(t *testing.T) {
	needHDF5(t)
	saves, launchers := t.TempDir(), mpirun.All(t)
	folder := func(shot int) string { return filepath.Join(saves, fmt.Sprintf("shot-%04d", shot)) }
	line := manyShots + shotList(t) + " --every 50 --checkpoint " + saves
	r := onCPU.on(launchers[0], 3).start(t, t.TempDir(), line+endless+" --groups 2")
	r.until(func() bool { return newest(folder(1)) > 0 && newest(folder(2)) > 0 })
	r.signal(1, syscall.SIGTERM)
	r.wait().ends(t, 75, "stopped by SIGTERM with 0 of 5 shots written")

	rest := endless + fmt.Sprint(" --steps ", max(newest(folder(1)), newest(folder(2)))+100)
	refused(t, onCPU, line+rest, 2, "give --resume")
	for _, l := range testenv.Sample(launchers, len(launchers)) { // the third group has no fault
		o := onCPU.on(l, 3).run(t, line+rest+" --resume --order 2 --dt 0.001")
		if o.says(t, "--dt was"); o.code != 2 {
			t.Errorf("%+v", o)
		}
	}
	must.OK(t, os.RemoveAll(folder(3)))
	o := onCPU.succeed(t, line+rest+" --resume")
	o.says(t, "resuming from "+folder(1), "resuming from "+folder(2))
	sameFiles(t, o.dir, onCPU.succeed(t, manyShots+shotList(t)+rest).dir)
	if left := names(saves); left != nil {
		t.Errorf("%v stayed among the checkpoints", left)
	}
}

func TestWrongShotsAreRefused(t *testing.T) {
	needHDF5(t)
	for flags, phrase := range map[string]string{
		shotList(t) + " --source 1,1":                       "takes the place of --source",
		shotList(t) + " --groups 2":                         "has 1 rank",
		shotList(t) + " --out no/a.sgy":                     "cannot write no/a-0001.sgy",
		shotList(t) + " --groups 0":                         "positive",
		"--groups 1":                                        "needs --shots",
		"--shots " + textFile(t, "1,1\n500,1"):              "line 2: 500,1 is outside",
		"--free-surface --shots " + textFile(t, "1,1\n5,0"): "shot 2 of",
	} {
		refused(t, onCPU, manyShots+" "+flags, 2, phrase)
	}
	refused(t, onCPU.on(mpirun.All(t)[0], 2), manyShots+shotList(t)+" --dt 1", 2, "unstable")
}
