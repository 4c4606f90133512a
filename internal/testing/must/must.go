// Package must shortens tests whose set-up has many calls that should not fail.
package must

import (
	"errors"
	"strings"
	"testing"
)

// Get returns v. If err is not nil it panics, which fails the test at the caller's line.
func Get[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// OK ends the test if any of the errors is not nil.
func OK(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// Say fails the test unless err is an error whose text holds all the phrases.
func Say(t testing.TB, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("the error is %v; want one that says %q", err, phrase)
		}
	}
}

// Be fails the test unless err matches target.
func Be(t testing.TB, err, target error) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Errorf("the error is %v; want %v", err, target)
	}
}

// Err returns the error of a call with two results.
func Err[T any](_ T, err error) error { return err }
