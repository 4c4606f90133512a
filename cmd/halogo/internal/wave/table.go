package wave

import (
	"encoding/csv"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/halogo/halogo/internal/lines"
)

// line is a line of a table that someone has typed or exported.
type line struct {
	number int
	text   string
}

// separators are in the order in which they are tried. The space stands for any run of blanks.
const separators = ";\t|, "

var (
	laterComment = regexp.MustCompile(`#|\s//|\s[%!].`)
	afterQuote   = regexp.MustCompile(`" +([,;|\t])`)
	failedCell   = regexp.MustCompile(`^"?#(N/A|NV|[A-Z/0]+[!?])($|[\s,;"|])|^#{3,}[,;\t|][#\d]`) // a spreadsheet's
	openQuote    = regexp.MustCompile(`(^|[,;|\t])"[^"]*$`)
	quotedRow    = regexp.MustCompile(`^[^"]*\d[,;|\s]+\d`)
	decimalComma = regexp.MustCompile(`^([-+]?\d+),(\d)`)
)

// eachRecord joins the lines that a quoted cell spans, unless that could hide a row.
func eachRecord(text io.Reader, do func(line) error) error {
	var l line
	_, err := lines.Each(text, func(number int, text string) error {
		switch {
		case l.text == "":
			l = line{number, text}
		case quotedRow.MatchString(text) || len(l.text) > 1<<12:
			return l.errorf("a quote is not closed")
		default:
			l.text += " " + text
		}
		unpaired := strings.Count(l.text, `"`)%2 == 1
		if unpaired && openQuote.MatchString(strings.ReplaceAll(l.text, `""`, "")) && !l.isComment() {
			return nil
		}
		defer func() { l.text = "" }()
		return do(l)
	})
	if err == nil && l.text != "" {
		return l.errorf("a quote is not closed")
	}
	return err
}

func (l line) isComment() bool {
	return commentStart.MatchString(l.text) && !failedCell.MatchString(l.text)
}

func (l line) errorf(format string, args ...any) error {
	return fmt.Errorf("line %d: %w", l.number, fmt.Errorf(format, args...))
}

// cells leaves out the empty ones at the end. A comment begins only after those needed, as a name may hold its mark.
func (l line) cells(separator rune, needed int) (row []string, comment line) {
	for _, at := range append(laterComment.FindAllStringIndex(l.text, 16), []int{len(l.text)}) {
		text := afterQuote.ReplaceAllString(l.text[:at[0]], `"$1`)
		if separator == ' ' {
			text = strings.Join(strings.Fields(text), " ")
		}
		r := csv.NewReader(strings.NewReader(text))
		r.Comma, r.LazyQuotes, r.TrimLeadingSpace = separator, true, separator != '\t'
		row, _ = r.Read() // with lazy quotes, only an empty text fails
		for i, cell := range slices.Backward(row) {
			row[i] = strings.Trim(cell, " \t\"'")
			if row[i] == "" && i == len(row)-1 {
				row = row[:i]
			}
		}
		comment = line{l.number, l.text[at[0]:]}
		if len(row) >= needed {
			break
		}
	}
	return row, comment
}

// number takes a comma between digits for a decimal point, and Fortran's D for an E.
func number(cell string) (float64, bool) {
	text := strings.Replace(strings.ToLower(decimalComma.ReplaceAllString(cell, "$1.$2")), "d", "e", 1)
	x, err := strconv.ParseFloat(text, 64)
	return x + 0, err == nil // the sum turns a negative zero into zero
}

func isNumber(cell string) bool {
	_, ok := number(strings.TrimSpace(laterComment.Split(cell, 2)[0]))
	return ok
}

func count(row []string, suits func(cell string) bool) int {
	return len(row) - len(slices.DeleteFunc(slices.Clone(row), suits))
}
