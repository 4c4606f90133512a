package main

import (
	"fmt"
	"slices"
	"strings"
)

// multigridTable has, for each problem, halogo's solves and then hypre's.
func multigridTable(m *measurements) (string, error) {
	names := m.distinct("multigrid", func(b result) string { return b.Name })
	if len(names) == 0 {
		return "", errNotMeasured
	}
	text := fmt.Sprintf("The CPU is: %s. A time includes the set-up, but not the assembly of a matrix.\n\n", m.CPU)
	text += header("Name", "Points", "Solver", "Time", "Iterations", "True residual", "Times as fast as hypre's best")
	for _, name := range names {
		title := code(name)
		for _, r := range m.section("multigrid") {
			for _, b := range r.Results {
				if b.Name == name {
					text += solveRow(m, title, r, b)
					title = ""
				}
			}
		}
	}
	return text, nil
}

func solveRow(m *measurements, title string, r run, b result) string {
	var solver, iterations, residual, ratio string
	switch {
	case b.Peer != "":
		solver = b.Peer + " (" + b.Form + ")"
	case r.Name == "cpu":
		solver = "halogo on the CPU"
	default:
		solver = "halogo on " + r.Device
	}
	if b.Iterations > 0 {
		iterations = fmt.Sprint(b.Iterations)
	}
	if b.Residual > 0 {
		residual = fmt.Sprintf("%.1e", b.Residual)
	}
	rivals := slices.DeleteFunc(m.results("multigrid", b.Name), func(p result) bool {
		return p.Peer == "" || p.points() != b.points()
	})
	if b.Peer == "" && len(rivals) > 0 {
		ratio = figure(slices.MinFunc(rivals, bySeconds).Seconds / b.Seconds)
	}
	cube, _, _ := strings.Cut(b.Case, " ")
	return row(title, strings.TrimSuffix(cube, ","), solver, duration(b.Seconds), iterations, residual, ratio)
}
