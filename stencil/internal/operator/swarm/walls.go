package swarm

import "go/token"

// landing is what becomes of a new coordinate. A test without a node never holds.
type landing struct {
	x                      value // within the ends
	bounces, gone, outside value
}

// land applies the walls of an axis, however far beyond them a coordinate lies.
func (t *site) land(axis int, x value) (l landing) {
	a, walls := t.call.set.axes[axis], t.call.set.walls[axis]
	lo, hi := a.ends()
	low, high, length := t.Const(lo), t.Const(hi), t.Const(hi-lo)
	turns := t.apply("floor", t.Div(t.Sub(x, low), length))
	wrapped := t.Sub(x, t.Mul(turns, length))
	beyond := func(side int, x value) value {
		return t.is(x, [2]token.Token{token.LSS, token.GTR}[side], [2]value{low, high}[side])
	}
	switch {
	case a.Periodic:
		within := func(x value) value { return t.is(t.is(x, token.GEQ, low), token.LAND, t.is(x, token.LSS, high)) }
		l.x = t.where(within(x), x, t.where(within(wrapped), wrapped, low))
		return l
	case walls[0].Reflects && walls[1].Reflects:
		crosses := t.or(beyond(0, x), beyond(1, x))
		odd := t.Sub(turns, t.Mul(t.Const(2), t.apply("floor", t.Mul(t.Const(0.5), turns))))
		l.bounces = t.is(crosses, token.LAND, odd)
		l.x = t.clamp(t.where(crosses, t.where(odd, t.Sub(t.Const(lo+hi), wrapped), wrapped), x), lo, hi)
		return l
	}
	for side, w := range walls {
		if w.Reflects {
			l.bounces = beyond(side, x)
			x = t.where(l.bounces, t.Sub(t.Const(2*[2]float64{lo, hi}[side]), x), x)
		}
	}
	for side, w := range walls {
		if w.Leaves {
			l.gone = t.or(l.gone, beyond(side, x))
		} else if !w.Reflects {
			l.outside = t.or(l.outside, beyond(side, t.Add(x, t.Const(float64(1-2*side)*a.rounding()))))
		}
	}
	l.x = t.clamp(x, lo, hi)
	return l
}

// or joins tests, of which one without a node never holds.
func (t *site) or(a, b value) value {
	if a.Node == nil || b.Node == nil {
		return t.Sum(a, b)
	}
	return t.is(a, token.LOR, b)
}

// unless returns a test that also needs another to fail.
func (t *site) unless(test, other value) value {
	if test.Node == nil || other.Node == nil {
		return test
	}
	return t.where(other, t.Const(0), test)
}

// choose is where for a test that may have no node.
func (t *site) choose(test, a, b value) value {
	if test.Node == nil || a == b {
		return b
	}
	return t.where(test, a, b)
}
