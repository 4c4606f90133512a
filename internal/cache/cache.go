// Package cache keeps the results of slow work on disk, for any number of
// processes at once. It is an optimisation alone: an entry that is missing or
// damaged is a miss, and a folder that cannot be written stores nothing.
package cache

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Key names the entry for a list of inputs.
func Key(inputs ...string) string {
	var all []byte
	for _, in := range inputs {
		all = fmt.Appendf(all, "%d:%s", len(in), in)
	}
	sum := sha256.Sum256(all)
	return hex.EncodeToString(sum[:20])
}

// An entry is the checksum of its key and data, then the data.
func checksum(key string, data []byte) []byte {
	sum := sha256.Sum256(append([]byte(key), data...))
	return sum[:]
}

// Get returns the entry key of a section.
func Get(section, key string) ([]byte, bool) {
	dir := Dir()
	if dir == "" {
		return nil, false
	}
	path := filepath.Join(dir, section, key)
	entry, err := os.ReadFile(path)
	if err != nil || len(entry) < sha256.Size {
		return nil, false
	}
	_ = os.Chtimes(path, time.Time{}, time.Now()) // marks it as used, where the folder can be written
	data := entry[sha256.Size:]
	return data, bytes.Equal(entry[:sha256.Size], checksum(key, data))
}

// Put stores an entry if it can. A rename makes it appear whole.
func Put(section, key string, data []byte) {
	dir := Dir()
	if dir == "" || os.MkdirAll(filepath.Join(dir, section), 0o755) != nil {
		return
	}
	f, err := os.CreateTemp(filepath.Join(dir, section), partial)
	if err != nil {
		return
	}
	_, err = f.Write(append(checksum(key, data), data...))
	if errors.Join(err, f.Close()) != nil || os.Rename(f.Name(), filepath.Join(dir, section, key)) != nil {
		_ = os.Remove(f.Name())
	}
	prune(filepath.Join(dir, section))
}

// Claim lets one of the processes that miss an entry make it. The first returns at once, and calls release
// after its Put. The others return when it has, or has died, or takes too long. All should then try Get again.
// Where the folder cannot be written or has no locks, nobody waits.
func Claim(section, key string) (release func()) {
	dir := Dir()
	if dir == "" || os.MkdirAll(filepath.Join(dir, section), 0o755) != nil {
		return func() {}
	}
	f, err := os.OpenFile(filepath.Join(dir, section, partial+key), os.O_RDWR|os.O_CREATE, 0o644)
	if err != nil {
		return func() {}
	}
	busy := func(how int) bool {
		return errors.Is(syscall.Flock(int(f.Fd()), how|syscall.LOCK_NB), syscall.EWOULDBLOCK)
	}
	if busy(syscall.LOCK_EX) {
		// The lock is shared, so that if the first fails the others do not fail one after another.
		for began := time.Now(); busy(syscall.LOCK_SH) && time.Since(began) < patience; {
			time.Sleep(5*time.Millisecond + time.Since(began)/10)
		}
	}
	return func() {
		_ = os.Remove(f.Name())
		_ = f.Close()
	}
}

// patience bounds the wait for a process that is stopped, as in a debugger.
var patience = 20 * time.Second

const partial = "partial-"

// prune removes the entries used longest ago until the rest fit, and what killed
// writers left. A reader that loses the race has a miss. Other files are not the cache's to remove.
func prune(dir string) {
	files, _ := os.ReadDir(dir)
	var entries []fs.FileInfo
	for _, f := range files {
		info, err := f.Info()
		if _, notHex := hex.DecodeString(f.Name()); err == nil && notHex == nil && len(f.Name()) == len(Key()) {
			entries = append(entries, info)
		} else if err == nil && strings.HasPrefix(f.Name(), partial) && time.Since(info.ModTime()) > time.Hour {
			_ = os.Remove(filepath.Join(dir, f.Name()))
		}
	}
	slices.SortFunc(entries, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	settings, _ := current()
	for _, e := range entries {
		if settings.MaxBytes -= e.Size(); settings.MaxBytes < 0 {
			_ = os.Remove(filepath.Join(dir, e.Name()))
		}
	}
}
