package cache

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"

	"github.com/halogo/halogo/internal/launch"
)

// The variables that overrule Settings.
const (
	Env        = "HALOGO_CACHE_DIR"
	MaxEnv     = "HALOGO_CACHE_MAX_MIB"
	PerRankEnv = "HALOGO_CACHE_PER_RANK"
)

// Settings is nvrtc.Cache. MaxBytes holds for each section.
type Settings struct {
	Dir      string
	MaxBytes int64
	PerRank  bool
}

var configured atomic.Pointer[Settings]

// Configure sets what the code asks for.
func Configure(s Settings) { configured.Store(&s) }

// current applies the variables and the defaults. It passes over a variable that it cannot read, and reports it.
func current() (s Settings, err error) {
	if c := configured.Load(); c != nil {
		s = *c
	}
	if s.Dir = cmp.Or(os.Getenv(Env), s.Dir); s.Dir == "" {
		if dir, err := os.UserCacheDir(); err == nil {
			s.Dir = filepath.Join(dir, "halogo")
		}
	}
	if s.MaxBytes <= 0 {
		s.MaxBytes = 512 << 20
	}
	if text := os.Getenv(MaxEnv); text != "" {
		if mib, bad := strconv.ParseUint(text, 10, 40); bad == nil {
			s.MaxBytes = int64(mib) << 20
		} else {
			err = fmt.Errorf("%s is %q, not a whole number", MaxEnv, text)
		}
	}
	if text := os.Getenv(PerRankEnv); text != "" {
		if on, bad := strconv.ParseBool(text); bad == nil {
			s.PerRank = on
		} else {
			err = fmt.Errorf("%s is %q, not 1 or 0", PerRankEnv, text)
		}
	}
	return s, err
}

// Check reports a variable that cannot be read.
func Check() error {
	_, err := current()
	return err
}

// SharedDir returns the folder of all ranks, or "" if the user has none.
func SharedDir() string {
	s, _ := current()
	return s.Dir
}

// Dir returns this process's folder, or "" if the user has none.
func Dir() string {
	s, _ := current()
	if s.Dir == "" || !s.PerRank {
		return s.Dir
	}
	return filepath.Join(s.Dir, fmt.Sprint("rank-", launch.Detect().Rank))
}
