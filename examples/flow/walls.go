package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// wall is the condition on a boundary.
type wall struct {
	kind        string
	temperature float64
	velocity    point
}

const wallKinds = "slip, adiabatic, isothermal,T or isothermal,T,U,V,W"

// conditions has what wallJump and wallFlux need of each kind.
var conditions = map[string]string{
	"slip": `
		passes := 0
		wall := func(q, n) {
			across := dot(triple(q, 1), n)*n
			lost := vec(0, across[0], across[1], across[2], 0)
			return q - lost, q - 2*lost
		}`,
	"adiabatic": `
		passes := vec(0, 1, 1, 1, 0)
		wall := func(q, n) {
			return vec(q[0], 0, 0, 0, pressure(q)/(gamma - 1)), vec(q[0], -q[1], -q[2], -q[3], q[4])
		}`,
	"isothermal": `
		passes := 1
		wall := func(q, n) {
			along := sliding - dot(sliding, n)*n
			energy := q[0]*temperature/(gamma - 1)
			return conserved(q[0], along, energy), conserved(q[0], 2*along - velocity(q), energy)
		}`,
}

// addWall reads NAME=KIND.
func addWall(walls map[string]wall, text string) error {
	name, condition, _ := strings.Cut(strings.ToLower(text), "=")
	words := strings.Split(condition, ",")
	var numbers [4]float64
	count, heated := len(words)-1, words[0] == "isothermal"
	if conditions[words[0]] == "" || heated && count != 1 && count != 4 || !heated && count != 0 {
		return errors.New("expected NAME=KIND, with " + wallKinds)
	}
	for i, word := range words[1:] {
		x, err := strconv.ParseFloat(word, 64)
		if err != nil || !finite(x) || i == 0 && x <= 0 {
			return errors.New("the temperature must be a positive number, and the velocity three finite ones")
		}
		numbers[i] = x
	}
	if _, twice := walls[name]; twice {
		return fmt.Errorf("the boundary %q has a condition already", name)
	}
	walls[name] = wall{words[0], numbers[0], point(numbers[1:])}
	return nil
}
