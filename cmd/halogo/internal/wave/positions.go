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

	"github.com/halogo/halogo/cmd/halogo/internal/cli"
)

// positionReader reads a list of positions. Below the header, a line is a comment, a position or an error.
type positionReader struct {
	header
	doubts
	inside    func(position []float64) error
	axes      []string
	above     []line // the first position
	separator rune   // 0 until then
	values    []float64
}

const mostTitles, mostValues = 1000, 1 << 26

var (
	plainComment = regexp.MustCompile(`^\s*(([#%!]|//) +\D|##)`)
	ruleOrUnits  = regexp.MustCompile(`(?i)^[\s|,;:+]*[-=_]{3}[-=_\s|,;:+]*$|^\D*(\b(m|met(er|re)s?)\b\D*){2}$`)
	unitName     = regexp.MustCompile(`(?i)(^|[^a-z])(units?|uom)\W*$`)
	summary      = regexp.MustCompile(`(?i)^((sub|grand )?totals?|sum|mean|average):?$`)
	otherUnit    = regexp.MustCompile(`^(km|k?ft(US)?|feet|mi|cm|mm)$`)
	digit        = regexp.MustCompile(`\d`)
	meantAsValue = regexp.MustCompile(`(?i)^[-+.(~<>]*\d|^([-?.]+|#.+|n\.?/?[ad]\.?|nan|null|none|tbd|unknown|missing)$`)
)

// readPositions returns the coordinates of one position after another. What could mean two things is an error.
func readPositions(text io.Reader, axes int, inside func([]float64) error) ([]float64, error) {
	r := &positionReader{inside: inside, axes: axesOf[axes]}
	r.header = header{names: r.axes, columns: []int{0, 1, 2}[:axes]}
	err := eachRecord(text, r.read)
	switch {
	case err != nil || r.values != nil:
		return r.values, cmp.Or(err, r.settle(r.values, axes, inside))
	case r.above != nil:
		l := r.above[len(r.above)-1]
		return nil, l.errorf("%.60q is not %d plain numbers, and the file holds no position", l.text, axes)
	}
	return nil, errors.New("it holds no position")
}

func (r *positionReader) read(l line) error {
	switch {
	case strings.Trim(l.text, separators+`"`) == "":
		return nil
	case r.separator != 0:
		return r.row(l)
	case l.isComment() && len(r.above) > mostTitles/2:
		return r.seeProse(l)
	case len(r.above) > mostTitles:
		return l.errorf("there is still no position")
	}
	r.separator = r.separatorOf(l)
	if r.separator != 0 {
		return r.begin(l)
	}
	r.above = append(r.above, l)
	return nil
}

// separatorOf returns 0 unless the line has the numbers of a position.
func (r *positionReader) separatorOf(l line) (found rune) {
	for _, separator := range separators {
		row, _ := l.cells(separator, 2)
		whole, _ := l.cells(separator, math.MaxInt)
		enough := count(whole, isNumber) >= len(r.axes)
		switch {
		case l.isComment() && l.text[0] != '"':
		case len(row) > 1 && count(row, isNumber) == len(row), enough && findHeader(r.above, separator, r.axes) >= 0:
			return separator
		case enough && separator != ' ':
			found = cmp.Or(found, separator)
		}
	}
	return found
}

