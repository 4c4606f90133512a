package wave

import (
	"encoding/binary"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// line is a line of a table that someone has typed or exported.
type line struct {
	number        int
	text, comment string
}

var (
	commentMark = regexp.MustCompile(`^"?[#%!]|(^|\s)//|\s#|[\d,;"]#`)
	cellError   = regexp.MustCompile(`(^|[\s,;"|])#(N/A|NV|[A-Z/0]+[!?]|#{2,})($|[,;\t"|])`) // a spreadsheet's, which is no comment
	typography  = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "", "\u200b", "", "\x1a", "",
		"\u00a0", " ", "\u202f", " ", "\u2212", "-", "\u201c", `"`, "\u201d", `"`)
)

// splitLines decodes UTF-8, or UTF-16 with a byte order mark.
func splitLines(data string) ([]line, error) {
	for mark, order := range map[string]binary.ByteOrder{"\xff\xfe": binary.LittleEndian, "\xfe\xff": binary.BigEndian} {
		if strings.HasPrefix(data, mark) {
			units := make([]uint16, len(data)/2)
			if _, err := binary.Decode([]byte(data), order, units); err != nil {
				return nil, err
			}
			data = string(utf16.Decode(units))
		}
	}
	if strings.Contains(data, "\x00") {
		return nil, errors.New("it is not text: save it as CSV in UTF-8")
	}
	var lines []line
	for text := range strings.SplitSeq(typography.Replace(data), "\n") {
		l := line{number: len(lines) + 1, text: strings.Trim(text, " ")}
		if at := commentMark.FindStringIndex(l.text); at != nil && !failedCell(l.text) {
			l.text, l.comment = strings.TrimRight(l.text[:at[1]], "#%!/"), l.text[at[1]:]
		}
		lines = append(lines, l)
	}
	return lines, nil
}

// failedCell reports a row with a spreadsheet's error. A rule of nothing but # is a comment.
func failedCell(text string) bool {
	at := cellError.FindStringIndex(text)
	return at != nil && !strings.Contains(text[:at[0]], "#") && strings.Trim(text, "# \t") != ""
}

// cells parts text at each separator outside quotes, or at each run of blanks if that is a space. Empty cells at the end are dropped.
func cells(text string, separator rune) (all []string) {
	start, quoted := 0, false
	add := func(end int) {
		if cell := strings.Trim(text[start:end], " \t\"'"); cell != "" || separator != ' ' {
			all = append(all, cell)
		}
	}
	for i, r := range text {
		if r == '"' {
			quoted = !quoted
		} else if !quoted && (r == separator || separator == ' ' && r == '\t') {
			add(i)
			start = i + 1
		}
	}
	for add(len(text)); len(all) > 0 && all[len(all)-1] == ""; {
		all = all[:len(all)-1]
	}
	return all
}

// separatorOf returns the one that yields the most numbers. In a tie, as of "1,5;2,5", commas are decimal.
func separatorOf(lines []line) (best rune) {
	const sample = 1000
	most := -1
	for _, separator := range ";\t ,|" {
		count, seen := 0, 0
		for i := 0; i < len(lines) && seen < sample; i++ {
			row := cells(lines[i].text, separator)
			count, seen = count+countNumbers(row), seen+min(1, len(row))
		}
		if count > most {
			best, most = separator, count
		}
	}
	return best
}

func countNumbers(row []string) (n int) {
	for _, cell := range row {
		if _, ok := number(cell); ok {
			n++
		}
	}
	return n
}

// number takes a comma between digits for a decimal point, and Fortran's D for an E.
func number(cell string) (float64, bool) {
	if i := strings.IndexByte(cell, ','); i > 0 && i+1 < len(cell) && unicode.IsDigit(rune(cell[i+1])) {
		cell = cell[:i] + "." + cell[i+1:]
	}
	x, err := strconv.ParseFloat(strings.Replace(strings.ToLower(cell), "d", "e", 1), 64)
	return x + 0, err == nil // the sum turns a negative zero into zero
}
