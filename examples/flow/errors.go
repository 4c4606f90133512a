package main

// badInput is a mistake in the flags or in a file.
type badInput struct{ error }

func (badInput) ExitCode() int { return 2 }

// failure carries an error from check to catch.
type failure struct{ error }

// check stops at an error of the library, such as a lack of memory, from which the run cannot recover.
func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

// catch is deferred, and turns what check has stopped at into a plain error again.
func catch(err *error) {
	switch p := recover().(type) {
	case nil:
	case failure:
		*err = p.error
	default:
		panic(p)
	}
}
