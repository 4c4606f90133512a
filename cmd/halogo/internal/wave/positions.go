package wave

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/halogo/halogo/cmd/halogo/internal/cli"
)

var (
	word      = regexp.MustCompile(`[a-z]+`)
	bracketed = regexp.MustCompile(`\s*[(\[][^)\]]*[)\]]`)
	otherUnit = regexp.MustCompile(`(?i)(?:^|[^a-z])(km|cm|mm|ft|feet|kilomet(?:er|re)s?)(?:$|[^a-z])`)
	thousands = regexp.MustCompile(`^\+?[1-9]\d{0,2},\d{3}$`)
	numeric   = regexp.MustCompile(`^[-+.]?\d`)

	axisNames = map[string]string{
		"x": "x", "rx": "x", "gx": "x", "easting": "x", "y": "y", "ry": "y", "gy": "y", "northing": "y", "z": "z", "rz": "z", "gz": "z", "depth": "z",
	}
)

// parsePositions reads one position a line, each of which must pass the check. What could mean two things is an error.
func parsePositions(data string, axes int, check func([]float64) error) (positions [][]float64, err error) {
	lines, err := splitLines(data)
	if err != nil {
		return nil, err
	}
	separator := separatorOf(lines)
	first := firstRow(lines, separator, axes)
	if first < 0 {
		return nil, errors.New("it holds no position")
	}
	columns, width, err := findColumns(lines[:first], separator, axes)
	if err != nil {
		return nil, err
	}
	var marks decimalMarks
	var rows []int // the line of each position
	for _, l := range lines[first:] {
		row := cells(l.text, separator)
		if len(row) == 0 {
			continue
		}
		// Unnamed cells beyond the header's may be the halves of numbers with decimal commas.
		if len(row) > width || len(row) <= slices.Max(columns) {
			return nil, fmt.Errorf("line %d: %.60q has %s, but must have %d; the model has %d axes", l.number, l.text, cli.Count(len(row), "value"), width, axes)
		}
		position := make([]float64, axes)
		for axis, column := range columns {
			var ok bool
			if position[axis], ok = number(row[column]); !ok {
				return nil, fmt.Errorf("line %d: %.60q is not a plain number, without a unit or a mark for thousands", l.number, row[column])
			}
			marks.see(row[column], l.number, separator)
		}
		positions, rows = append(positions, position), append(rows, l.number)
	}
	if err := marks.check(); err != nil {
		return nil, err
	}
	for i, position := range positions {
		if err := check(position); err != nil {
			return nil, fmt.Errorf("line %d: %w", rows[i], err)
		}
	}
	return positions, nil
}

// firstRow returns the index of the first line that is meant as a position, even if it is mistyped, or -1.
func firstRow(lines []line, separator rune, axes int) int {
	start := 0
	for i, l := range lines {
		row := cells(l.text, separator)
		if n := countNumbers(row); n >= axes {
			break
		} else if names := namesOf(l.text, separator); n == 0 && slices.Contains(names, "x") && slices.Contains(names, "z") {
			start = i + 1 // titles above a header may hold numbers
		}
	}
	for i := start; i < len(lines); i++ {
		if row := cells(lines[i].text, separator); countNumbers(row) > 0 || failedCell(lines[i].text) || len(row) > 0 && numeric.MatchString(row[0]) {
			return i
		}
	}
	return -1
}

// namesOf returns "x", "y", "z" or "" for each cell of a header.
func namesOf(text string, separator rune) []string {
	names := cells(bracketed.ReplaceAllString(strings.ToLower(text), ""), separator)
	for i, cell := range names {
		names[i] = ""
		for _, w := range word.FindAllString(cell, -1) {
			if name, ok := axisNames[w]; ok {
				names[i] = name
			}
		}
	}
	return names
}

// findColumns returns the column of each axis, and how many there are: as the last header that names all axes has it, or else in order.
func findColumns(above []line, separator rune, axes int) (columns []int, width int, err error) {
	wanted := map[int][]string{2: {"x", "z"}, 3: {"x", "y", "z"}}[axes]
	for _, l := range slices.Backward(above) {
		text := l.text
		if text == "" && len(namesOf(l.comment, separator)) == axes { // as NumPy writes a header; anything longer is prose
			text = l.comment
		}
		if unit := otherUnit.FindStringSubmatch(text); unit != nil {
			return nil, 0, fmt.Errorf("line %d speaks of %s, but positions must be in metres", l.number, unit[1])
		}
		names, found := namesOf(text, separator), []int(nil)
		for _, name := range wanted {
			found = append(found, slices.Index(names, name))
		}
		named := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == "" })
		if complete := slices.Min(found) >= 0; complete && len(named) > axes {
			return nil, 0, fmt.Errorf("line %d names the coordinates %s, but the model has %s", l.number, strings.Join(named, ","), strings.Join(wanted, ","))
		} else if complete {
			return found, len(names), nil
		}
		for axis, column := range found {
			if column >= 0 && column != axis && len(names) == axes && l.text != "" {
				return nil, 0, fmt.Errorf("line %d has %s in column %d: name the columns %s", l.number, wanted[axis], column+1, strings.Join(wanted, ","))
			}
		}
	}
	return []int{0, 1, 2}[:axes], axes, nil
}

// decimalMarks finds out whether a comma or a point may stand for thousands.
type decimalMarks struct {
	point, comma, doubtful string // the first number of each kind, with its line
}

func (m *decimalMarks) see(cell string, line int, separator rune) {
	kind := &m.point
	switch {
	case separator != ';' && thousands.MatchString(cell):
		kind = &m.doubtful
	case strings.Contains(cell, ","):
		kind = &m.comma
	case !strings.Contains(cell, "."):
		return
	}
	if *kind == "" {
		*kind = fmt.Sprintf("line %d: %q", line, cell)
	}
}

func (m *decimalMarks) check() error {
	if m.comma != "" && m.point != "" {
		return fmt.Errorf("%s has a point, but %s a comma: use one decimal mark, and none for thousands", m.point, m.comma)
	} else if m.doubtful != "" && m.comma == "" {
		return fmt.Errorf("%s may have a decimal comma or one for thousands: use a decimal point, and no mark for thousands", m.doubtful)
	}
	return nil
}
