// Package tune chooses among ways to do the same work by timing them, and remembers the choice on disk.
package tune

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"slices"

	"github.com/halogo/halogo/internal/cache"
	"github.com/halogo/halogo/stencil/internal/device"
)

const env = "HALOGO_TUNE"

// Wanted reports whether timings mean something, and are wanted. HALOGO_TUNE=always is for tests on the simulator.
func Wanted(d device.Device, worthwhile bool) bool {
	setting := os.Getenv(env)
	return setting == "always" || setting != "0" && worthwhile && d.Traits().Timed
}

// Remembered returns what search found for a subject on this kind of device, now or in an earlier run.
func Remembered[C any](d device.Device, subject string, search func() (C, error)) (c C, err error) {
	key := cache.Key(fmt.Sprintf("%#v", c), d.Traits().Name, fmt.Sprint(d.Traits().Units), subject)
	if data, found := cache.Get("tuning", key); found && json.Unmarshal(data, &c) == nil {
		return c, nil
	}
	if c, err = search(); err != nil {
		return c, err
	}
	data, err := json.Marshal(c)
	cache.Put("tuning", key, data)
	return c, err
}

// Seconds times work on so many points: the best of a few rounds of about a millisecond or more, after a warm-up.
func Seconds(d device.Device, points int, work func() error) (float64, error) {
	calls := min(32, max(1, d.Traits().Units<<20/points))
	round := func() (err error) {
		for i := 0; i < calls && err == nil; i++ {
			err = work()
		}
		return err
	}
	best, err := math.Inf(1), work()
	rounds := 2
	if !d.Traits().Queues { // other processes disturb the host, and its threads are slow to wake
		rounds = 4
	}
	for i := 0; i < rounds && err == nil; i++ {
		var took float64
		took, err = d.Seconds(round)
		best = min(best, took/float64(calls))
	}
	return best, err
}

// Timed is a choice with its time, which is infinite if it cannot run.
type Timed[C any] struct {
	Choice  C
	Seconds float64
}

// Trials times each choice once. After an error it times no more, and Err has the error.
type Trials[C comparable] struct {
	Device  device.Device
	Prepare func(C)                  // compiles one, on any goroutine. Its errors recur in Time.
	Time    func(C) (float64, error) // on the caller's goroutine
	Err     error

	known map[C]float64
}

// Rank returns some choices with their times, the fastest first. All cores compile them first.
func (t *Trials[C]) Rank(choices []C) (ranked []Timed[C]) {
	if t.known == nil {
		t.known = map[C]float64{}
	}
	t.Device.Traits().Share.Each(len(choices), func(_, i int) { t.Prepare(choices[i]) })
	for _, c := range choices {
		if _, timed := t.known[c]; !timed && t.Err == nil {
			t.known[c], t.Err = t.Time(c)
			if os.Getenv(env) == "verbose" {
				fmt.Fprintf(os.Stderr, "halogo: %9.1f us %+v\n", 1e6*t.known[c], c)
			}
		}
		ranked = append(ranked, Timed[C]{c, t.known[c]})
	}
	slices.SortStableFunc(ranked, func(a, b Timed[C]) int { return cmp.Compare(a.Seconds, b.Seconds) })
	return ranked
}

// Improve makes each kind of change in turn, and keeps the best of it, until a round gains little.
func (t *Trials[C]) Improve(best Timed[C], changes ...func(C) []C) Timed[C] {
	const noise, little = 0.997, 0.99
	for before := math.Inf(1); best.Seconds < little*before; {
		before = best.Seconds
		for _, change := range changes {
			if ranked := t.Rank(change(best.Choice)); len(ranked) > 0 && ranked[0].Seconds < noise*best.Seconds {
				best = ranked[0]
			}
		}
	}
	return best
}
