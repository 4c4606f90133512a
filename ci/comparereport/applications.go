package main

import "strings"

// gradientTable gives each gradient's time in forward runs, which are its baseline.
func gradientTable(m *measurements) (string, error) {
	var rows string
	for _, b := range m.results("bench", "gradient") {
		rows += row(b.Case, duration(b.BaselineSeconds), duration(b.Seconds), figure(b.Seconds/b.BaselineSeconds))
	}
	return table(rows, "Case", "A forward run", "A gradient", "Cost in forward runs")
}

func particleTable(m *measurements) (string, error) {
	var rows string
	for _, b := range m.results("bench", "particles") {
		rows += row(b.Case, duration(b.Seconds), figure(1e3*b.PointRate), figure(b.DeviceBytes/1e9)+" GB")
	}
	return table(rows, "Case", "A step", "Million particles a second", "Device memory")
}

// shotTable has the summaries of halogo wave, whose time is that of the whole loop.
func shotTable(m *measurements) (string, error) {
	var rows string
	for _, r := range m.section("shots") {
		for _, b := range r.Results {
			var sides []string
			for _, n := range b.Grid {
				sides = append(sides, whole(n))
			}
			var memory string
			if b.DeviceBytes > 0 {
				memory = figure(b.DeviceBytes/1e6) + " MB"
			}
			rows += row(r.Name, strings.Join(sides, "×"), whole(b.Steps), duration(b.Seconds/b.Steps), memory)
		}
	}
	return table(rows, "Model", "Points, with padding", "Steps", "A step", "Device memory")
}
