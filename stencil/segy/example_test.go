package segy_test

import (
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/segy"
)

func Example() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	dir, err := os.MkdirTemp("", "segy")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()
	path := filepath.Join(dir, "shot.sgy")

	info := segy.Info{Traces: 2, Samples: 3, Interval: 4000}
	w, err := segy.Create[float32](path, info, func(trace int) segy.Header {
		return segy.Header{Shot: 1, Channel: trace + 1, Receiver: [3]float64{12.5 * float64(trace), 0, 8}}
	})
	check(err)
	check(w.Write(info.Bounds(), []float32{1, 2, 3, 4, 5, 6}))
	check(w.Commit())

	r, err := segy.Open(path)
	check(err)
	second := make([]float64, r.Info().Samples)
	check(segy.Read(r, stencil.Box{Lo: []int{1, 0}, Hi: []int{2, len(second)}}, second))
	h, err := r.Header(1)
	check(err)
	check(r.Close())
	fmt.Println(second, "at", h.Receiver)
	// Output: [4 5 6] at [12.5 0 8]
}
