package main

import (
	"fmt"
	"slices"
	"strings"
)

// messageTable has a column for each launcher. One that is not CUDA-aware lacks the rows of the device.
func messageTable(m *measurements) (string, error) {
	cases := m.distinct("messages", func(b result) string { return b.Case })
	if len(cases) == 0 {
		return "", errNotMeasured
	}
	titles, runs := []string{"Message"}, m.section("messages")
	for _, r := range runs {
		titles = append(titles, code(r.Name), "Times C")
	}
	sizes := strings.NewReplacer("65536 bytes", "64 KiB", "1048576 bytes", "1 MiB", "16777216 bytes", "16 MiB")
	text := header(titles...)
	for _, name := range cases {
		cells := []string{sizes.Replace(name)}
		for _, r := range runs {
			var time, ratio string
			if i := slices.IndexFunc(r.Results, func(b result) bool { return b.Case == name }); i >= 0 {
				b := r.Results[i]
				time, ratio = duration(b.Seconds), fmt.Sprintf("%.3f", b.Seconds/b.InC)
			}
			cells = append(cells, time, ratio)
		}
		text += row(cells...)
	}
	return text, nil
}
