package wave

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strings"
)

var (
	timeName    = regexp.MustCompile(`^(t|times?|twt|[mµμun]?s|m?secs?|(milli|micro)?seconds?)$`)
	counterName = regexp.MustCompile(`^(|unnamed|index|idx|i|n|no|nr|id|samples?)$`)
	timeUnit    = regexp.MustCompile(`(\d[ -]?|/|')?(\pL+)( ?=|\^?-1)?`)
	aboutTime   = regexp.MustCompile(`(?i)\b(t|times?|units?)\b`)
)

// sampleTable is the numbers of a wavelet's text, and the lines above them.
type sampleTable struct {
	doubts
	above, rows []line
	separator   rune
	titles      []line // those above the header, if there is one
	timeName    string // in the header
}

// readSamples reads amplitudes, with or without their times. An interval that is not 0 replaces the times' own.
func readSamples(text io.Reader, interval float64) (signature, error) {
	var t sampleTable
	if err := eachRecord(text, t.add); err != nil {
		return signature{}, err
	}
	if t.rows == nil {
		return signature{}, errors.New("it holds no line of plain numbers: keep only the times and the amplitudes")
	}
	if t.hasDecimalCommas() {
		t.separator = ';'
	}
	columns, err := t.columns()
	switch {
	case err != nil:
		return signature{}, err
	case len(columns) == 1, len(t.rows) == 1:
		return signature{interval: interval, samples: slices.Concat(columns...)}, nil
	}
	time, amplitude, err := t.roles(len(columns))
	if err != nil {
		return signature{}, err
	}
	w, err := t.timing(columns[time], interval)
	w.samples = columns[amplitude]
	return w, err
}

// add sorts the lines. The first with nothing but numbers settles the separator.
func (t *sampleTable) add(l line) error {
	switch {
	case strings.Trim(l.text, separators+`"`) == "":
		return nil
	case len(t.above) > mostTitles || len(t.rows) >= mostSamples:
		return l.errorf("there are too many lines for a wavelet")
	case l.isComment() && t.rows != nil:
		return nil
	case t.rows == nil && !l.isComment():
		t.separator = separatorOfNumbers(l)
	}
	if t.separator == 0 {
		t.above = append(t.above, l)
	} else {
		t.rows = append(t.rows, l)
	}
	return nil
}

// separatorOfNumbers returns the one that cuts the line into several numbers, or else any that leaves one, or 0.
func separatorOfNumbers(l line) (found rune) {
	for _, separator := range separators {
		row, _ := l.cells(separator, 1)
		switch {
		case len(row) == 0 || count(row, isNumber) < len(row):
		case len(row) > 1:
			return separator
		default:
			found = cmp.Or(found, separator)
		}
	}
	return found
}

// hasDecimalCommas reports whether each row is one number, and what precedes the commas cannot be times.
func (t *sampleTable) hasDecimalCommas() bool {
	rising, last := true, math.Inf(-1)
	for _, l := range t.rows {
		before, _, _ := strings.Cut(strings.TrimSpace(l.text), ",")
		if strings.Contains(l.text, ".") || !isNumber(l.text) {
			return false
		}
		x, _ := number(before)
		rising, last = rising && x > last, x
	}
	return !rising
}

func (t *sampleTable) columns() (columns [][]float64, err error) {
	for i, l := range t.above { // a mistyped first row must not pass for a title
		row, _ := l.cells(t.separator, 1)
		values := count(row, meantAsValue.MatchString)
		if !l.isComment() && values > 0 && (values == len(row) || i == len(t.above)-1 && count(row, isNumber) > 0) {
			return nil, l.errorf("%.60q is not plain numbers; if the line is a title, begin it with #", l.text)
		}
	}
	for _, l := range t.rows {
		row, _ := l.cells(t.separator, max(1, len(columns)))
		if columns == nil {
			columns = make([][]float64, len(row))
		}
		if len(row) != len(columns) {
			return nil, l.errorf("%.60q must have %d numbers, as line %d has", l.text, len(columns), t.rows[0].number)
		}
		for i, cell := range row {
			x, ok := number(cell)
			if !ok || math.IsNaN(x-x) {
				return nil, l.errorf("%.60q is not a plain number, without a unit or a mark for thousands", cell)
			}
			t.seeMark(line{l.number, cell}, t.separator)
			columns[i] = append(columns[i], x)
		}
	}
	return columns, t.settle(nil, 1, nil)
}

// roles finds the columns of the times and the amplitudes by the header. Two without one are in that order.
func (t *sampleTable) roles(columns int) (time, amplitude int, err error) {
	for at, l := range slices.Backward(t.above) {
		names := headerOf(l, t.separator, nil).names
		time = slices.IndexFunc(names, func(name string) bool {
			return len(words(name)) > 0 && timeName.MatchString(words(name)[0])
		})
		var others []int
		for i, name := range names {
			if i != time && (columns == 2 || !counterName.MatchString(strings.Join(words(name), " "))) {
				others = append(others, i)
			}
		}
		if len(names) == columns && time >= 0 && len(others) == 1 && count(names, isNumber) == 0 {
			t.titles, t.timeName = t.above[:at], names[time]
			return time, others[0], nil
		}
	}
	if columns > 2 {
		return 0, 0, t.rows[0].errorf("it has %d columns: keep only the times and the amplitudes", columns)
	}
	t.titles = t.above
	return 0, 1, nil
}

// timing checks that the times rise evenly, but for rounding, and puts them in seconds.
func (t *sampleTable) timing(times []float64, interval float64) (signature, error) {
	step := (times[len(times)-1] - times[0]) / float64(len(times)-1)
	for i, x := range times {
		uneven := i > 0 && math.Abs(x-times[i-1]-step) > step/2
		if uneven || !(math.Abs(x-times[0]-float64(i)*step) < step/4) {
			return signature{}, t.rows[i].errorf("the times must rise in even steps, and %v does not", x)
		}
	}
	unit := t.unit()
	const longest = 0.02 // of intervals that are surely in seconds
	switch {
	case interval != 0 && unit != 0 && math.Abs(step*unit-interval) > 1e-3*interval:
		return signature{}, fmt.Errorf("its times are %.6g s apart, and --wavelet-dt is %v", step*unit, interval)
	case interval != 0:
		return signature{start: times[0] / step * interval, interval: interval}, nil
	case unit == 0 && step > longest:
		return signature{}, fmt.Errorf("its times are %.6g apart, which may not be seconds: "+
			"give --wavelet-dt in s, or a header such as \"time (ms), amplitude\"", step)
	}
	return signature{start: times[0] * cmp.Or(unit, 1), interval: step * cmp.Or(unit, 1)}, nil
}

// unit returns that of the times, or 0: from their column's name, or else from the last title that speaks of time.
func (t *sampleTable) unit() float64 {
	unit := durationIn(t.timeName)
	for _, l := range slices.Backward(t.titles) {
		if aboutTime.MatchString(l.text) {
			unit = cmp.Or(unit, durationIn(l.text))
		}
	}
	return unit
}

// durationIn returns the first unit of time in a text, or 0. Those of amounts, rates and assignments do not count.
func durationIn(text string) (unit float64) {
	for _, match := range timeUnit.FindAllStringSubmatch(hump.ReplaceAllString(text, "$1 $2"), -1) {
		if match[1]+match[3] == "" {
			unit = cmp.Or(unit, unitIn(durations, match[2]))
		}
	}
	return unit
}
