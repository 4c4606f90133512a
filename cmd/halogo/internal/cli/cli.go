// Package cli holds what the commands share: flags, exit codes and output.
package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cuda"
)

// badInput is a wrong call or bad input.
type badInput struct{ error }

func (badInput) ExitCode() int   { return 2 }
func (e badInput) Unwrap() error { return e.error }

// Bad marks err, unless it is nil, as the fault of the user's input.
func Bad(err error) error {
	if err == nil {
		return nil
	}
	return badInput{err}
}

// Badf returns a new error about the user's input.
func Badf(format string, args ...any) error { return badInput{fmt.Errorf(format, args...)} }

// IsBad reports whether err is from Bad or Badf.
func IsBad(err error) bool { return errors.As(err, new(badInput)) }

// Counters returns those of the rank's device, which are zero on the CPU.
func Counters(job *bind.Job) cuda.Counters {
	if job.Device == nil {
		return cuda.Counters{}
	}
	return job.Device.Counters()
}

// Count returns "1 rank" or "2 ranks".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// List writes numbers as a flag takes them.
func List[T int | float64](values []T) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(values), "[]"), " ", ",")
}
