package main

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/halogo/halogo/internal/testing/mpirun"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testenv"
)

// endless is more steps than any test waits for, with a record that fits any disk.
const endless = " --steps 100000000 --record-every 100 --freq 1.5"

// running is a command in the background.
type running struct {
	t      *testing.T
	cmd    *exec.Cmd
	pids   string // a folder with a file for each rank
	stderr bytes.Buffer
	ended  chan struct{}
}

// start runs the command line in the folder, each rank through the wrapper's words, if any.
func (s setup) start(t *testing.T, dir, line string, wrapper ...string) *running {
	t.Helper()
	r := &running{t: t, pids: t.TempDir(), ended: make(chan struct{})}
	const notePID = `echo $$ >"$0/${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-${PMIX_RANK:-0}}}"; exec "$@"`
	program := cmp.Or(os.Getenv("HALOGO_TEST_HALOGO"), must.Get(os.Executable()))
	words := slices.Concat([]string{"sh", "-c", notePID, r.pids}, wrapper, []string{program}, strings.Fields(line), []string{"--device", s.device})
	r.cmd = exec.CommandContext(t.Context(), words[0], words[1:]...)
	if s.ranks > 0 {
		r.cmd = s.launcher.Command(t, 3*time.Minute, s.ranks, words...)
	}
	r.cmd.Dir, r.cmd.Stderr, r.cmd.Env = dir, &r.stderr, append(r.cmd.Environ(), asCommand+"=1")
	must.OK(t, r.cmd.Start())
	go func() {
		_ = r.cmd.Wait() // the exit code tells
		close(r.ended)
	}()
	return r
}

func (r *running) until(ready func() bool) {
	r.t.Helper()
	for !ready() {
		select {
		case <-r.ended:
			if !ready() {
				r.t.Fatalf("it ended early: %+v", r.wait())
			}
		case <-time.After(500 * time.Microsecond):
		}
	}
}

// signal needs the rank to have begun its work, if there is a launcher.
func (r *running) signal(rank int, s syscall.Signal) {
	r.t.Helper()
	pid := must.Get(os.ReadFile(filepath.Join(r.pids, strconv.Itoa(rank))))
	must.OK(r.t, syscall.Kill(must.Get(strconv.Atoi(string(bytes.TrimSpace(pid)))), s))
}

func (r *running) wait() outcome {
	<-r.ended
	return outcome{dir: r.cmd.Dir, stderr: r.stderr.String(), code: r.cmd.ProcessState.ExitCode()}
}

func newest(dir string) int { return slices.Max(append(savedSteps(dir), 0)) }

func drafts(dir string) []string { return must.Get(filepath.Glob(filepath.Join(dir, "*.partial-*"))) }

// ends demands the exit code, the phrase once, and no partial file.
func (o outcome) ends(t *testing.T, code int, phrase string) {
	t.Helper()
	if o.code != code || strings.Count(o.stderr, phrase) != 1 || drafts(o.dir) != nil {
		t.Errorf("want exit %d and %q: %+v, with %v", code, phrase, o, drafts(o.dir))
	}
}

func TestHundredKillsLoseNothing(t *testing.T) {
	needHDF5(t)
	dir, random, launcher := t.TempDir(), rand.New(rand.NewPCG(6, 100)), mpirun.All(t)[0]
	line := echoing + " --record-every 3 --every 1 --keep 1 --resume --checkpoint ." // so there is none to fall back on
	inSave := 0
	for kill := range testenv.Extent(100, 12) {
		s, before := onCPU, newest(dir)
		if kill%20 == 10 {
			s = s.on(launcher, 2+kill%3)
		}
		r := s.start(t, dir, line+" --steps 1000000")
		if s.ranks == 0 && kill%4 == 3 { // while it starts or resumes
			time.Sleep(time.Duration(random.IntN(40000)) * time.Microsecond)
			must.OK(t, r.cmd.Process.Kill())
		} else {
			r.until(func() bool { return newest(dir) > before })
			time.Sleep(time.Duration(random.IntN(10000)) * time.Microsecond)
			r.signal(random.IntN(max(1, s.ranks)), syscall.SIGKILL)
		}
		o := r.wait()
		if newest(dir) < before || strings.Contains(o.stderr, "passed over") || before > 0 && strings.Contains(o.stderr, "afresh") {
			t.Fatalf("kill %d: step %d was saved, and now %v are: %+v", kill, before, savedSteps(dir), o)
		}
		inSave += min(1, len(drafts(dir)))
	}
	t.Logf("%d kills left half a file, and the run reached step %d", inSave, newest(dir))
	must.OK(t, os.WriteFile(filepath.Join(dir, "shot.h5.partial-ABCD2345"), nil, 0o644)) // as a kill during the output leaves
	steps := fmt.Sprint(" --steps ", newest(dir)+5)
	o := onCPU.start(t, dir, line+steps).wait()
	o.ends(t, 0, "resuming from")
	sameBits(t, o, onCPU.succeed(t, echoing+" --record-every 3"+steps))
}

