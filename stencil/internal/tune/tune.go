// Package tune chooses among ways to do the same work by timing them, and remembers the choice on disk.
package tune

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/cache"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// Wanted reports whether timings mean something, and are wanted. HALOGO_TUNE=always is for tests on the simulator.
func Wanted(g *mesh.Grid, worthwhile bool) bool {
	setting := os.Getenv("HALOGO_TUNE")
	return setting == "always" || setting != "0" && worthwhile && (g.Stream() == nil || !g.Stream().Device().Properties().Simulated)
}

// Remembered returns what search found for a subject on this kind of device, now or in an earlier run.
func Remembered[C any](g *mesh.Grid, subject string, search func() (C, error)) (c C, err error) {
	device, units := runtime.GOARCH, g.Share().Workers
	if g.Stream() != nil {
		properties := g.Stream().Device().Properties()
		device, units = properties.Name, properties.Multiprocessors
	}
	key := cache.Key(fmt.Sprintf("%#v", c), device, fmt.Sprint(units), subject)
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

// Seconds times work on so many points, on a stream or else on the CPU: the better of two rounds of about a millisecond or more, after a warm-up.
func Seconds(s *cuda.Stream, points int, work func() error) (best float64, err error) {
	calls := min(32, max(1, 1<<27/points))
	if s == nil {
		calls = min(32, max(1, 1<<20/points))
	}
	var marks []*cuda.Event
	var times []time.Time
	defer func() {
		for _, e := range marks {
			err = errors.Join(err, e.Close())
		}
	}()
	for _, n := range []int{1, calls, calls} {
		for range n {
			if err := work(); err != nil {
				return 0, err
			}
		}
		if times = append(times, time.Now()); s != nil {
			e, err := s.Record()
			if err != nil {
				return 0, err
			}
			marks = append(marks, e)
		}
	}
	if s == nil {
		return min(times[1].Sub(times[0]), times[2].Sub(times[1])).Seconds() / float64(calls), nil
	}
	first, err1 := marks[1].Since(marks[0])
	second, err2 := marks[2].Since(marks[1])
	return min(first, second).Seconds() / float64(calls), errors.Join(err1, err2)
}
