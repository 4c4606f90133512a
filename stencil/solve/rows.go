package solve

import (
	"errors"
	"math"
	"slices"

	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/operator/band"
)

// In the 2-norm, heavy rows hide the residual of light ones. So a solve that has met its tolerance must also meet
// leeway times that with each row divided by its diagonal entry. Entries within that factor of each other cannot fail.
const leeway = 16

var (
	// rowsSurvey leaves unit at zero unless the rows must be weighed. The light rows of a saddle point
	// have the other sign, and their diagonal says nothing of their size.
	rowsSurvey = definePass("krylov_survey", `func(b, diagonal vector, absolute, leeway, unit, lightest, residual,
		done scalar) {
		most := maxabs(b/diagonal)
		heaviest := maxabs(diagonal)
		inverted := maxabs(1/diagonal)
		heavy := dot(diagonal, 0*diagonal + 1)
		light := dot(1/diagonal, 0*diagonal + 1)
		unit, lightest = 0, 1/inverted
		if done == Converged && residual > absolute && heaviest*inverted > leeway && heavy*light > 0 && finite(most) {
			unit = most
		}
	}`)
	// rowsWeigh has the solve go on if need be: first for as much as is missing, then to a residual that even the
	// lightest row could hold alone. If that does not help, only a definite operator is known to be far from solved.
	rowsWeigh = definePass("krylov_weigh", `func(r, b, diagonal vector, definite, leeway,
		unit, lightest, weighted, tries, residual, relative, epsilon, cause, aim, scale, count, limit, done scalar) {
		if unit == 0 { return }
		rr := squares(r/diagonal, 1/unit)
		bb := squares(b/diagonal, 1/unit)
		now := sqrt(rr/bb)
		helped := tries < 2 || now < weighted/2
		if !(now > leeway*relative) || !helped && !definite && count < limit { return }
		if tries == 0 { aim = residual*(relative/now)/2 } else { aim = relative*sqrt(bb)*unit*lightest }
		if helped { cause = goOn }
		done, scale, aim, weighted, tries = 0, residual, max(aim, epsilon*epsilon*residual), now, tries + 1
	}`)
)

// rows is where a solver gets its operator's diagonal.
type rows[T stencil.Number] struct {
	live     bool              // a stencil matrix gives it at any time, for a pass over one vector
	diagonal algebra.Vector[T] // any other's as it was at first, if that is uneven
}

func (k *krylov[T]) findDiagonal() {
	codomain, domain := k.a.Spaces()
	if k.err != nil || k.inexact || k.relative == 0 || !slices.Equal(codomain, domain) {
		return
	}
	if _, k.live = k.a.Core().(*band.Matrix[T]); k.live {
		return
	}
	k.err = k.a.Diagonal(k.d)
	if errors.Is(k.err, errors.ErrUnsupported) {
		k.err = nil
		return
	}
	k.do(algebra.Copy, k.r, k.d)
	k.do(reciprocalPass, k.r)
	spread := k.norm(k.d, math.Inf(1)) * k.norm(k.r, math.Inf(1))
	if spread > leeway && !math.IsInf(spread, 0) {
		k.diagonal = k.likeX()
		k.do(algebra.Copy, k.diagonal, k.d)
	}
}

// weigh follows the measure of a round, and may overwrite d.
func (k *krylov[T]) weigh(b algebra.Vector[T]) {
	diagonal := k.diagonal
	if k.live && k.err == nil {
		diagonal, k.err = k.d, k.a.Diagonal(k.d)
	}
	if diagonal != nil {
		k.run(rowsSurvey, b, diagonal, k.absolute, leeway)
		k.run(rowsWeigh, k.r, b, diagonal, device.Flag(k.method == CG), leeway)
	}
}
