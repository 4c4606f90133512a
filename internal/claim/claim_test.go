package claim

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testenv"
)

// eachPlace runs f for each kind of lock, as a process that lies near the others or far from them.
func eachPlace(t *testing.T, f func(t *testing.T, me process)) {
	container, node := self(), self()
	container.namespace, node.kernel = "1", "other"
	for _, c := range []struct {
		name  string
		me    process
		flock func(int, int) error
	}{
		{"Neighbour", self(), syscall.Flock},
		{"NeighbourWithoutFlock", self(), func(int, int) error { return syscall.ENOSYS }},
		{"Container", container, syscall.Flock},
		{"Node", node, syscall.Flock},
		{"NodeWithoutFlock", node, func(int, int) error { return syscall.ENOLCK }},
		{"NodeWithLocalFlock", node, func(int, int) error { return nil }},
	} {
		t.Run(c.name, func(t *testing.T) {
			flock, beat, patience = c.flock, 10*time.Millisecond, time.Minute
			f(t, c.me)
		})
	}
}

func TestLiveHolderIsLeftAloneAndKilledOneIsReplaced(t *testing.T) {
	eachPlace(t, func(t *testing.T, me process) {
		const dirEnv = "HALOGO_TEST_CLAIM_DIR"
		if testenv.IsChild(t) {
			must.Get(Take(os.Getenv(dirEnv)))
			fmt.Println("taken")
			time.Sleep(time.Hour)
		}
		dir := t.TempDir()
		holder := testenv.Child(t, dirEnv+"="+dir)
		lines := bufio.NewScanner(must.Get(holder.StdoutPipe()))
		must.OK(t, holder.Start())
		for lines.Scan() && lines.Text() != "taken" {
		}
		held, before := must.Get(claims(dir)), must.Get(os.Stat(dir)).ModTime()
		_, err := takeAs(me, dir)
		must.Be(t, err, ErrTaken)
		must.Say(t, err, dir, fmt.Sprint("process ", holder.Process.Pid))
		if !slices.Equal(held, must.Get(claims(dir))) || !must.Get(os.Stat(dir)).ModTime().Equal(before) {
			t.Error("the refused process changed the folder")
		}

		must.OK(t, holder.Process.Kill())
		if me != self() { // a neighbour need not wait for the holder to be gone
			_ = holder.Wait()
			patience = 50 * time.Millisecond
		}
		c := must.Get(takeAs(me, dir))
		_ = holder.Wait()
		must.OK(t, c.Check())
		c.Release()
		if left := must.Get(os.ReadDir(dir)); len(left) > 0 {
			t.Errorf("the folder holds %v", left)
		}
	})
}

func TestOneOfManyThatStartTogetherWins(t *testing.T) {
	eachPlace(t, func(t *testing.T, me process) {
		for range 5 {
			dir, won := t.TempDir(), make(chan *Claim, 8)
			var all sync.WaitGroup
			for i := range cap(won) {
				all.Add(1)
				go func() {
					defer all.Done()
					c, err := takeAs([]process{me, self()}[i%2], dir)
					if err == nil {
						won <- c
					} else if !errors.Is(err, ErrTaken) {
						t.Error(err)
					}
				}()
			}
			all.Wait()
			if len(won) != 1 {
				t.Fatalf("%d have the folder", len(won))
			}
			(<-won).Release()
		}
	})
}

func TestHolderThatStoodStillLearnsOfItsLoss(t *testing.T) {
	flock, beat = func(int, int) error { return syscall.ENOSYS }, time.Hour
	dir, node := t.TempDir(), self()
	node.kernel = "other"
	still := must.Get(takeAs(node, dir))
	defer still.Release()
	beat, patience = time.Millisecond, 10*time.Millisecond
	defer must.Get(Take(dir)).Release()
	must.Be(t, still.Check(), ErrTaken)
}

func TestReusedPidIsNoSignOfLife(t *testing.T) {
	dir, earlier := t.TempDir(), self()
	earlier.start = "1"
	stale := dir + "/" + earlier.fileName("A")
	must.OK(t, os.WriteFile(stale, nil, 0o666))
	defer must.Get(Take(dir)).Release()
	must.Be(t, must.Err(os.Stat(stale)), os.ErrNotExist)
}
