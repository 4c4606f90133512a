package testenv

import (
	"fmt"
	"testing"
)

// Extent returns full, or short under go test -short. Those are counts, sizes or lists of cases that repeat one check.
func Extent[T any](full, short T) T {
	if testing.Short() {
		return short
	}
	return full
}

// Sample returns all the cases, or under go test -short the first of every n.
func Sample[T any](cases []T, n int) []T {
	var taken []T
	for i := 0; i < len(cases); i += Extent(1, n) {
		taken = append(taken, cases[i])
	}
	return taken
}

// Short returns the flag that gives another run of the test binary the extent of this one.
func Short() string { return fmt.Sprint("-test.short=", testing.Short()) }
