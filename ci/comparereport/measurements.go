package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
)

// measurements is the file that ci/compare writes.
type measurements struct {
	Driver, CPU string
	Runs        []run
}

// run is one process: a report of halogo, or a peer's results.
type run struct {
	Section, Name, Error, Device string
	Ranks                        int
	CopyRate                     float64 `json:"copy_gb_per_s"`
	Results                      []result
}

type result struct {
	Name, Case, Peer, Form, Baseline, Part string
	Axes, Iterations                       int

	Grid            []float64
	Steps           float64
	Seconds         float64
	Residual        float64
	Least           float64 `json:"min_seconds"`
	Most            float64 `json:"max_seconds"`
	Rate            float64 `json:"gb_per_s"`
	PointRate       float64 `json:"gpoints_per_s"`
	InC             float64 `json:"c_seconds"`
	BaselineSeconds float64 `json:"baseline_seconds"`
	DeviceBytes     float64 `json:"device_bytes"`
	MessageBytes    float64 `json:"message_bytes"`
	Freedoms        float64 `json:"gdof_per_s"`
	Kinetic         float64 `json:"kinetic_energy"`
}

var errNotMeasured = errors.New("its figures were not measured")

func read(path string) (*measurements, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	m := &measurements{}
	if err := json.Unmarshal(text, m); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return m, nil
}

func (m *measurements) failures() (all []error) {
	for _, r := range m.Runs {
		if r.Error != "" {
			all = append(all, fmt.Errorf("%s/%s failed: %s", r.Section, r.Name, r.Error))
		}
	}
	return all
}

func (m *measurements) section(name string) []run {
	return slices.DeleteFunc(slices.Clone(m.Runs), func(r run) bool { return r.Section != name })
}

// results returns those of a section that have the name, or with "" all of them.
func (m *measurements) results(section, name string) (all []result) {
	for _, r := range m.section(section) {
		for _, b := range r.Results {
			if name == "" || b.Name == name {
				all = append(all, b)
			}
		}
	}
	return all
}

// distinct returns each key of a section's results once, in the order of the runs.
func (m *measurements) distinct(section string, key func(result) string) (keys []string) {
	for _, b := range m.results(section, "") {
		if !slices.Contains(keys, key(b)) {
			keys = append(keys, key(b))
		}
	}
	return keys
}

// card returns the device and the median of its copy rates, in GB/s. Ranks that share it do not count.
func (m *measurements) card() (device string, copyRate float64, err error) {
	var rates []float64
	for _, r := range m.section("bench") {
		if r.Ranks == 1 {
			device, rates = r.Device, append(rates, r.CopyRate)
		}
	}
	if len(rates) == 0 {
		return "", 0, errNotMeasured
	}
	slices.Sort(rates)
	return device, rates[len(rates)/2], nil
}

// rivals returns all that did the same work as b, the fastest first: peers, and what halogo bench compared it with.
func (m *measurements) rivals(b result) (all []result) {
	name, work := b.Name, b.Case
	switch name { // the peers have no special way to do these
	case "heat-steps":
		name = "heat"
		work, _, _ = strings.Cut(work, ",")
	case "matvec-symmetric", "matvec-kronecker":
		name = "matvec"
	}
	for _, p := range m.results("peers", name) {
		if p.Case == work {
			all = append(all, p)
		}
	}
	if b.InC > 0 {
		all = append(all, result{Peer: "C", Seconds: b.InC})
	}
	if b.BaselineSeconds > 0 {
		all = append(all, result{Peer: b.Baseline, Seconds: b.BaselineSeconds})
	}
	slices.SortStableFunc(all, bySeconds)
	return all
}

func bySeconds(a, b result) int { return cmp.Compare(a.Seconds, b.Seconds) }

// inDeviceMemory reports whether the copy rate is a measure for b. The others cross a bus, or are bound by something else.
func (b result) inDeviceMemory() bool {
	return b.Rate > 0 && !slices.Contains([]string{"checkpoint", "exchange", "history", "launch", "fft", "dct", "nccl"}, b.Name)
}

// points returns those of the cube that the case starts with, or 0.
func (b result) points() float64 {
	var side float64
	if _, err := fmt.Sscanf(b.Case, "%g^3", &side); err != nil {
		return 0
	}
	return side * side * side
}
