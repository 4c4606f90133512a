package mpi

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"time"

	"github.com/halogo/halogo/internal/launch"
	"github.com/halogo/halogo/internal/native/dl"
)

// patience is how long a failed rank waits for the others to finish too before it aborts them.
const patience = 3 * time.Second

// Main starts MPI, runs f, ends MPI and exits. It does not return.
//
// If f returns an error or panics on any rank, the whole job ends within
// seconds with that rank's message. An error that all ranks share is printed
// once. The exit code is 1, or what the error's method ExitCode() int gives.
func Main(f func(world *Comm) error, options ...Option) {
	world, mistake, err := start(options)
	if err != nil {
		complain("%v", err)
		dl.Exit(1)
	}
	if mistake != nil {
		f = func(*Comm) error { return mistake }
	}
	dl.Exit(run(world, f))
}

func complain(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "%s: %s\n", filepath.Base(os.Args[0]), fmt.Sprintf(format, args...))
}

func run(world *Comm, f func(*Comm) error) (code int) {
	abort := func(code int, why any) {
		complain("rank %d: %v", world.rank, why)
		world.Abort(code)
	}
	// A failed rank meets the others here, where it cannot be mistaken for a collective call of f's.
	exit, err := world.Dup()
	if err != nil {
		abort(1, err)
	}
	returned := false
	defer func() {
		if p := recover(); p != nil {
			abort(1, fmt.Sprintf("panic: %v\n\n%s", p, debug.Stack()))
		} else if !returned {
			abort(1, fmt.Sprintf("runtime.Goexit was called\n\n%s", debug.Stack()))
		}
	}()
	if world.size > 1 {
		launch.NameRank(world.rank)
	}
	failure := f(world)
	returned = true

	if err := meet(exit, failure == nil); err != nil {
		if failure == nil {
			failure = err
		}
		abort(exitCode(failure), failure)
	}
	if first := Agree(exit, failure); first != nil {
		code = exitCode(first)
		if err := report(exit, failure); err != nil {
			abort(code, first)
		}
	}
	if err := Finalize(); err != nil && code == 0 {
		complain("rank %d: %v", world.rank, err)
		code = 1
	}
	return code
}

// meet waits for every rank to get here: for as long as it takes, if patient is set.
func meet(c *Comm, patient bool) error {
	barrier, err := c.ibarrier()
	if err != nil {
		return err
	}
	for start := time.Now(); patient || time.Since(start) < patience; time.Sleep(200 * time.Microsecond) {
		if done, _, err := barrier.Test(); done {
			return err
		}
	}
	return errors.New("other ranks are still at work")
}

// report has rank 0 print each distinct failure once.
func report(c *Comm, failure error) error {
	text := ""
	if failure != nil {
		text = " " + failure.Error()
	}
	texts, err := AllgatherText(c, text)
	if err != nil {
		return err
	}
	count := map[string]int{}
	for _, text := range texts {
		count[text]++
	}
	for rank, text := range texts {
		switch {
		case c.rank != 0 || text == "" || count[text] == 0:
		case count[text] == c.size:
			complain("%s", text[1:])
		default:
			complain("rank %d:%s", rank, text)
		}
		count[text] = 0
	}
	return c.Barrier() // a launcher kills the job at its first failed exit
}
