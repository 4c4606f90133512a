package track

import (
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
)

// Tracer hears of each operation and wait, if it is set. For "wait", on is the stream waited for.
var Tracer atomic.Pointer[func(what string, s, on *Stream)]

func trace(what string, s, on *Stream) {
	if f := Tracer.Load(); f != nil {
		(*f)(what, s, on)
	}
}

// Ledger lists the resources opened while it watches and not yet closed, each with where it was opened.
type Ledger struct{ open map[any]string }

var ledgers struct {
	sync.Mutex
	watching map[*Ledger]bool
}

// Watch starts a ledger.
func Watch() *Ledger {
	ledgers.Lock()
	defer ledgers.Unlock()
	l := &Ledger{open: map[any]string{}}
	if ledgers.watching == nil {
		ledgers.watching = map[*Ledger]bool{}
	}
	ledgers.watching[l] = true
	return l
}

// Stop returns what is still open.
func (l *Ledger) Stop() (open []string) {
	ledgers.Lock()
	defer ledgers.Unlock()
	delete(ledgers.watching, l)
	for _, what := range l.open {
		open = append(open, what)
	}
	return open
}

// Opened notes a resource that a user must close.
func Opened(resource any, what string) {
	ledgers.Lock()
	defer ledgers.Unlock()
	for l := range ledgers.watching {
		l.open[resource] = what + caller()
	}
}

// Closed undoes Opened.
func Closed(resource any) {
	ledgers.Lock()
	defer ledgers.Unlock()
	for l := range ledgers.watching {
		delete(l.open, resource)
	}
}

// caller returns the first place on the stack outside package cuda.
func caller() string {
	var stack [16]uintptr
	frames := runtime.CallersFrames(stack[:runtime.Callers(3, stack[:])])
	for {
		frame, more := frames.Next()
		if !more || !strings.Contains(frame.Function, "/halogo/cuda.") {
			return fmt.Sprintf(" from %s:%d", frame.File, frame.Line)
		}
	}
}
