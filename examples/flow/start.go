package main

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/halogo/halogo/stencil/element"
)

// start sets the state to the problem's initial flow.
func (s *solver[T]) start() error {
	if err := s.withFlow(setFlow, 0, element.Names{}); err != nil {
		return badInput{s.explain(err)}
	} else if err := s.inspect(s.u, "inside"); err != nil {
		return badInput{fmt.Errorf("in the initial flow, %w", err)}
	}
	return nil
}

// placed finds the part of a compiler's error that starts with the place in the text.
var placed = regexp.MustCompile(`line (\d+), column \d+ of .*`)

// explain words an error in the initial flow and the solver's text after it, so that it quotes only the user's lines.
func (s *solver[T]) explain(err error) error {
	name, text := s.options.name, strings.TrimRight(s.options.flow, " \t\r\n")
	found := placed.FindStringSubmatch(err.Error())
	if found == nil {
		return fmt.Errorf("%s: %w", name, err)
	} else if must(strconv.Atoi(found[1])) <= strings.Count(text, "\n")+1 {
		return fmt.Errorf("%s: %s", name, found[0])
	}
	// A bracket that is left open is noticed only in the solver's text, unless the user's is compiled alone.
	if _, err := s.Compile(text+"\n", s.withGas(nil)); err != nil && placed.MatchString(err.Error()) {
		return fmt.Errorf("%s ends within a statement: close all its brackets", name)
	}
	return fmt.Errorf("%s must define flow := func(x, y, z, t) with three results: "+
		"a density, a velocity vec(u, v, w) of three entries, and a pressure", name)
}
