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
	"os"
	"path/filepath"
)

// Env names the variable that moves the cache.
const Env = "HALOGO_CACHE_DIR"

// Dir returns the cache's folder, or "" if the user has none.
func Dir() string {
	if dir := os.Getenv(Env); dir != "" {
		return dir
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "halogo")
}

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
	entry, err := os.ReadFile(filepath.Join(dir, section, key))
	if err != nil || len(entry) < sha256.Size {
		return nil, false
	}
	data := entry[sha256.Size:]
	return data, bytes.Equal(entry[:sha256.Size], checksum(key, data))
}

// Put stores an entry if it can. A rename makes it appear whole.
func Put(section, key string, data []byte) {
	dir := Dir()
	if dir == "" || os.MkdirAll(filepath.Join(dir, section), 0o755) != nil {
		return
	}
	f, err := os.CreateTemp(filepath.Join(dir, section), "partial-")
	if err != nil {
		return
	}
	_, err = f.Write(append(checksum(key, data), data...))
	if errors.Join(err, f.Close()) != nil || os.Rename(f.Name(), filepath.Join(dir, section, key)) != nil {
		_ = os.Remove(f.Name())
	}
}
