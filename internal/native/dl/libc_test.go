package dl_test

import (
	"os"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/halogo/halogo/internal/native/dl"
	"github.com/halogo/halogo/internal/testing/testenv"
)

// onLoad returns a library that runs the statements as it is loaded.
func onLoad(t *testing.T, statements string) dl.Spec {
	return spec(build(t, "libonload.so", `
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
static void leave(int s) { _exit(3); }
static void greet(void) { puts("exit handler ran"); }
__attribute__((constructor)) static void start(void) {`+statements+`}`))
}

func dereference(p *int) (value int, recovered any) {
	defer func() { recovered = recover() }()
	return *p, nil
}

func wantRecoverable(t *testing.T) {
	t.Helper()
	if _, recovered := dereference(nil); recovered == nil {
		t.Error("a nil dereference did not panic")
	}
}

func TestLibraryCannotKeepGosSignals(t *testing.T) {
	for name, statements := range map[string]string{
		"Replaced":             "signal(SIGSEGV, leave);",
		"RoundTheGuard":        "int __sigaction(); __sigaction(SIGSEGV, &(struct sigaction){.sa_handler = leave}, 0);",
		"RestoredWithoutFlags": "signal(SIGSEGV, signal(SIGSEGV, leave));",
	} {
		t.Run(name, func(t *testing.T) {
			if !testenv.Isolated(t) {
				return
			}
			if _, err := dl.Open(onLoad(t, statements)); err != nil {
				t.Fatal(err)
			}
			wantRecoverable(t)
		})
	}
}

func TestSignalDuringAForeignCallReachesGo(t *testing.T) {
	for name, install := range map[string]string{
		"Signal":    "signal(SIGTERM, leave);",
		"ISO":       "extern __sighandler_t __sysv_signal(int, __sighandler_t); __sysv_signal(SIGTERM, leave);",
		"Sigaction": "sigaction(SIGTERM, &(struct sigaction){.sa_handler = leave}, 0);",
		"Ignored":   "signal(SIGTERM, SIG_IGN);",
	} {
		t.Run(name, func(t *testing.T) {
			if !testenv.Isolated(t) {
				return
			}
			caught := make(chan os.Signal, 1)
			signal.Notify(caught, syscall.SIGTERM)
			if _, err := dl.Open(onLoad(t, install+"raise(SIGTERM);")); err != nil {
				t.Fatal(err)
			}
			select {
			case <-caught:
			case <-time.After(time.Minute):
				t.Error("the signal was lost")
			}
		})
	}
}

func TestProgramKeepsWhatItSetsDuringAGuard(t *testing.T) {
	if !testenv.Isolated(t) {
		return
	}
	signal.Ignore(syscall.SIGHUP)
	caught := make(chan os.Signal, 1)
	dl.KeepSignals(func() { signal.Notify(caught, syscall.SIGHUP) })
	if err := syscall.Kill(os.Getpid(), syscall.SIGHUP); err != nil {
		t.Fatal(err)
	}
	select {
	case <-caught:
	case <-time.After(time.Minute):
		t.Error("the signal is ignored again")
	}
}

func TestConcurrentLoadDoesNotBringAHandlerBack(t *testing.T) {
	if !testenv.Isolated(t) {
		return
	}
	slow, loaded := onLoad(t, "signal(SIGSEGV, leave); usleep(200000);"), make(chan error)
	go func() {
		_, err := dl.Open(slow)
		loaded <- err
	}()
	time.Sleep(100 * time.Millisecond)
	dl.KeepSignals(func() { time.Sleep(200 * time.Millisecond) })
	if err := <-loaded; err != nil {
		t.Fatal(err)
	}
	wantRecoverable(t)
}

func TestExitRunsTheLibrariesHandlers(t *testing.T) {
	if testenv.IsChild(t) {
		if _, err := dl.Open(spec()); err != nil {
			t.Fatal(err)
		}
		dl.Exit(5)
	}
	cmd := testenv.Child(t, env+"="+onLoad(t, "atexit(greet);").Files[0])
	if out, err := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 5 || !strings.Contains(string(out), "exit handler ran") {
		t.Errorf("%v\n%s", err, out)
	}
}
