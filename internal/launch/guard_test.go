package launch

import (
	"bufio"
	"errors"
	"io"
	"os"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/halogo/halogo/internal/testing/testenv"
)

func TestGuardAsksForAnAbortOnlyAfterAnEarlyExit(t *testing.T) {
	hydra, other := Launcher{Family: MPICH, Size: 2}, Launcher{Family: OpenMPI, Size: 2}
	for _, c := range []struct {
		name string
		rank func()
		want string
	}{
		{"EarlyExit", hydra.Guard, abortCommand + "\n"},
		{"AnotherLauncher", other.Guard, ""},
		{"Dismissed", func() {
			hydra.Guard()
			hydra.Guard()
			runtime.GC() // which would close a lifeline that nothing refers to
			time.Sleep(500 * time.Millisecond)
			Dismiss()
		}, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			if testenv.IsChild(t) {
				c.rank()
				return
			}
			t.Parallel()
			if got := toldByChild(t); got != c.want {
				t.Errorf("the launcher was told %q, want %q", got, c.want)
			}
		})
	}
}

// toldByChild plays the launcher to the test's child, and returns the first line that it is sent, if any.
func toldByChild(t *testing.T) string {
	t.Helper()
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "launcher"), os.NewFile(uintptr(pair[1]), "rank")
	defer func() { _ = ours.Close() }()
	cmd := testenv.Child(t, "PMI_FD=3")
	cmd.ExtraFiles = []*os.File{theirs}
	out, err := cmd.CombinedOutput()
	_ = theirs.Close()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	told, err := bufio.NewReader(ours).ReadString('\n')
	if err != nil && !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	return told
}
