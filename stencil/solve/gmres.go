package solve

import (
	"cmp"
	"slices"

	"github.com/halogo/halogo/stencil/internal/grid/algebra"
)

const (
	defaultCycle = 30
	longestCycle = 1000
)

// Flexible GMRES with modified Gram-Schmidt. Rotations keep the Hessenberg matrix triangular, and column j
// starts at h[j*(j+1)/2]. The cell filled counts the columns that d does not hold yet.
var (
	// gmresOpen turns v from A*d into the residual with which a cycle starts.
	gmresOpen = defineStep("gmres_open", `func(v, r vector, first scalar, g array,
		opening, inverse, aim, scale, done scalar) {
		v = r - v
		vv := squares(v)
		norm := sqrt(vv)
		if !finite(norm) { done = NotFinite } else if !first && scale*norm <= aim { done = Converged } else if !first && norm >= opening { done = Stagnated }
		g[0], opening, inverse = norm, norm, 1/norm
	}`)
	// gmresProject takes out of w its component along one vector, and finds that along the next.
	gmresProject = defineStep("gmres_project", `func(w, before, v vector, known, found, done scalar) {
		w -= known*before
		found = dot(v, w)
	}`)
	gmresRotate = defineStep("gmres_rotate", `func(w, v vector, known, j scalar, h, cosines, sines, g array, inverse,
		filled, largest, epsilon, bound scalar, PROGRESS) {
		w -= known*v
		ww := squares(w)
		length, entry := sqrt(ww), h[0]
		for i := range j {
			largest = max(largest, abs(entry))
			h[i], entry = conj(cosines[i])*entry + sines[i]*h[i+1], cosines[i]*h[i+1] - sines[i]*entry
		}
		diagonal := hypot(entry, length)
		largest = max(largest, diagonal)
		if !finite(diagonal) { done = NotFinite } else if diagonal <= epsilon*largest { done = Breakdown }
		product := diagonal
		if OFFSCALE { done = offScale }
		if done != 0 { return }
		h[j], cosines[j], sines[j] = diagonal, entry/diagonal, length/diagonal
		g[j], g[j+1] = conj(cosines[j])*g[j], -sines[j]*g[j]
		inverse, filled = 1/length, j + 1
		norm := abs(g[j+1])
		RECORD
	}`)
	// gmresSubstitute and gmresCombine go by the columns, not by done: they must run after the end too, but only once.
	gmresSubstitute = definePass("gmres_substitute", `func(h, g array, filled, solved scalar) {
		solved, filled = filled, 0
		for back := range solved {
			j := solved - 1 - back
			column := j*(j+1)/2
			y := g[j]/h[column+j]
			g[j] = y
			for i := range j { g[i] -= h[column+i]*y }
		}
	}`)
	gmresCombine = definePass("gmres_combine", `func(d, z vector, j, y, solved scalar) {
		if j >= solved { return }
		d += y*z
	}`)
)

func (k *krylov[T]) gmres() recurrence {
	n := min(cmp.Or(k.restart, defaultCycle), k.limit)
	v := make([]algebra.Vector[T], n+1)
	for j := range v {
		v[j] = k.likeX()
	}
	z := slices.Clone(v[:n])
	for j := 0; j < n && k.m != nil; j++ {
		z[j] = k.likeX()
	}
	h, cosines, sines, g := k.array(n*(n+1)/2), k.array(n), k.array(n), k.array(n+1)

	finish := func() {
		k.run(gmresSubstitute, k.at(h), k.at(g))
		for j := range z {
			k.run(gmresCombine, k.d, z[j], j, k.at(g+j))
		}
	}
	return recurrence{
		period: n,
		finish: finish,
		start: func() {
			k.run(gmresSubstitute, k.at(h), k.at(g)) // forgets the columns of a solve that an error cut short
			k.do(algebra.Fill, v[0], 0)
			k.run(gmresOpen, v[0], k.r, 1, k.at(g))
		},
		iterate: func(j int) {
			w, column := v[j+1], h+j*(j+1)/2
			k.run(normalizePass, v[j], v[j])
			k.apply(k.a, w, k.apply(k.m, z[j], v[j]))
			k.run(gmresProject, w, v[0], v[0], 0, k.at(column))
			for i := range j {
				k.run(gmresProject, w, v[i], v[i+1], k.at(column+i), k.at(column+i+1))
			}
			k.run(gmresRotate, w, v[j], k.at(column+j), j, k.at(column), k.at(cosines), k.at(sines), k.at(g))
			if j == n-1 && n < k.limit {
				finish()
				k.apply(k.a, v[0], k.d)
				k.run(gmresOpen, v[0], k.r, 0, k.at(g))
			}
		},
	}
}
