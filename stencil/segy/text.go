package segy

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/charmap"
)

// The first text is 40 cards, of which the standard prescribes the last two.
const (
	cardSize  = 80
	freeCards = 38
)

var (
	cardNumber = regexp.MustCompile(`^C[ \d]\d( |$)`)
	endStanza  = regexp.MustCompile(`(?i)\(\( *SEG *: *End *Text *\)\)`)
)

// decode takes the text for EBCDIC if more of its bytes are blanks, letters and digits there than in ASCII.
func decode(text []byte) string {
	plain := func(r rune) bool {
		return r == ' ' || '0' <= r && r <= '9' || 'A' <= r && r <= 'Z' || 'a' <= r && r <= 'z'
	}
	lead := 0
	for _, b := range text {
		if plain(charmap.CodePage037.DecodeByte(b)) {
			lead++
		} else if plain(rune(b)) {
			lead--
		}
	}
	code := charmap.ISO8859_1
	if lead > 0 {
		code = charmap.CodePage037
	}
	decoded, _ := code.NewDecoder().Bytes(text) // every byte has a character in both
	return string(bytes.ReplaceAll(decoded, []byte{0}, []byte{' '}))
}

// cards returns the lines of the first text, without their numbers and their last blanks.
func cards(text []byte) (lines []string) {
	for card := range slices.Chunk([]rune(decode(text)), cardSize) {
		lines = append(lines, cardNumber.ReplaceAllString(strings.TrimRight(string(card), " \r\n"), ""))
	}
	return lines
}

// punch is the inverse of cards.
func punch(lines []string, revision int) ([]byte, error) {
	if len(lines) > freeCards {
		return nil, fmt.Errorf("the text has %d lines, and there is room for %d", len(lines), freeCards)
	}
	name := map[int]string{1: "SEG Y REV1", 2: "SEG-Y_REV2.0"}[revision]
	var text []byte
	blanks := make([]string, freeCards-len(lines))
	for i, line := range slices.Concat(lines, blanks, []string{name, "END TEXTUAL HEADER"}) {
		card, err := charmap.CodePage037.NewEncoder().String(fmt.Sprintf("C%2d %-76s", i+1, line))
		if err != nil || len(card) != cardSize {
			return nil, fmt.Errorf("the line %q of the text must have at most 76 characters, all of Latin-1", line)
		}
		text = append(text, card...)
	}
	return text, nil
}
