// Package lines streams the text files that users bring.
package lines

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const longest = 1 << 20

// typography undoes what editors and pasting leave.
var typography = strings.NewReplacer(
	"\ufeff", "", "\u200b", "", "\x1a", "", "\u00a0", " ", "\u202f", " ", "\u2212", "-", "\u201c", `"`, "\u201d", `"`)

// Each calls do with each line that is not empty, and its number. It returns how many lines it has read,
// and do's first error. The text is UTF-8, or UTF-16 with a byte order mark, and has any line ends.
func Each(r io.Reader, do func(number int, text string) error) (count int, err error) {
	scanner := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	scanner.Buffer(nil, longest)
	scanner.Split(split)
	for scanner.Scan() {
		count++
		if bytes.IndexByte(scanner.Bytes(), 0) >= 0 {
			return count, errors.New("it is not text: save it in UTF-8")
		}
		if len(scanner.Bytes()) == 0 {
			continue
		}
		if err := do(count, typography.Replace(scanner.Text())); err != nil {
			return count, err
		}
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		return count + 1, fmt.Errorf("it is not text, or has a line of over %d MiB", longest>>20)
	}
	return count, scanner.Err()
}

func split(data []byte, atEOF bool) (advance int, line []byte, err error) {
	end := bytes.IndexAny(data, "\r\n")
	switch {
	case end < 0:
		return bufio.ScanLines(data, atEOF)
	case bytes.HasPrefix(data[end:], []byte("\r\n")):
		return end + 2, data[:end], nil
	case data[end] == '\r' && end+1 == len(data) && !atEOF: // a line feed may follow
		return 0, nil, nil
	}
	return end + 1, data[:end], nil
}