func TestSecondJobInAFolderIsRefused(t *testing.T) {
	needHDF5(t)
	dir := t.TempDir()
	line := echoing + endless + " --every 1 --resume --checkpoint ."
	first, second := onCPU.start(t, dir, line), onCPU.start(t, dir, line)
	select {
	case <-second.ended:
	case <-first.ended:
		first, second = second, first
	case <-time.After(time.Minute):
		t.Fatal("two jobs that started together both run")
	}
	first.until(func() bool { return newest(dir) > 0 })
	for _, o := range []outcome{second.wait(), onCPU.start(t, dir, line).wait()} {
		if o.code != 2 || !strings.Contains(o.stderr, "another job") {
			t.Errorf("%+v", o)
		}
	}
	first.signal(0, syscall.SIGTERM)
	first.wait().ends(t, 75, "stopped by SIGTERM")
}

func TestSignalToOneRankSavesAll(t *testing.T) {
	needHDF5(t)
	dir, launchers := t.TempDir(), mpirun.All(t)
	line := echoing + endless + " --every 50 --resume --checkpoint ."
	for i, c := range []struct {
		name   string
		signal syscall.Signal
	}{{"SIGTERM", syscall.SIGTERM}, {"SIGINT", syscall.SIGINT}, {"SIGUSR1", syscall.SIGUSR1}} {
		before := newest(dir)
		r := onCPU.on(launchers[i%len(launchers)], 2).start(t, dir, line)
		r.until(func() bool { return newest(dir) > before })
		r.signal(1, c.signal)
		o := r.wait()
		o.ends(t, 75, fmt.Sprintf("stopped by %s at step %d of", c.name, newest(dir)))
	}
	steps := fmt.Sprint(" --steps ", newest(dir)+100)
	sameBits(t, onCPU.start(t, dir, line+steps).wait(), onCPU.succeed(t, echoing+endless+steps))
}

func TestSignalDuringSetUp(t *testing.T) {
	needHDF5(t)
	pipe := filepath.Join(t.TempDir(), "receivers")
	must.OK(t, syscall.Mkfifo(pipe, 0o600))
	for flags, code := range map[string]int{"": 128 + 15, "--checkpoint .": 75} {
		r := onCPU.start(t, t.TempDir(), echoing+endless+" --receivers "+pipe+" "+flags)
		var w *os.File
		r.until(func() bool { // this succeeds once the command is waiting for its receivers
			w, _ = os.OpenFile(pipe, os.O_WRONLY|syscall.O_NONBLOCK, 0)
			return w != nil
		})
		r.signal(0, syscall.SIGTERM)
		must.OK(t, must.Err(w.WriteString("10,10\n")), w.Close())
		o := r.wait()
		if o.ends(t, code, "stopped by SIGTERM"); flags == "" && len(must.Get(os.ReadDir(o.dir))) > 0 {
			t.Errorf("it left %v", must.Get(os.ReadDir(o.dir)))
		}
	}
}

func TestSignalDuringTheOutputLetsItFinish(t *testing.T) {
	needHDF5(t)
	dir := t.TempDir()
	r := onCPU.start(t, dir, echoing+" --steps 30 --png shot.png --checkpoint .")
	r.until(func() bool { return must.Err(os.Stat(filepath.Join(dir, "shot.h5"))) == nil })
	_ = r.cmd.Process.Signal(syscall.SIGTERM) // as a rule while it draws, but it may have ended
	if o := r.wait(); o.code != 0 || drafts(dir) != nil || must.Err(os.Stat(filepath.Join(dir, "shot.png"))) != nil {
		t.Errorf("%+v left %v", o, must.Get(os.ReadDir(dir)))
	}
}

func TestFullDiskKeepsTheLastCheckpoint(t *testing.T) {
	needHDF5(t)
	dir := t.TempDir()
	must.OK(t, os.Mkdir(filepath.Join(dir, "disk"), 0o755))
	// The checkpoints grow with the record, until one does not fit.
	const mount = "mount -t tmpfs -o size=256k none disk"
	wrapper := []string{"unshare", "-rm", "sh", "-c", mount + ` && "$@"; code=$?; cp -r disk kept; exit $code`, "sh"}
	probe := exec.CommandContext(t.Context(), "unshare", "-rm", "sh", "-c", mount)
	cause := "no space left"
	if probe.Dir = dir; probe.Run() != nil {
		wrapper, cause = []string{"sh", "-c", `(ulimit -f 100; exec "$@"); code=$?; cp -r disk kept; exit $code`, "sh"}, "file too large"
	}
	line := echoing + " --steps 1500 --every 100 --keep 1 --resume --checkpoint "
	o := onCPU.start(t, dir, line+"disk", wrapper...).wait()
	kept := filepath.Join(dir, "kept")
	if o.code != 1 || !strings.Contains(strings.ToLower(o.stderr), cause) || len(savedSteps(kept)) != 1 || drafts(kept) != nil {
		t.Fatalf("%+v left %v", o, must.Get(os.ReadDir(kept)))
	}
	o = onCPU.succeed(t, line+kept)
	o.says(t, "resuming from")
	sameBits(t, o, onCPU.succeed(t, echoing+" --steps 1500"))
}
