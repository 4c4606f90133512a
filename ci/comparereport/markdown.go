package main

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

func markers(name string) (begin, end string) {
	return "<!-- compare:" + name + " -->", "<!-- /compare:" + name + " -->"
}

func marked(name, text string) string {
	begin, end := markers(name)
	return begin + "\n" + text + "\n" + end
}

// splice replaces what lies between a name's markers. On an error it returns the page unchanged.
func splice(page, name, text string) (string, error) {
	begin, end := markers(name)
	before, rest, _ := strings.Cut(page, begin)
	_, after, found := strings.Cut(rest, end)
	if !found {
		return page, fmt.Errorf("the page needs the lines %s and %s", begin, end)
	}
	return before + marked(name, text) + after, nil
}

func header(cells ...string) string {
	return row(cells...) + strings.Repeat("|---", len(cells)) + "|\n"
}

// table refuses to have no rows, so that a failed run leaves the page's figures in place.
func table(rows string, titles ...string) (string, error) {
	if rows == "" {
		return "", errNotMeasured
	}
	return header(titles...) + rows, nil
}

func row(cells ...string) string {
	return "| " + strings.ReplaceAll(strings.Join(cells, " | "), "^3", "³") + " |\n"
}

func code(text string) string { return "`" + text + "`" }

// figure writes a number to three digits, or whole and with commas if it has more.
func figure(x float64) string {
	if x < 99.95 {
		rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'e', 2, 64), 64) // 9.996 has the decimals of 10
		return strconv.FormatFloat(x, 'f', 2-int(math.Floor(math.Log10(max(rounded, 1e-3)))), 64)
	}
	return whole(x)
}

func whole(x float64) string {
	text := strconv.FormatFloat(x, 'f', 0, 64)
	for i := len(text) - 3; i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

func duration(seconds float64) string {
	switch {
	case seconds >= 1:
		return figure(seconds) + " s"
	case seconds >= 0.01:
		return figure(seconds*1e3) + " ms"
	}
	return figure(seconds*1e6) + " µs"
}

func percent(share float64) string { return figure(100*share) + "%" }
