package geom

import (
	"fmt"
	"slices"
)

// Pads is PerAxis for half-widths.
func Pads(list []int, axes int) (Vec, error) { return PerAxis("pads", list, axes, 0, 64) }

// Shifts is PerAxis for the coefficients that a cell adds. Nil means 1.
func Shifts(list []int, axes int) (Vec, error) {
	if list == nil {
		list = []int{1}
	}
	return PerAxis("shifts", list, axes, 1, 3)
}

// PerAxis checks a user's numbers, one or one for each of a grid's axes, and widens them.
func PerAxis(what string, list []int, axes, least, most int) (Vec, error) {
	if len(list) != 1 && len(list) != axes || slices.Min(list) < least || slices.Max(list) > most {
		return Vec{}, fmt.Errorf("the %s %v must be one number from %d to %d, or one for each of %d axes",
			what, list, least, most, axes)
	}
	return Widen(slices.Repeat(list, axes)[:axes], least), nil
}