// begin finds the header, and makes sure that no line above the first position was meant as one.
func (r *positionReader) begin(first line) error {
	at := findHeader(r.above, r.separator, r.axes)
	for i, l := range r.above {
		var err error
		switch below := at >= 0 && i > at && !r.above[at].isComment(); {
		case i == at:
			r.header = headerOf(l, r.separator, r.axes)
			err = cmp.Or(r.check(r.axes), r.seeUnits(l))
		case ruleOrUnits.MatchString(l.text), l.isComment() && !below:
			err = r.seeProse(l)
		case below:
			err = r.row(l)
		default:
			err = cmp.Or(r.title(l, i < at), r.seeProse(l))
		}
		if err != nil {
			return err
		}
	}
	row, _ := first.cells(r.separator, len(r.axes))
	cure := "put a header such as " + strings.Join(r.axes, ",")
	switch {
	case at < 0 && !slices.IsSorted(r.spoken):
		return first.errorf("the lines above speak of %s, in that order: %s above it", strings.Join(r.spoken, ","), cure)
	case at < 0 && slices.Equal(row, []string{"0", "1", "2"}[:len(r.axes)]):
		return first.errorf("it may be a position, or pandas' numbers of the columns: %s above it, or in its place", cure)
	}
	return r.row(first)
}

// title refuses a line that may be a mistyped position, or may name columns that are not the axes.
func (r *positionReader) title(l line, aboveHeader bool) error {
	row, _ := l.cells(r.separator, math.MaxInt)
	values := count(row, meantAsValue.MatchString)
	switch {
	case aboveHeader && values >= len(r.axes):
		return l.errorf("%.60q looks like a position, but stands above the header", l.text)
	case aboveHeader:
	case values > 0, count(row, digit.MatchString) > 1, len(assignment.FindAllString(l.text, 2)) > 1:
		if err := r.row(l); err != nil {
			return fmt.Errorf("%w; if the line is a title, begin it with #", err)
		}
	default:
		if h := headerOf(l, r.separator, r.axes); len(h.names) == len(r.axes) {
			h.columns = r.columns
			return h.check(r.axes)
		}
	}
	return nil
}

// row reads a line below the header. What begins as a comment may be a row if the first column is not a coordinate.
func (r *positionReader) row(l line) error {
	separator, unit := r.separator, slices.IndexFunc(r.names, unitName.MatchString)
	if separator == '\t' && len(r.names) == len(r.axes) { // with no names to hold them, any blanks may align numbers
		separator = ' '
	}
	row, comment := l.cells(separator, max(slices.Max(r.columns), unit)+1)
	valueless := func(i int) bool { return i == 0 || i >= len(row) || !meantAsValue.MatchString(row[i]) }
	switch {
	case l.isComment() && (plainComment.MatchString(l.text) || slices.ContainsFunc(r.columns, valueless)):
		if h := headerOf(l, separator, r.axes); len(h.names) == len(r.names) && !slices.Contains(h.columns, -1) &&
			!slices.Equal(h.columns, r.columns) {
			return l.errorf("it names the columns in another order than the lines above have")
		}
		return r.seeProse(l)
	case l.isComment() && l.text[0] != '"':
		return l.errorf("%.60q may be a row or a comment: quote the name, or begin the comment with ##", l.text)
	case len(row) > len(r.names) || len(row) <= slices.Max(r.columns): // more cells may be the halves of decimal numbers
		return l.errorf("%.60q has %s, but must have %d: the model has %d axes, and other columns need a header",
			l.text, cli.Count(len(row), "value"), len(r.names), len(r.axes))
	case unit >= 0 && unit < len(row) && row[unit] != "" && unitIn(lengths, row[unit]) != 1,
		slices.ContainsFunc(row, otherUnit.MatchString):
		return l.errorf("%.60q has another unit, but positions must be in metres", l.text)
	case slices.ContainsFunc(row, summary.MatchString):
		return l.errorf("%.60q sums up the positions, and is not one: remove it", l.text)
	case len(r.values) >= mostValues:
		return l.errorf("there are too many positions")
	}
	for _, column := range r.columns {
		x, ok := number(row[column])
		if !ok {
			return l.errorf("%.60q is not a plain number, without a unit or a mark for thousands", row[column])
		}
		r.seeMark(line{l.number, row[column]}, r.separator)
		r.values = append(r.values, x)
	}
	if err := r.inside(r.values[len(r.values)-len(r.axes):]); err != nil {
		return l.errorf("%w", err)
	}
	return r.seeUnits(comment)
}
