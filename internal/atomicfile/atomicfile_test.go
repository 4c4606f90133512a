package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func draft(t *testing.T, path, text string) *Draft {
	t.Helper()
	d, err := New(path)
	check(t, err)
	check(t, os.WriteFile(d.Path, []byte(text), 0o666))
	return d
}

func wantText(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s holds %q, %v; want %q", path, got, err, want)
	}
}

func wantFiles(t *testing.T, want ...string) {
	t.Helper()
	if got, _ := filepath.Glob("*"); !slices.Equal(got, want) {
		t.Errorf("the folder holds %q, want %q", got, want)
	}
}

func TestOldFileLastsUntilCommit(t *testing.T) {
	t.Chdir(t.TempDir())
	check(t, os.WriteFile("out", []byte("old"), 0o666))
	kept, dropped := draft(t, "out", "new"), draft(t, "out", "other")
	dropped.Discard()
	if dropped.Commit() == nil {
		t.Error("a discarded draft was committed")
	}
	wantText(t, "out", "old")
	check(t, kept.Commit())
	kept.Discard()
	wantText(t, "out", "new")
	wantFiles(t, "out")
}

func TestFailedCommitCanBeDiscarded(t *testing.T) {
	t.Chdir(t.TempDir())
	d := draft(t, "out", "new")
	check(t, os.Mkdir("out", 0o777))
	if d.Commit() == nil {
		t.Error("a file replaced a folder")
	}
	d.Discard()
	wantFiles(t, "out")
}

func TestLinksAreWrittenThrough(t *testing.T) {
	t.Chdir(t.TempDir())
	check(t, errors.Join(os.MkdirAll("scratch/run", 0o777), os.Symlink("scratch/run", "run"),
		os.Symlink("../data", "run/out"), os.Symlink("run/out", "out")))
	for _, text := range []string{"while the link dangles", "once it does not"} {
		check(t, draft(t, "out", text).Commit())
		wantText(t, "scratch/data", text)
		wantText(t, "out", text)
	}
}

func TestReplacedFileKeepsItsPermissions(t *testing.T) {
	t.Chdir(t.TempDir())
	check(t, os.WriteFile("out", nil, 0o666))
	for _, mode := range []fs.FileMode{0o600, 0o664, 0o400} {
		check(t, os.Chmod("out", mode))
		check(t, draft(t, "out", "new").Commit())
		info, err := os.Stat("out")
		check(t, err)
		if info.Mode() != mode {
			t.Errorf("%v became %v", mode, info.Mode())
		}
	}
}

func TestLongestNameHasRoomForADraft(t *testing.T) {
	t.Chdir(t.TempDir())
	name := strings.Repeat("n", 255)
	check(t, draft(t, name, "new").Commit())
	wantFiles(t, name)
}

func TestBadDestinationFailsBeforeAnyWork(t *testing.T) {
	t.Chdir(t.TempDir())
	check(t, errors.Join(os.Mkdir("folder", 0o777), os.Symlink("loop", "loop"), syscall.Mkfifo("pipe", 0o666)))
	for _, path := range []string{"", "folder", "loop", "pipe", "pipe/out", "absent/out", strings.Repeat("n", 256)} {
		if _, err := New(path); err == nil || !strings.Contains(err.Error(), path) || strings.Contains(err.Error(), "partial") {
			t.Errorf("%q: got %v, want an error that names it and not its draft", path, err)
		}
	}
	if _, err := New("absent/out"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v, want fs.ErrNotExist", err)
	}
	wantFiles(t, "folder", "loop", "pipe")
}
