package cache

import (
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestOneOfManyMakesAnEntry(t *testing.T) {
	t.Setenv(Env, t.TempDir())
	var made atomic.Int32
	var all sync.WaitGroup
	for range 8 {
		all.Add(1)
		go func() {
			defer all.Done()
			release := Claim("s", Key())
			defer release()
			if _, ok := Get("s", Key()); !ok {
				made.Add(1)
				time.Sleep(20 * time.Millisecond)
				Put("s", Key(), nil)
			}
		}()
	}
	all.Wait()
	if files, _ := os.ReadDir(filepath.Join(Dir(), "s")); made.Load() != 1 || len(files) != 1 {
		t.Errorf("the entry was made %d times, and the folder holds %v", made.Load(), files)
	}
}

func TestAClaimThatIsNeverReleasedIsPassedOver(t *testing.T) {
	t.Setenv(Env, t.TempDir())
	defer func(old time.Duration) { patience = old }(patience)
	patience = 10 * time.Millisecond
	stuck := Claim("s", Key())
	defer stuck()

	release := Claim("s", Key())
	Put("s", Key(), []byte("made"))
	release()
	if got, _ := Get("s", Key()); string(got) != "made" {
		t.Errorf("the entry is %q", got)
	}
	if files, _ := os.ReadDir(filepath.Join(Dir(), "s")); len(files) != 1 {
		t.Errorf("the stuck claim's file stays, so each later claim would wait for it: the folder holds %v", files)
	}
}
