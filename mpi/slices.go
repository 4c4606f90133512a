package mpi

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/halogo/halogo/internal/track"
)

// lentSlices lists the ordinary memory that MPI has, so that no other call overlaps it unless both only read.
type lentSlices struct {
	mu    sync.Mutex
	lent  []lentSlice
	count atomic.Int64
}

type lentSlice struct {
	region
	writes bool
}

func (s *lentSlices) none() bool { return s.count.Load() == 0 }

func (s *lentSlices) add(l *loan) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	mine := lentSlice{l.region, l.access&writes != 0}
	for _, other := range s.lent {
		if (mine.writes || other.writes) && mine.address < other.address+uintptr(other.bytes) && other.address < mine.address+uintptr(mine.bytes) {
			return fmt.Errorf("%w: %s holds some of this slice; let it finish first", track.ErrBusy, holder)
		}
	}
	s.lent, l.listed = append(s.lent, mine), true
	s.count.Add(1)
	return nil
}

func (s *lentSlices) remove(l *loan) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i, last := slices.Index(s.lent, lentSlice{l.region, l.access&writes != 0}), len(s.lent)-1
	s.lent[i], s.lent, l.listed = s.lent[last], s.lent[:last], false
	s.count.Add(-1)
}
