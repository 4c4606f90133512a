package lang

import (
	"maps"
	"slices"

	"github.com/halogo/halogo/stencil/internal/grid/flow"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
)

// Beyond an edge that the user has not stated, an unknown is zero and a coefficient goes on, so that a constant one acts as
// its constant. This file tells the two apart by the [evidence], and asks where a field could be either.

// Roles says which of a system's fields are coefficients and which are unknowns.
type Roles struct {
	Fallbacks map[int]geom.Fallback // of the operands that are coefficients, and that are read beyond an unstated edge

	hasUnknown   bool
	inputs       []*flow.Node
	outputs      []output
	doubts       []flow.Doubt
	coefficients []flow.Doubt // those fields, each with the error for its being an unknown after all
	settled      int64        // one more than the changes that Settle has seen
}

type output struct {
	field   *flow.Node
	sources []*flow.Node
	carried bool
}

// Publish lets other systems see this one.
func (r *Roles) Publish() {
	for _, o := range r.outputs {
		o.field.Feed(o.sources, nil)
		if o.carried {
			o.field.Carry()
		}
	}
}

// Settle comes before a run, and asks for the edges of a field whose role the other systems do not bear out.
func (r *Roles) Settle() error {
	now := flow.Changes() + 1
	if r.settled == now {
		return nil
	}
	for _, c := range r.coefficients {
		if c.Sources[0].Carried() || c.Sources[0].InLoop() {
			return c.Err
		}
	}
	if err := flow.Check(r.inputs, r.doubts, r.hasUnknown); err != nil {
		return err
	}
	for i := 0; r.settled == 0 && i < len(r.outputs); i++ { // only a step that runs leaves its doubts in its results
		r.outputs[i].field.Feed(nil, r.doubts)
	}
	r.settled = now
	return nil
}

// ownersOf returns the members of a set.
func (r *reader) ownersOf(set fields) (owners []*flow.Node) {
	for ; set != 0; set &= set - 1 {
		owners = append(owners, r.owners[set.first()])
	}
	return owners
}

// sort returns the unknowns of this system, those of it or of another, and the coefficients.
func (r *reader) sort() (own, unknowns, coefficients fields) {
	own = r.assigned & r.carried
	isOperator := false // which is linear in its input, so that all else is a coefficient
	known := r.divisors | r.scaling&^(r.assigned|r.alone)
	for operand, s := range r.arrays {
		field, walls := r.setOf(operand), r.patch(s).Walls()
		switch {
		case s.Level == Next || s.Input:
			own, isOperator = own|field, isOperator || s.Input
		case slices.ContainsFunc(walls[:], func(w geom.Wall) bool { return w.Kind == geom.Clamp }):
			known |= field &^ r.alone
		case field&^r.assigned != 0 && s.Owner.Carried():
			unknowns |= field
		}
	}
	if isOperator {
		unknowns = 0
	}
	unknowns |= own
	known &^= unknowns
	coefficients = known
	for i := range r.owners {
		if r.factors[i]&(unknowns|r.alone)&^known != 0 {
			coefficients |= 1 << i &^ (r.assigned | r.alone | unknowns)
		}
	}
	return own, unknowns, coefficients
}

func (r *reader) roles() (Roles, error) {
	own, unknowns, coefficients := r.sort()
	roles := Roles{Fallbacks: map[int]geom.Fallback{}, inputs: r.ownersOf(r.carried), hasUnknown: own != 0}
	for set := r.assigned; set != 0; set &= set - 1 {
		field, sources := set&-set, r.sources[set.first()]&r.carried
		carried := field&own != 0 && r.sources[set.first()]&r.beyond != 0 // "k *= a" may only scale a coefficient
		roles.outputs = append(roles.outputs, output{r.owners[set.first()], r.ownersOf(sources), carried})
	}
	for _, operand := range slices.Sorted(maps.Keys(r.arrays)) {
		name := r.arrays[operand].name
		if r.setOf(operand)&unknowns&r.openDivisors != 0 {
			return roles, r.errorf(name, "%s divides beyond the grid, where an unknown is zero: state its edges by stencil.Edges, "+
				"such as Clamp", name.Name)
		}
		field := r.setOf(operand) & r.open &^ unknowns
		if field == 0 {
			continue
		}
		err := r.errorf(name, "%s is read beyond the grid, by a difference, an offset or the mean between its points, "+
			"and could be a coefficient or an unknown that is zero there: state its edges by stencil.Edges, "+
			"with Clamp for a coefficient or Zero for such an unknown", name.Name)
		switch sources := (field | r.sources[field.first()]) & r.carried; {
		case field&coefficients != 0:
			roles.Fallbacks[operand] = r.fallback(r.arrays[operand])
			roles.coefficients = append(roles.coefficients, flow.Doubt{Sources: r.ownersOf(field), Err: err})
		case r.isAmbiguous(field, unknowns, coefficients) || r.couldBeSource(r.arrays[operand]):
			return roles, err
		case sources&own == 0:
			roles.doubts = append(roles.doubts, flow.Doubt{Sources: r.ownersOf(sources), Err: err})
		}
	}
	return roles, nil
}

// isAmbiguous judges a field that is read beyond an unstated edge, and that is not plainly an unknown or a coefficient.
func (r *reader) isAmbiguous(field, unknowns, coefficients fields) bool {
	i := field.first()
	factors := r.factors[i] &^ coefficients
	switch {
	case factors&unknowns != 0, field&r.facing&^r.assigned != 0:
		return true
	case field&r.alone != 0:
		return factors&r.alone&r.open != 0
	}
	return factors&r.beyond != 0 || field&r.averaged != 0 && factors != 0 || r.mixed[i]&unknowns != 0 && field&r.assigned == 0
}

// couldBeSource reports whether only the mean between its points takes a field beyond the grid, as it does a body force.
// A staggered one is rather a velocity or a flux.
func (r *reader) couldBeSource(s Symbol) bool {
	field := r.setOf(s.Index)
	differenced := r.mixed[field.first()] != 0
	return !differenced && field&(r.shifted|r.assigned) == 0 && s.Stagger == geom.Vec{}
}
