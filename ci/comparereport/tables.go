package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

func benchmarkTable(m *measurements) (string, error) {
	device, copyRate, err := m.card()
	if err != nil {
		return "", err
	}
	if m.Driver != "" {
		device += ", driver " + m.Driver
	}
	text := fmt.Sprintf("%s, with a copy rate of %s GB/s. The spread is the slowest round less the fastest, over the median.\n\n", device, figure(copyRate))
	text += header("Name", "Case", "Time", "Spread", "Of the copy rate", "Best peer or baseline", "Its time", "Times as fast")
	last := ""
	for _, b := range m.results("bench", "") {
		if slices.Contains([]string{"exchange", "overlap", "gradient", "particles"}, b.Name) { // these have tables of their own
			continue
		}
		var name, share, peer, theirs, ratio string
		if b.Name != last {
			name, last = code(b.Name), b.Name
		}
		if b.inDeviceMemory() {
			share = percent(b.Rate / copyRate)
		}
		if rivals := m.rivals(b); len(rivals) > 0 {
			peer, theirs, ratio = rivals[0].Peer, duration(rivals[0].Seconds), figure(rivals[0].Seconds/b.Seconds)
		}
		text += row(name, b.Case, duration(b.Seconds), fmt.Sprintf("%.1f%%", 100*(b.Most-b.Least)/b.Seconds), share, peer, theirs, ratio)
	}
	return text, nil
}

// peerTable has every peer of the benchmarks that have several.
func peerTable(m *measurements) (string, error) {
	text := ""
	for _, name := range []string{"heat", "wave", "launch"} {
		ours := m.results("bench", name)
		if len(ours) == 0 {
			continue
		}
		times := []string{}
		for _, p := range m.rivals(ours[0]) {
			if p.Form != "" {
				p.Peer += " (" + p.Form + ")"
			}
			times = append(times, p.Peer+" "+duration(p.Seconds))
		}
		if len(times) > 0 {
			text += row(code(name), duration(ours[0].Seconds), strings.Join(times, "; "))
		}
	}
	return table(text, "Name", "halogo", "Peers")
}

// sizeTable pairs the first case of each run of the section "sizes" with that of the section "bench".
func sizeTable(m *measurements) (string, error) {
	text := ""
	for _, r := range m.section("sizes") {
		usual := m.results("bench", r.Name)
		if len(r.Results) == 0 || len(usual) == 0 {
			continue
		}
		small, large := usual[0], r.Results[0]
		if small.points() > large.points() {
			small, large = large, small
		}
		for i, b := range []result{small, large} {
			name, time, memory := code(b.Name), duration(b.Seconds), ""
			if b.Iterations > 0 {
				b.Case += fmt.Sprintf(", %d iterations", b.Iterations)
			}
			if b.DeviceBytes > 0 {
				memory = figure(b.DeviceBytes/1e9) + " GB"
			}
			if i == 0 {
				text += row(name, b.Case, time, memory, "", "", "")
				continue
			}
			growth := ""
			if small.DeviceBytes > 0 {
				growth = figure(b.DeviceBytes / small.DeviceBytes)
			}
			text += row("", b.Case, time, memory, figure(b.points()/small.points()), figure(b.Seconds/small.Seconds), growth)
		}
	}
	return table(text, "Name", "Case", "Time", "Device memory", "Times the points", "Times the time", "Times the memory")
}

func rankTable(m *measurements) (string, error) {
	runs := slices.DeleteFunc(m.section("ranks"), func(r run) bool { return len(r.Results) == 0 })
	slices.SortFunc(runs, func(a, b run) int { return cmp.Compare(a.Ranks, b.Ranks) })
	if len(runs) == 0 || runs[0].Ranks != 1 {
		return "", errNotMeasured
	}
	alone := runs[0].Results[0]
	text := fmt.Sprintf("`wave` on %s, with one thread a rank, on: %s.\n\n", strings.ReplaceAll(alone.Case, "^3", "³"), m.CPU)
	text += header("Ranks", "A step", "Mpoints/s", "Speed-up", "Efficiency", "Copy rate")
	for _, r := range runs {
		b := r.Results[0]
		speedup := alone.Seconds / b.Seconds
		text += row(fmt.Sprint(r.Ranks), duration(b.Seconds), figure(b.points()/b.Seconds/1e6), figure(speedup),
			percent(speedup/float64(r.Ranks)), figure(r.CopyRate)+" GB/s")
	}
	return text, nil
}

// cpuTable sets the first case of each of halogo's runs on the CPU beside Devito's.
func cpuTable(m *measurements) (string, error) {
	text, copyRate := "", 0.0
	for _, r := range m.section("cpu") {
		if len(r.Results) == 0 || r.Results[0].Peer != "" {
			continue
		}
		copyRate = max(copyRate, r.CopyRate)
		ours := r.Results[0]
		var theirs, ratio string
		for _, p := range m.results("cpu", ours.Name) {
			if p.Peer != "" && strings.HasPrefix(ours.Case, p.Case) {
				theirs, ratio = figure(p.points()/p.Seconds/1e9), figure(p.Seconds/ours.Seconds)
			}
		}
		text += row(code(ours.Name), ours.Case, figure(ours.points()/ours.Seconds/1e9), theirs, ratio)
	}
	if text == "" {
		return "", errNotMeasured
	}
	return fmt.Sprintf("%s, with a copy rate of %s GB/s.\n\n", m.CPU, figure(copyRate)) +
		header("Name", "Case", "halogo, Gpoints/s", "Devito, Gpoints/s", "Times as fast") + text, nil
}
