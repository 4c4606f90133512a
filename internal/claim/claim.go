// Package claim gives a folder to one process at a time, among all the machines that share it.
//
// A claim is a file whose name tells its process. No one mechanism shows everywhere whether that process
// lives: flock is missing, or holds for one node alone, on many clusters. So others ask the kernel if it is
// their own, then the file's lock, and at last watch the file's time, which its holder keeps changing.
package claim

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	mathrand "math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// ErrTaken matches the error about a folder that another process has.
var ErrTaken = errors.New("another job is using the folder")

// Tests shorten the times, and take flock away.
var (
	beat     = time.Second      // between a holder's signs of life
	patience = 10 * time.Second // after which a silent one counts as dead
	flock    = syscall.Flock
)

// Claim is a process's hold on a folder.
type Claim struct {
	file       *os.File
	stop, done chan struct{}
}

// Take claims a folder, and removes the claims of processes that have died. If it finds a live one, it changes nothing.
func Take(dir string) (*Claim, error) { return takeAs(self(), dir) }

func takeAs(me process, dir string) (*Claim, error) {
	for {
		dead, err := claims(dir)
		if err != nil {
			return nil, err
		}
		if err := checkDead(me, dead); err != nil {
			return nil, err
		}
		c, err := create(filepath.Join(dir, me.fileName(rand.Text()[:8])))
		if err != nil {
			return nil, err
		}
		// Of two that get here together, at least one sees the other's file, and steps back.
		now, err := claims(dir)
		rival := func(path string) bool { return path != c.file.Name() && !slices.Contains(dead, path) }
		if err == nil && !slices.ContainsFunc(now, rival) {
			for _, path := range dead {
				_ = os.Remove(path) // at worst the next process judges it again
			}
			return c, nil
		}
		c.Release()
		if err != nil {
			return nil, err
		}
		time.Sleep(mathrand.N(50 * time.Millisecond))
	}
}

func claims(dir string) (paths []string, err error) {
	files, err := os.ReadDir(dir)
	for _, file := range files {
		if _, ok := parseName(file.Name()); ok {
			paths = append(paths, filepath.Join(dir, file.Name()))
		}
	}
	return paths, err
}

func create(path string) (*Claim, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, err
	}
	if flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil {
		_ = file.Truncate(1) // a length tells others that the lock means something; without one they wait for a beat
	}
	c := &Claim{file: file, stop: make(chan struct{}), done: make(chan struct{})}
	go c.keepAlive(time.NewTicker(beat))
	return c, nil
}

func (c *Claim) keepAlive(ticker *time.Ticker) {
	defer close(c.done)
	defer ticker.Stop()
	for {
		select {
		case <-c.stop:
			return
		case now := <-ticker.C:
			_ = os.Chtimes(c.file.Name(), now, now) // Check reports a file that has gone
		}
	}
}

// Check fails if the claim has been lost, as happens to a process that stood still for long where no lock spoke for it.
func (c *Claim) Check() error {
	file, err := os.Open(c.file.Name()) // which, unlike Stat, asks the server
	if gone(err) {
		return fmt.Errorf("%w %s, or has removed this job's claim on it", ErrTaken, filepath.Dir(c.file.Name()))
	} else if err != nil {
		return err
	}
	return file.Close()
}

func gone(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESTALE) }

// Release gives the folder up. It does nothing for nil.
func (c *Claim) Release() {
	if c == nil {
		return
	}
	close(c.stop)
	<-c.done
	// Closed first, or NFS would keep the file under another name. One that stays is judged like that of a killed process.
	_ = c.file.Close()
	_ = os.Remove(c.file.Name())
}
