package mpi

// The sentry ends waits that can never end. No time limit does: a rank that computes or sleeps says nothing, and
// nothing is ever concluded about it.
//
// A rank that has waited for a second, or has returned, sends rank 0 an account of itself. If the accounts show a
// fault, rank 0 lets any message that is under way arrive, and asks those ranks again. If the answers show the fault
// too, it tells all ranks, and the communicators concerned are spoilt.
//
// A fault that rests on ranks standing still takes two more rounds, in which they seek their timers too. The pause
// between those lets the work of a timer that has only just fired show.

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
)

// stallTime is how long a rank waits before it says so. Tests lower it.
var stallTime = time.Second

// bulletin is a message between sentries.
type bulletin struct {
	Ask     bool     `json:",omitempty"`
	Closely bool     `json:",omitempty"` // the answer must allow for timers, which are slow to find
	Answer  bool     `json:",omitempty"`
	Account *account `json:",omitempty"`
	Verdict *verdict `json:",omitempty"`
}

// parcel is a bulletin on its way in or out.
type parcel struct {
	ticket uintptr
	data   []byte
	from   int // NoRank on its way out
}

type sentry struct {
	session *session
	line    engine
	stall   time.Duration

	mu       sync.Mutex
	waits    map[int]wait
	lastID   int
	returned bool
	told     []byte // the last account
	toldAt   time.Time
	parcels  []parcel
	sent     []int // bulletins, by rank
	received int
	retired  bool

	// The rest is rank 0's.
	accounts map[int]*account
	news     bool
	suspects map[int]*account // as they were when a fault first showed
	answers  map[int]*account // nil until the suspects have been asked
	deadline time.Time
	round    int // of questions, from 0
}

// declare enters a long wait, or renews the one with that number, and returns its number.
func (y *sentry) declare(id int, w wait) int {
	y.mu.Lock()
	if id == 0 {
		y.lastID++
		id = y.lastID
	}
	w.ID = id
	y.waits[id] = w
	y.mu.Unlock()
	y.tend()
	return id
}

func (y *sentry) retract(id int) {
	y.mu.Lock()
	defer y.mu.Unlock()
	delete(y.waits, id)
}

// depart says that the rank will send and receive nothing more.
func (y *sentry) depart() {
	y.mu.Lock()
	defer y.mu.Unlock()
	y.returned = true
}

// tend does the sentry's work. It has no caller to tell of an error, so a bulletin that fails is lost, which can only
// leave a fault unreported.
func (y *sentry) tend() {
	if !y.mu.TryLock() {
		return
	}
	defer y.mu.Unlock()
	if y.line == nil || y.retired || y.session.ended.Load() {
		return
	}
	if (y.returned || len(y.waits) > 0) && time.Since(y.toldAt) > y.stall/2 {
		y.tell(bulletin{})
	}
	y.collect()
	y.preside()
}

// tell sends the rank's account, if that has changed or is asked for.
func (y *sentry) tell(question bulletin) {
	a := y.account(question.Closely)
	text, _ := json.Marshal(a)
	if question.Ask || !bytes.Equal(text, y.told) {
		y.post(0, bulletin{Answer: question.Ask, Account: a})
	}
	y.told, y.toldAt = text, time.Now()
}

func (y *sentry) account(closely bool) *account {
	s := y.session
	if !y.returned && len(y.waits) == 0 {
		return &account{}
	}
	idle := !s.receiving(func(*Request) bool { return true })
	frozen := idle && (y.returned || standsStill(len(y.waits), closely))
	a := &account{
		Activity: s.pending.activity() + int(s.meetings.Load()),
		Returned: y.returned && idle,
		Frozen:   frozen,
		Places:   map[uint64]place{},
	}
	for _, id := range slices.Sorted(maps.Keys(y.waits)) {
		a.Waits = append(a.Waits, y.waits[id])
	}
	for _, c := range s.comms.all() {
		sound := c.failure() == nil || c.fault.Load() == &errUnborn
		if sound && c != s.exit && c.bridge == nil { // an intercommunicator's place is its union's
			a.Places[c.id.Load()] = place{c.rank, c.size, c.log.Position()}
		}
	}
	return a
}

