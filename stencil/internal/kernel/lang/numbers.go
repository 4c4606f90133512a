package lang

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/halogo/halogo/internal/elem"
)

// Place returns that of e in a list, to which it may add it.
func Place[E comparable](list *[]E, e E) int {
	if !slices.Contains(*list, e) {
		*list = append(*list, e)
	}
	return slices.Index(*list, e)
}

// Changing is the numbers that the host gives anew for each run.
type Changing struct {
	Names []string
	Calls bool // some are functions, which may do anything
	reads []func() float64
}

// Plain is a changing number whose function uses nothing that a kernel does.
type Plain func() float64

// Bind returns the symbol for a real number, a *float64 or a func() float64, and reports whether
// the value is one of those.
func (c *Changing) Bind(name string, value any) (s Symbol, is bool, err error) {
	read, isFunc := value.(func() float64)
	if p, isPointer := value.(*float64); isPointer {
		read = func() float64 { return *p }
	} else if plain, is := value.(Plain); is {
		read = plain
	} else if !isFunc {
		s.Number, is = numberIn(value)
		return s, is, nil
	}
	if reflect.ValueOf(value).IsNil() {
		return s, true, errors.New("it is nil")
	}
	c.Calls = c.Calls || isFunc
	s = Symbol{Kind: LiveNumber, Index: Place(&c.Names, name)}
	if s.Index == len(c.reads) {
		c.reads = append(c.reads, read)
	}
	return s, true, nil
}

// Sample reads them all.
func (c *Changing) Sample(to []float64) {
	for i, read := range c.reads {
		to[i] = read()
	}
}

// NumberOf returns the present value of a real number, a *float64 or a func() float64, and reports whether it is one of
// those. It must be finite.
func NumberOf(value any) (x float64, is bool, err error) {
	var live Changing
	s, is, err := live.Bind("", value)
	now := []float64{s.Number}
	live.Sample(now)
	if err == nil && !elem.Finite(now[0]) {
		err = fmt.Errorf("%v is not finite", now[0])
	}
	return now[0], is, err
}
