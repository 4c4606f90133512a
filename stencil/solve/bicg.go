package solve

// Biconjugate gradients, and their stabilised form. A name that ends in s is a shadow, which the adjoints act on.
var (
	bicgStart = defineStep("bicg_start", `func(rs, p, other, r vector, rho, beta, omega, done scalar) {
		rs = r
		p = 0
		other = 0
		rho = squares(r)
		beta, omega = 0, 0
	}`)
	bicgStep = defineStep("bicg_step", `func(shadow, q vector, alpha, rho, count, bound, done scalar) {
		product := dot(shadow, q)
		alpha = rho/product
		JUDGE
		if done == 0 && !finite(alpha) { done = Breakdown }
	}`)

	bicgWeigh = defineStep("bicg_weigh", `func(rs, z vector, rho, beta, count, bound, done scalar) {
		product := dot(rs, z)
		beta, rho = product/rho, product
		JUDGE
		if done == 0 && rho == 0 { done = Breakdown }
	}`)
	bicgDirection = defineStep("bicg_direction", `func(p, ps, z, zs vector, beta, done scalar) {
		p = z + beta*p
		ps = zs + conj(beta)*ps
	}`)
	bicgUpdate = defineStep("bicg_update", `func(d, r, rs, p, q, qs vector, alpha scalar, PROGRESS) {
		d += alpha*p
		r -= alpha*q
		rs -= conj(alpha)*qs
		rr := squares(r)
		norm := sqrt(rr)
		RECORD
	}`)

	stabDirection = defineStep("bicgstab_direction", `func(p, r, v vector, beta, omega, done scalar) {
		p = r + beta*(p - omega*v)
	}`)
	// An iteration that meets the tolerance halfway ends there: its second half might divide zero by zero.
	stabHalf = defineStep("bicgstab_half", `func(d, r, y, v vector, alpha scalar, PROGRESS) {
		d += alpha*y
		r -= alpha*v
		rr := squares(r)
		norm := sqrt(rr)
		if scale*norm > aim { return }
		RECORD
	}`)
	stabSmooth = defineStep("bicgstab_smooth", `func(t, r vector, omega, done scalar) {
		tr := dot(t, r)
		tt := squares(t)
		if !finite(tt) { done = NotFinite } else if tt == 0 { omega = 0 } else { omega = tr/tt }
	}`)
	stabUpdate = defineStep("bicgstab_update", `func(d, r, z, t, rs vector, alpha, beta, omega, rho scalar, PROGRESS) {
		d += omega*z
		r -= omega*t
		rr := squares(r)
		next := dot(rs, r)
		beta, rho = next/rho * (alpha/omega), next
		norm := sqrt(rr)
		RECORD
		if done == 0 && (rho == 0 || !finite(beta)) { done = Breakdown }
	}`)
)

func (k *krylov[T]) bicg() recurrence {
	r, rs, p, ps, q, qs := k.r, k.likeX(), k.likeX(), k.likeX(), k.likeX(), k.likeX()
	aH, mH := k.adjoint(k.a), k.adjoint(k.m)
	return recurrence{
		period: 1,
		start:  func() { k.run(bicgStart, rs, p, ps, r) },
		iterate: func(int) {
			z, zs := k.apply(k.m, q, r), k.apply(mH, qs, rs)
			k.run(bicgWeigh, rs, z)
			k.run(bicgDirection, p, ps, z, zs)
			k.apply(k.a, q, p)
			k.apply(aH, qs, ps)
			k.run(bicgStep, ps, q)
			k.run(bicgUpdate, k.d, r, rs, p, q, qs)
		},
	}
}

// bicgstab preconditions on the right, so that r is the residual of the system itself.
func (k *krylov[T]) bicgstab() recurrence {
	r, rs, p, v, t, room := k.r, k.likeX(), k.likeX(), k.likeX(), k.likeX(), k.room()
	return recurrence{
		period: 1,
		start:  func() { k.run(bicgStart, rs, p, v, r) },
		iterate: func(int) {
			k.run(stabDirection, p, r, v)
			y := k.apply(k.m, room, p)
			k.apply(k.a, v, y)
			k.run(bicgStep, rs, v)
			k.run(stabHalf, k.d, r, y, v)
			z := k.apply(k.m, room, r)
			k.apply(k.a, t, z)
			k.run(stabSmooth, t, r)
			k.run(stabUpdate, k.d, r, z, t, rs)
		},
	}
}
