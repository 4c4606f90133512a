// Package market is the Matrix Market format. It reads small real matrices, and writes the lines of any sparse one.
package market

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/mat"

	"github.com/halogo/halogo/internal/lines"
)

// Read reads a matrix. Repeated entries add. An error names the line.
func Read(r io.Reader) (*mat.Dense, error) {
	if r == nil {
		return nil, errors.New("the reader is nil")
	}
	m := &market{}
	number, err := lines.Each(r, func(_ int, line string) error { return m.read(strings.ToLower(line)) })
	if err == nil {
		err = m.end()
	}
	if err != nil {
		return nil, fmt.Errorf("line %d: %w", max(1, number), err)
	}
	return m.dense, nil
}

// market is a file that is being read.
type market struct {
	format, field, symmetry string
	dense                   *mat.Dense
	got, want               int
	row, column             int // of an array's next value
	triangle                int // 1 or -1, once a symmetric file has had an entry above or below the diagonal
}

const banner = `"%%MatrixMarket matrix coordinate real general"`

func (m *market) read(line string) error {
	if m.format == "" && strings.HasPrefix(strings.TrimLeft(strings.TrimSpace(line), "% \t"), "matrixmarket") {
		return m.header(strings.Fields(strings.TrimLeft(strings.TrimSpace(line), "% \t")))
	}
	line, _, _ = strings.Cut(line, "%")
	switch words := strings.Fields(line); {
	case len(words) == 0:
		return nil
	case m.format == "":
		return errors.New("expected a header, such as " + banner)
	case m.dense == nil:
		return m.size(words)
	case m.format == "coordinate":
		return m.entry(words)
	default:
		return m.value(words)
	}
}

func (m *market) header(words []string) error {
	if len(words) != 5 {
		return errors.New("expected a header of five words, such as " + banner)
	}
	for i, allowed := range []string{
		"matrix", "coordinate array", "real double integer unsigned-integer pattern",
		"general symmetric skew-symmetric hermitian",
	} {
		if list := strings.Fields(allowed); !slices.Contains(list, words[i+1]) {
			return fmt.Errorf("the header has %q, where an operator has %s", words[i+1], strings.Join(list, " or "))
		}
	}
	m.format, m.field, m.symmetry = words[2], words[3], words[4]
	switch {
	case m.format == "array" && m.field == "pattern":
		return errors.New("an array cannot be a pattern")
	case m.field == "unsigned-integer" && m.symmetry == "skew-symmetric": // its writer's negation has wrapped around
		return errors.New("an unsigned matrix cannot be skew-symmetric: save it as general")
	case m.symmetry == "hermitian":
		m.symmetry = "symmetric"
	}
	return nil
}

// whole reads numbers from least to most.
func whole(what string, words []string, least int, most ...int) ([]int, error) {
	numbers := make([]int, len(most))
	for i := range most {
		var err error
		if numbers[i], err = strconv.Atoi(words[i]); err != nil || numbers[i] < least || numbers[i] > most[i] {
			return nil, fmt.Errorf("the %s %q is not a whole number from %d to %d", what, words[i], least, most[i])
		}
	}
	return numbers, nil
}

func (m *market) size(words []string) error {
	const most = 1 << 24
	if m.format == "array" && len(words) != 2 {
		return errors.New("expected the numbers of rows and columns")
	} else if m.format == "coordinate" && len(words) != 3 {
		return errors.New("expected the numbers of rows, columns and entries")
	}
	size, err := whole("size", words, 1, most, most)
	if err != nil {
		return err
	}
	rows, columns := size[0], size[1]
	switch {
	case rows*columns > most:
		return fmt.Errorf("%d by %d is over 2^24 places, too many for an operator", rows, columns)
	case m.symmetry != "general" && rows != columns:
		return fmt.Errorf("a %s matrix cannot be %d by %d", m.symmetry, rows, columns)
	case m.format == "coordinate":
		if size, err = whole("count", words[2:], 0, math.MaxInt32); err != nil {
			return err
		}
		m.want = size[0]
	default:
		below := rows * (rows - 1) / 2
		m.want = map[string]int{"general": rows * columns, "symmetric": below + rows, "skew-symmetric": below}[m.symmetry]
		m.row = m.top()
	}
	m.dense = mat.NewDense(rows, columns, nil)
	return nil
}

// top returns the first row that an array lists of its current column.
func (m *market) top() int {
	return map[string]int{"general": 0, "symmetric": m.column, "skew-symmetric": m.column + 1}[m.symmetry]
}

func (m *market) entry(words []string) error {
	if m.field == "pattern" && len(words) != 2 {
		return errors.New("expected a row and a column")
	} else if m.field != "pattern" && len(words) != 3 {
		return errors.New("expected a row, a column and a value")
	}
	rows, columns := m.dense.Dims()
	at, err := whole("index", words, 1, rows, columns)
	if err != nil {
		return err
	}
	return m.add(at[0]-1, at[1]-1, append(words, "1")[2])
}

func (m *market) value(words []string) error {
	if len(words) != 1 { // rows side by side would be read as columns
		return errors.New("expected one value a line, column after column")
	}
	err := m.add(m.row, m.column, words[0])
	m.row++
	if m.row == m.dense.RawMatrix().Rows {
		m.column++
		m.row = m.top()
	}
	return err
}

func (m *market) add(i, j int, word string) error {
	value, err := strconv.ParseFloat(strings.Replace(word, "d", "e", 1), 64) // Fortran writes 1.0D+00
	side := min(max(j-i, -1), 1)
	m.got++
	switch {
	case m.got > m.want:
		return fmt.Errorf("there are more than the %d entries that the size calls for", m.want)
	case err != nil || math.IsNaN(value-value) || strings.ContainsAny(word, "x_"):
		return fmt.Errorf("the value %q is not a finite number with a decimal point", word)
	case value < 0 && m.field == "unsigned-integer":
		return fmt.Errorf("the value %q is negative, but the header says unsigned-integer", word)
	case math.IsInf(m.dense.At(i, j)+value, 0):
		return errors.New("the repeated entries add up to more than a float64 holds")
	case m.symmetry == "general":
	case side == 0 && m.symmetry == "skew-symmetric" && value != 0:
		return errors.New("a skew-symmetric matrix has zeros on its diagonal")
	case side*m.triangle < 0:
		return fmt.Errorf("a %s file lists one triangle, and this one has entries in both: call it general if it lists all",
			m.symmetry)
	case side != 0:
		m.triangle = side
		m.dense.Set(j, i, m.dense.At(j, i)+map[string]float64{"symmetric": 1, "skew-symmetric": -1}[m.symmetry]*value)
	}
	m.dense.Set(i, j, m.dense.At(i, j)+value)
	return nil
}

func (m *market) end() error {
	switch {
	case m.format == "":
		return errors.New("expected a header, such as " + banner)
	case m.dense == nil:
		return errors.New("the text ends before the size")
	case m.got < m.want:
		return fmt.Errorf("the text ends after %d of %d entries", m.got, m.want)
	}
	return nil
}
