package wave

import (
	"math"
	"regexp"
	"slices"
	"strings"
)

// header says where a row has what.
type header struct {
	line
	names   []string
	named   []string // the axis of each column, or ""
	columns []int    // of each axis, or -1
}

var (
	commentStart = regexp.MustCompile(`(?i)^\s*"?([#%!]+|//)(.*[:=]|\s*columns?\b)?\s*`)
	remark       = regexp.MustCompile(`\s(#|//)\s.*`)
	assignment   = regexp.MustCompile(`(?i)(\pL+ *[=:]|\b[xyz] ) *[-+.]*\d`) // such as x=100, which names no column
	bracketed    = regexp.MustCompile(`\s*[(\[][^)\]]*[)\]]`)
	punctuation  = regexp.MustCompile(`\s*[,;|]\s*|\s+`)

	// These match the words of a column's name, and its brackets.
	noDistance = regexp.MustCompile(`\b(lon|lng|longitude|lat|latitude|deg\w*|elev\w*|height|alt|altitude|up|index|idx|` +
		`i[xyz]|px|pixels?|[un]m)\b|[µμ]m| in$|^(id|no|nr|name|station|channel|[ijk])$`)
	inMetres = regexp.MustCompile(
		`(?i)^$|^\D*[\[(_](m|met(er|re)s?|[xyz]|east\w*|north\w*|depth|down|local|model|utm)[\])_]`)
)

// headerOf reads a line as a header. One in a comment may have a label, such as "columns:", and any separator.
func headerOf(l line, separator rune, axes []string) header {
	text := remark.ReplaceAllString(commentStart.ReplaceAllString(l.text, ""), "")
	text = bracketed.ReplaceAllStringFunc(text, func(s string) string {
		return punctuation.ReplaceAllString(strings.TrimSpace(s), "_")
	})
	if commentStart.MatchString(l.text) {
		text = punctuation.ReplaceAllString(text, string(separator))
	}
	h := header{line: l}
	h.names, _ = line{text: text}.cells(separator, math.MaxInt)
	for _, name := range h.names {
		h.named = append(h.named, axisNamed(assignment.ReplaceAllString(name, ""), axisOf))
	}
	h.columns = places(axes, h.named)
	return h
}

// findHeader returns the index of the last line that names all axes,
// or else of such a comment that names nothing more, or -1.
func findHeader(above []line, separator rune, axes []string) (index int) {
	index = -1
	for i, l := range slices.Backward(above) {
		switch h := headerOf(l, separator, axes); {
		case slices.Contains(h.columns, -1):
		case !commentStart.MatchString(l.text):
			return i
		case len(h.names) == len(axes):
			index = max(index, i)
		}
	}
	return index
}

// check refuses a column that holds something other than its coordinate.
func (h header) check(axes []string) error {
	if named := strings.Fields(strings.Join(h.named, " ")); len(named) > len(axes) {
		return h.errorf("it names %s, but the model has %s", strings.Join(named, ","), strings.Join(axes, ","))
	}
	for i, axis := range axes {
		name, other := h.names[h.columns[i]], h.named[h.columns[i]]
		if other != axis && slices.Contains(axes, other) {
			return h.errorf("it has %s in column %d: name the columns %s", other, i+1, strings.Join(axes, ","))
		}
		if noDistance.MatchString(strings.Join(words(name), " ")) || !inMetres.MatchString(bracketed.FindString(name)) {
			return h.errorf("the column %.60q must be %s in metres from the model's first point, with z down", name, axis)
		}
	}
	return nil
}
