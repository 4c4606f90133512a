// Package order keeps what a rank has done on a communicator, so that package mpi can compare it with what
// the others have done. The layers above mpi add what its own calls cannot show, at the cost of no message.
package order

import (
	"fmt"
	"sync"
)

// Of returns the log of an *mpi.Comm. Package mpi sets it.
var Of func(comm any) *Log

// Mix folds a value into a hash that is the same in every process.
func Mix(hash, value uint64) uint64 {
	hash = (hash ^ value ^ 0x9e3779b97f4a7c15) * 0xbf58476d1ce4e5b9
	hash = (hash ^ hash>>29) * 0x94d049bb133111eb
	return hash ^ hash>>32
}

// MixText folds a text into a hash.
func MixText(hash uint64, text string) uint64 {
	for i := range len(text) {
		hash = (hash ^ uint64(text[i])) * 0x100000001b3
	}
	return Mix(hash, uint64(len(text)))
}

// Stretch sums up some actions, in their order.
type Stretch struct {
	Count int
	Hash  uint64
}

func (s Stretch) then(key uint64) Stretch { return Stretch{s.Count + 1, Mix(s.Hash, key)} }

// Position is how far a rank has come.
type Position struct {
	Entered       int     // collective calls
	Before, Since Stretch // the actions just before the last of those, and since
	Last          string  // action, if there has been one
}

// Entry is what a rank brings to a collective call.
type Entry struct {
	Number    int
	Arguments Arguments
	Anywhere  bool // the ranks may have reached it through different functions

	// Two ranks with the same Tally have acted equally often on each subject. They must then have the same
	// Deeds, even if goroutines work on different subjects at once.
	Tally, Deeds uint64
	Last         Repeated
}

// Arguments are those of a call of a higher layer that must agree.
type Arguments struct {
	Name string
	Hash uint64
}

// Repeated is an action with the number of times that one call does it.
type Repeated struct {
	text  string
	times int
}

func (r Repeated) String() string {
	if r.times == 1 || r.text == "" {
		return r.text
	}
	return fmt.Sprintf("%s, %d times", r.text, r.times)
}

// Log is one rank's record of a communicator. The nil Log, which a single rank has, records nothing.
type Log struct {
	mu            sync.Mutex
	next          Entry
	before, since Stretch
	subjects      map[int]Stretch
}

// Note records that the rank is about to do an action so many times: something that all ranks do by messages alone,
// such as a time step. Its key and its subjects, such as fields, have the same numbers on all ranks.
func (l *Log) Note(text string, key uint64, times int, subjects []int) {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.subjects == nil {
		l.subjects = map[int]Stretch{}
	}
	key = Mix(key, uint64(times))
	l.since = l.since.then(key)
	l.next.Last = Repeated{text, times}
	for _, subject := range subjects {
		l.subjects[subject] = l.subjects[subject].then(key)
		turn := Mix(Mix(0, uint64(subject)), uint64(l.subjects[subject].Count))
		l.next.Tally += turn
		l.next.Deeds += Mix(turn, key)
	}
}

// Expect adds arguments, given by their hash, to those that the next collective call compares.
func (l *Log) Expect(name string, hash uint64) {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.next.Arguments = Arguments{name, Mix(l.next.Arguments.Hash, hash)}
}

// Anywhere lets the ranks reach the next collective call through different functions of the library.
func (l *Log) Anywhere() {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.next.Anywhere = true
}

// Enter records a collective call.
func (l *Log) Enter() Entry {
	if l == nil {
		return Entry{}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.next.Number++
	entry := l.next
	l.next.Arguments, l.next.Anywhere = Arguments{}, false
	l.before, l.since = l.since, Stretch{}
	return entry
}

// Forgive forgets the deeds up to an entry, after their difference has been reported.
func (l *Log) Forgive(e Entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.next.Deeds -= e.Deeds
	for subject, past := range l.subjects {
		l.subjects[subject] = Stretch{Count: past.Count}
	}
}

// Past sums up the actions on a subject.
func (l *Log) Past(subject int) Stretch {
	if l == nil {
		return Stretch{}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.subjects[subject]
}

// Position returns how far the rank has come.
func (l *Log) Position() Position {
	if l == nil {
		return Position{}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return Position{l.next.Number, l.before, l.since, l.next.Last.String()}
}
