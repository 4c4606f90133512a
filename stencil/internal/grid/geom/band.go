package geom

import (
	"fmt"
	"slices"
)

// Pads checks a user's half-widths, one number or one for each of a grid's axes, and widens them.
func Pads(list []int, axes int) (Vec, error) { return perAxis("pads", list, axes, 0, 64) }

// Shifts is Pads for the coefficients that a cell adds. Nil means 1.
func Shifts(list []int, axes int) (Vec, error) {
	if list == nil {
		list = []int{1}
	}
	return perAxis("shifts", list, axes, 1, 3)
}

func perAxis(what string, list []int, axes, least, most int) (Vec, error) {
	if len(list) != 1 && len(list) != axes || slices.Min(list) < least || slices.Max(list) > most {
		return Vec{}, fmt.Errorf("the %s %v must be one number, or %d, from %d to %d", what, list, axes, least, most)
	}
	return Widen(slices.Repeat(list, axes)[:axes], least), nil
}
