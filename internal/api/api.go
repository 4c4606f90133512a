// Package api holds what the public calls do alike: they name themselves in their errors, and refuse a nil option.
package api

import (
	"errors"
	"fmt"
)

// ErrNilOption is the error for a nil among a call's options.
var ErrNilOption = errors.New("an option is nil")

// Wrapper returns the function with which a package names the call in which an error arose. That keeps nil as it is.
func Wrapper(pkg string) func(call string, err error) error {
	return func(call string, err error) error {
		if err == nil {
			return nil
		}
		return fmt.Errorf("%s.%s: %w", pkg, call, err)
	}
}

// Apply applies options in order. It goes on past a nil one, so that ranks can still compare their settings.
func Apply[Settings any, Option ~func(*Settings)](s *Settings, options []Option) (err error) {
	for _, option := range options {
		if option == nil {
			err = ErrNilOption
		} else {
			option(s)
		}
	}
	return err
}
