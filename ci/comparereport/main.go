// Comparereport turns the JSON file of ci/compare into Markdown tables and a plot.
//
//	go run ./ci/comparereport [--markdown docs/explanation/performance.md] [--plot docs/images/performance.png] compare.json
//
// The tables go to standard output, or into the Markdown file: each between the lines
// "<!-- compare:NAME -->" and "<!-- /compare:NAME -->".
// The names are benchmarks, peers, sizes, ranks, model, cpu, multigrid, flow, messages, gradient, particles and shots.
// A table whose section of ci/compare was not run is left as it is.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
)

func main() {
	markdown := flag.String("markdown", "", "the `file` whose marked tables to replace (default: print them)")
	picture := flag.String("plot", "", "the PNG `file` to write (default: none)")
	if flag.Parse(); flag.NArg() != 1 {
		fmt.Fprintln(os.Stderr, "usage: comparereport [--markdown FILE] [--plot FILE] COMPARE.json")
		os.Exit(2)
	}
	if err := report(flag.Arg(0), *markdown, *picture); err != nil {
		fmt.Fprintln(os.Stderr, "comparereport:", err)
		os.Exit(1)
	}
}

// report writes all that the measurements allow, and then returns what they lack.
func report(input, markdown, picture string) error {
	m, err := read(input)
	if err != nil {
		return err
	}
	var page string
	if markdown != "" {
		text, err := os.ReadFile(markdown)
		if err != nil {
			return err
		}
		page = string(text)
	}
	problems := m.failures()
	for _, b := range blocks {
		if len(m.section(b.section)) == 0 {
			continue
		}
		text, err := b.write(m)
		if err == nil && markdown == "" {
			fmt.Println(marked(b.name, text))
		} else if err == nil {
			page, err = splice(page, b.name, text)
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("the table %q is left as it was: %w", b.name, err))
		}
	}
	if markdown != "" {
		problems = append(problems, os.WriteFile(markdown, []byte(page), 0o644))
	}
	if picture != "" {
		problems = append(problems, writePlot(m, picture))
	}
	return errors.Join(problems...)
}

var blocks = []struct {
	name, section string
	write         func(*measurements) (string, error)
}{
	{"benchmarks", "bench", benchmarkTable},
	{"peers", "bench", peerTable},
	{"sizes", "sizes", sizeTable},
	{"ranks", "ranks", rankTable},
	{"model", "bench", modelTable},
	{"cpu", "cpu", cpuTable},
	{"multigrid", "multigrid", multigridTable},
	{"flow", "flow", flowTable},
	{"messages", "messages", messageTable},
	{"gradient", "bench", gradientTable},
	{"particles", "bench", particleTable},
	{"shots", "shots", shotTable},
}
