package solve

// Conjugate gradients. A preconditioner only revises rho and beta, and takes beta from the conjugacy
// of successive directions, which is the usual value unless the preconditioner varies.
var (
	cgStart = defineStep("cg_start", `func(p, q, r vector, rho, beta, curvature, done scalar) {
		p = 0
		q = 0
		rho = squares(r)
		beta, curvature = 0, 1
	}`)
	cgRevise = defineStep("cg_revise", `func(r, z, q vector, rho, beta, curvature, count, bound, done scalar) {
		product := dot(r, z)
		qz := dot(q, z)
		rho, beta = real(product), -qz/curvature
		if OFFSCALE { done = offScale } else if !finite(rho) { done = NotFinite } else if rho <= 0 { done = Indefinite }
	}`)
	cgDirection = defineStep("cg_direction", `func(p, z vector, beta, done scalar) {
		p = z + beta*p
	}`)
	cgStep = defineStep("cg_step", `func(p, q vector, alpha, rho, curvature, count, bound, done scalar) {
		product := dot(p, q)
		alpha, curvature = rho/real(product), real(product)
		JUDGE
		if done == 0 && product <= 0 { done = Indefinite }
	}`)
	cgUpdate = defineStep("cg_update", `func(d, r, p, q vector, alpha, beta, rho scalar, PROGRESS) {
		d += alpha*p
		r -= alpha*q
		rr := squares(r)
		beta, rho = rr/rho, rr
		norm := sqrt(rr)
		RECORD
	}`)
)

func (k *krylov[T]) cg() recurrence {
	r, p, q, room := k.r, k.likeX(), k.likeX(), k.room()
	return recurrence{
		period: 1,
		start:  func() { k.run(cgStart, p, q, r) },
		iterate: func(int) {
			z := k.apply(k.m, room, r)
			if k.m != nil {
				k.run(cgRevise, r, z, q)
			}
			k.run(cgDirection, p, z)
			k.apply(k.a, q, p)
			k.run(cgStep, p, q)
			k.run(cgUpdate, k.d, r, p, q)
		},
	}
}