func (y *sentry) post(rank int, b bulletin) {
	text, _ := json.Marshal(b)
	data, err := y.session.scratch.take(len(text))
	if err != nil {
		return
	}
	copy(data, text)
	if ticket, err := y.line.isend(regionOf(data), rank, sentryTag); err == nil {
		y.parcels = append(y.parcels, parcel{ticket, data, NoRank})
		y.sent[rank]++
	}
}

// collect moves the parcels on, and acts on those that have arrived.
func (y *sentry) collect() {
	for {
		found, s, _ := y.line.iprobe(AnySource, sentryTag)
		if !found {
			break
		}
		data, err := y.session.scratch.take(s.Count)
		if err != nil {
			break
		}
		ticket, err := y.line.irecv(regionOf(data), s.Source, sentryTag)
		if err != nil {
			break
		}
		y.received++
		y.parcels = append(y.parcels, parcel{ticket, data, s.Source})
	}
	parcels := y.parcels
	y.parcels = nil
	for _, p := range parcels {
		done, err := y.line.test(p.ticket)
		if !done && err == nil {
			y.parcels = append(y.parcels, p)
			continue
		}
		var b bulletin
		if p.from != NoRank && !y.retired && json.Unmarshal(p.data, &b) == nil {
			y.act(p.from, b)
		}
		y.session.scratch.giveBack(p.data)
	}
}

func (y *sentry) act(from int, b bulletin) {
	switch {
	case b.Ask:
		y.tell(b)
	case b.Account != nil:
		y.accounts[from], y.news = b.Account, true
		if b.Answer && y.answers != nil && y.suspects[from] != nil {
			y.answers[from] = b.Account.since(y.suspects[from])
		}
	case b.Verdict != nil:
		err := fmt.Errorf("%w: %s", ErrMismatch, b.Verdict.Text)
		for _, c := range y.session.comms.all() {
			if slices.Contains(b.Verdict.Comms, c.id.Load()) {
				c.spoil(err)
			}
		}
	}
}

// preside is rank 0's part.
func (y *sentry) preside() {
	switch now := time.Now(); {
	case y.suspects == nil:
		if y.news && judge(y.accounts) != nil {
			y.suspects, y.deadline = maps.Clone(y.accounts), now.Add(2*y.stall)
		}
		y.news = false
	case y.answers == nil && now.After(y.deadline):
		y.ask()
	case y.answers != nil && (len(y.answers) == len(y.suspects) || now.After(y.deadline)):
		y.conclude()
	}
}

// ask starts a round of questions.
func (y *sentry) ask() {
	question, patience := bulletin{Ask: true}, y.stall
	if y.round > 0 {
		question.Closely, patience = true, 100*y.stall // for a large heap
	}
	y.answers, y.deadline = map[int]*account{}, time.Now().Add(patience)
	for rank := range y.suspects {
		delete(y.accounts, rank)
		y.post(rank, question)
	}
}

// conclude ends a round of questions, and tells all ranks of a fault that the answers prove.
func (y *sentry) conclude() {
	const lastRound = 2
	answers, round := y.answers, y.round
	y.suspects, y.answers, y.round = nil, nil, 0
	v := judge(answers)
	if v == nil {
		return
	}
	if round < lastRound {
		v = judge(thawed(answers))
	}
	if v == nil {
		y.suspects, y.round = answers, round+1
		y.deadline = time.Now().Add(time.Duration(round) * 2 * y.stall)
		return
	}
	clear(y.accounts)
	for rank := range y.sent {
		y.post(rank, bulletin{Verdict: v})
	}
}

// retire receives the bulletins that are left, of which a library would complain at its end. All ranks have returned.
func (y *sentry) retire() error {
	s := y.session
	y.mu.Lock()
	y.retired = true
	y.mu.Unlock()
	sum := newReduction(s.exit, allreduce, y.sent, y.sent, Sum, NoRank)
	sum.call.anywhere = true
	if err := sum.run("Finalize"); err != nil {
		return err
	}
	s.await(briefly, nil, func() bool {
		y.collect()
		return y.received == y.sent[s.exit.rank] && len(y.parcels) == 0
	})
	return nil
}
