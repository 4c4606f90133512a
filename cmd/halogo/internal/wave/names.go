package wave

import (
	"regexp"
	"strings"
)

var (
	hump     = regexp.MustCompile(`([a-z])([A-Z])`)
	word     = regexp.MustCompile(`\pL+`)
	axisWord = regexp.MustCompile(`^(?:[rgs]|rec|src|pos|coord)?([xyz])(?:pos|coord|m)?$`)

	axisSynonyms = map[string]string{"east": "x", "easting": "x", "north": "y", "northing": "y", "depth": "z"}
	axesOf       = map[int][]string{2: {"x", "z"}, 3: {"x", "y", "z"}}
)

// words returns those of "Rec_X (m)" or "RecX", in lower case.
func words(text string) []string {
	return word.FindAllString(strings.ToLower(hump.ReplaceAllString(text, "$1 $2")), -1)
}

// axisOf returns "x", "y" or "z" for a word that stands for one, and otherwise "".
func axisOf(word string) string {
	if match := axisWord.FindStringSubmatch(word); match != nil {
		return match[1]
	}
	return axisSynonyms[word]
}

// axisNamed returns the axis that the words of a name stand for, or "" if that is none or several.
func axisNamed(name string, axisOf func(word string) string) (axis string) {
	for _, w := range words(name) {
		switch a := axisOf(w); {
		case axis == "":
			axis = a
		case a != "" && a != axis:
			return ""
		}
	}
	return axis
}
