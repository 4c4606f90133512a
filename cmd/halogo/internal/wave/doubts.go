package wave

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"
)

// doubts gathers the signs that the numbers of a file may mean something other than they seem to.
type doubts struct {
	spoken       []string // the axes, in the order in which titles and comments first speak of them
	kilometres   error    // from a length such as "2 km", which may or may not be in the unit of the positions
	point, comma line     // the first number with each mark
	sure         bool     // some number's mark is not one for thousands
	uneven       bool     // the numbers are not as a program prints them with three decimals
}

var (
	noLength  = regexp.MustCompile(`\pL+/[sh]\b|(yy|dd|hh)[-/:.]mm|mm[-/:.](dd|yy|ss)`) // a speed, a date or a time
	quantity  = regexp.MustCompile(`(\d[ -]?)?(\pL+)`)
	degrees   = regexp.MustCompile(`(?i)^\D*\b((in|units?\W+|decimal) ?deg|(lon|lat|longitude|latitude)\b)\D*$`)
	inCells   = regexp.MustCompile(`\bin (grid )?(cells|indices|pixels|samples)\b|\bin grid (points|units)\b`)
	declared  = regexp.MustCompile(`\b(units?|uom) *([:=]|are\b|is\b)\W*\pL.*`)
	metres    = regexp.MustCompile(`\b(m|si|metric|met(er|re)s?)\b`)
	thousands = regexp.MustCompile(`^\+?[1-9]\d{0,2}[.,]\d{3}$`)
)

// seeUnits refuses a text that speaks of another unit than metres.
func (d *doubts) seeUnits(l line) error {
	text := noLength.ReplaceAllString(strings.ToLower(hump.ReplaceAllString(l.text, "$1 $2")), " ")
	for _, match := range quantity.FindAllStringSubmatch(text, -1) {
		scale := cmp.Or(unitIn(lengths, match[2]), unitIn(lengths, strings.TrimLeft(match[2], "xyz")), 1)
		err := l.errorf("it speaks of %s, but positions must be in metres: convert them, or remove that word", match[2])
		switch amount := match[1] != "" && !strings.Contains(text, "unit"); {
		case amount && scale >= 1000:
			d.kilometres = cmp.Or(d.kilometres, err)
		case scale != 1 && (!amount || scale > 0.1):
			return err
		}
	}
	if unit := cmp.Or(declared.FindString(text), inCells.FindString(text)); unit != "" && !metres.MatchString(unit) {
		return l.errorf("it says %.60q, but positions must be in metres: convert them, or remove those words", unit)
	}
	return nil
}

// seeProse is seeUnits for a title or a comment.
func (d *doubts) seeProse(l line) error {
	if degrees.MatchString(l.text) {
		return l.errorf("it speaks of degrees, but positions must be in metres, not longitude and latitude")
	}
	for _, w := range words(l.text) {
		axis := cmp.Or(axisOf(w), map[string]string{"offset": "x", "distance": "x"}[w])
		if axis != "" && !slices.Contains(d.spoken, axis) {
			d.spoken = append(d.spoken, axis)
		}
	}
	return d.seeUnits(l)
}

// seeMark follows the numbers' marks. Only commas and blanks between the numbers show that a point is a decimal one.
func (d *doubts) seeMark(number line, separator rune) {
	switch {
	case strings.Contains(number.text, ","):
		d.comma = cmp.Or(d.comma, number)
		d.sure = d.sure || !thousands.MatchString(number.text)
	case strings.Contains(number.text, "."):
		d.point = cmp.Or(d.point, number)
		d.sure = d.sure || separator != ';' && separator != '\t' || !thousands.MatchString(number.text)
		d.uneven = d.uneven || separator == ';'
	default:
		d.uneven = true
	}
}

// settle returns the doubt that remains. Three decimals throughout, or a length in km, leave none
// if a thousand times the positions would not lie in the model.
func (d *doubts) settle(values []float64, axes int, inside func([]float64) error) error {
	small := true
	for position := range slices.Chunk(values, axes) {
		small = small && inside(floats.ScaleTo(make([]float64, axes), 1000, position)) == nil
	}
	switch marked := cmp.Or(d.point, d.comma); {
	case d.point.text != "" && d.comma.text != "":
		return d.point.errorf("%q has a point, but %q in line %d a comma: use one decimal mark, and none for thousands",
			d.point.text, d.comma.text, d.comma.number)
	case marked.text != "" && !d.sure && (d.uneven || small):
		return marked.errorf("%q may have a decimal mark or one for thousands: add a 0 to the decimals, or drop the mark",
			marked.text)
	case small:
		return d.kilometres
	}
	return nil
}
