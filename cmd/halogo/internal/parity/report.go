package parity

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/halogo/halogo/cmd/halogo/internal/cli"
)

const (
	passed  = "ok"
	failed  = "failed"
	skipped = "skipped"
)

// finding is what one check says of one kernel.
type finding struct {
	Error   *float64 `json:"error"` // nil if there is no finite one
	Limit   float64  `json:"limit"`
	Verdict string   `json:"verdict"`
	Reason  string   `json:"reason,omitempty"`
}

// severity orders findings: those that pass by the share of their limit that they use, then all that fail.
func (f finding) severity() float64 {
	switch {
	case f.Verdict == failed:
		return 2
	case f.Verdict == skipped || *f.Error == 0:
		return 0
	}
	return *f.Error / f.Limit
}

// line is a kernel with its worst finding.
type line struct {
	Name  string   `json:"name"`
	Types []string `json:"types"`
	finding
}

type report struct {
	cli.Machine
	Kernels []line `json:"kernels"` // by name
}

func (r *report) add(kernel, element string, f finding) {
	i, known := slices.BinarySearchFunc(r.Kernels, kernel, func(l line, name string) int { return strings.Compare(l.Name, name) })
	if !known {
		r.Kernels = slices.Insert(r.Kernels, i, line{Name: kernel, finding: f})
	}
	l := &r.Kernels[i]
	if !slices.Contains(l.Types, element) {
		l.Types = append(l.Types, element)
	}
	if f.severity() > l.severity() {
		l.finding = f
	}
}

func (r *report) with(verdict string) (names []string) {
	for _, l := range r.Kernels {
		if l.Verdict == verdict {
			names = append(names, l.Name)
		}
	}
	return names
}

// failure is the command's error, if any kernel failed.
func (r *report) failure() error {
	if names := r.with(failed); len(names) > 0 {
		return fmt.Errorf("%s failed: %s", cli.Count(len(names), "kernel"), strings.Join(names, ", "))
	}
	return nil
}

func (r *report) String() string {
	rows := "kernel\ttypes\terror\tlimit\tverdict\n"
	for _, l := range r.Kernels {
		numbers, verdict := "-\t-", l.Verdict
		if l.Error != nil {
			numbers = fmt.Sprintf("%.2g\t%.2g", *l.Error, l.Limit)
		}
		if l.Reason != "" {
			verdict += ": " + l.Reason
		}
		rows += fmt.Sprintf("%s\t%s\t%s\t%s\n", l.Name, strings.Join(l.Types, ","), numbers, verdict)
	}
	var table strings.Builder
	w := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
	_, _ = w.Write([]byte(rows)) // a Builder takes everything
	_ = w.Flush()
	return fmt.Sprintf("%s\n%s: %d ok, %d failed, %d skipped\n", &table, r.Machine,
		len(r.with(passed)), len(r.with(failed)), len(r.with(skipped)))
}
