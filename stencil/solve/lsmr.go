package solve

import (
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/operator/op"
)

// LSMR on B = A*M, in the notation of its authors, Fong and Saunders. The directions h are
// made of M*v, not of v, so that d needs no product at the end. The cell largest bounds |B| from below.
var (
	// lsmrExtend is half a step of the bidiagonalisation.
	lsmrExtend = defineStep("lsmr_extend", `func(u, q vector, known, found, opens, inverse, count, bound, done scalar) {
		u = q - known*u
		uu := squares(u)
		found, inverse = sqrt(uu), 0
		if !finite(uu) { done = NotFinite } else if uu > 0 { inverse = 1/found }
		product := found
		if opens && OFFSCALE { done = offScale }
	}`)
	// Here alpha is |adjoint(B)*r|/|r| for the true residual, so this is also the check of a least-squares solution.
	// A square system has one only if it is singular, and so its recurrence goes on until it is so to rounding.
	lsmrStart = defineStep("lsmr_start", `func(h, hBar, z vector, square, flat, slack, epsilon, cause, size, alpha,
		alphaBar, zeta, zetaBar, rho, rhoBar, cBar, sBar,
		betaDot, betaDots, rhoDot, tauTilde, thetaTilde, gradient, largest, relative, scale, done scalar) {
		h = z
		hBar = 0
		alphaBar, zeta, zetaBar, rho, rhoBar, cBar, sBar = alpha, 0, alpha, 1, 1, 1, 0
		betaDot, betaDots, rhoDot, tauTilde, thetaTilde = 0, 1, 1, 0, 0
		gradient, flat = alpha*(scale/size), max(slack*relative, epsilon)
		if square { flat = min(flat, 16*epsilon) }
		if alpha <= relative*largest && (!square || cause == LeastSquares || alpha <= flat*largest) {
			done = LeastSquares
		}
	}`)
	lsmrRotate = defineStep("lsmr_rotate", `func(v vector, inverse, alpha, beta,
		alphaBar, zeta, zetaBar, rho, rhoBar, cBar, sBar,
		betaDot, betaDots, rhoDot, tauTilde, thetaTilde, far, near, stride, estimate, largest, done scalar) {
		v = inverse*v
		rhoOld, rhoBarOld, zetaOld := rho, rhoBar, zeta
		rho = hypot(alphaBar, beta)
		cosine, sine := alphaBar/rho, beta/rho
		theta, thetaBar := sine*alpha, sBar*rho
		alphaBar, rhoBar = cosine*alpha, hypot(cBar*rho, theta)
		cBar, sBar = cBar*rho/rhoBar, theta/rhoBar
		zeta, zetaBar = cBar*zetaBar, -sBar*zetaBar
		far, near, stride = thetaBar/rhoOld * (rho/rhoBarOld), theta/rho, zeta/rho/rhoBar

		rhoTilde := hypot(rhoDot, thetaBar)
		cTilde, sTilde := rhoDot/rhoTilde, thetaBar/rhoTilde
		betaDot, betaDots = cTilde*cosine*betaDots - sTilde*betaDot, -sine*betaDots
		tauTilde = (zetaOld - thetaTilde*tauTilde)/rhoTilde
		thetaTilde, rhoDot = sTilde*rhoBar, cTilde*rhoBar
		estimate = hypot(betaDot - (zeta - thetaTilde*tauTilde)/rhoDot, betaDots)
		largest = max(largest, max(rho, hypot(alpha, beta)))
		if !finite(stride) { done = Breakdown }
	}`)
	lsmrUpdate = defineStep("lsmr_update", `func(d, hBar, h, z vector, far, near, stride, estimate, zetaBar, largest,
		flat scalar, PROGRESS) {
		hBar = h - far*hBar
		d += stride*hBar
		h = z - near*h
		norm := estimate
		RECORD
		if done == 0 && abs(zetaBar) <= flat*largest*norm { done = LeastSquares }
	}`)
)

func (k *krylov[T]) lsmr() recurrence {
	codomain, domain := k.a.Spaces()
	square := device.Flag(op.Number(codomain).Len() == op.Number(domain).Len())
	u, q := k.r, k.vector(codomain)
	v, t, h, hBar, room := k.likeX(), k.likeX(), k.likeX(), k.likeX(), k.room()
	aH, mH := k.adjoint(k.a), k.adjoint(k.m)
	alpha, beta := k.cell("alpha"), k.cell("beta")
	var z algebra.Vector[T] // M*v
	return recurrence{
		period: 1,
		checks: true,
		start: func() {
			k.do(algebra.Fill, v, 0)
			k.run(lsmrExtend, v, k.apply(mH, room, k.apply(aH, t, u)), 0, alpha, 1)
			k.run(normalizePass, v, v)
			z = k.apply(k.m, room, v)
			k.run(lsmrStart, h, hBar, z, square)
		},
		iterate: func(int) {
			k.run(lsmrExtend, u, k.apply(k.a, q, z), alpha, beta, 0)
			k.run(normalizePass, u, u)
			k.run(lsmrExtend, v, k.apply(mH, room, k.apply(aH, t, u)), beta, alpha, 0)
			k.run(lsmrRotate, v)
			k.run(lsmrUpdate, k.d, hBar, h, k.apply(k.m, room, v))
		},
	}
}
