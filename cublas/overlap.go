package cublas

// comb is the bytes of one matrix: n runs of the same width, pitch apart.
type comb struct{ start, n, width, pitch int64 }

func (c comb) end() int64 { return c.start + (c.n-1)*c.pitch + c.width }

func (c comb) moved(bytes int64) comb {
	c.start += bytes
	return c
}

// after returns the first run that ends after the address, which may be n or more.
func (c comb) after(address int64) int64 {
	if address < c.start+c.width {
		return 0
	}
	return (address-c.start-c.width)/c.pitch + 1
}

// meets reports whether the combs share a byte.
func (c comb) meets(o comb) bool {
	// Within o, whether a run of c hits one of o's repeats with this period. One more run may straddle o's start.
	period := o.pitch / gcd(c.pitch, o.pitch)
	first := c.after(o.start)
	for i := first; i < c.n && i <= first+period; i++ {
		from := c.start + i*c.pitch
		j := o.after(from)
		if j >= o.n {
			break
		}
		if o.start+j*o.pitch < from+c.width {
			return true
		}
	}
	return false
}

func gcd(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// combs returns the first matrix, the number of distinct ones, and their distance.
func (o operand) combs() (first comb, count, step int64) {
	first = comb{int64(o.address()), o.rows, o.cols * o.size, o.pitch() * o.size}
	if o.rows == 1 {
		first.pitch = first.width // the stride may be anything
	}
	if o.count == 1 || o.step == 0 {
		return first, 1, 1
	}
	return first, o.count, o.step * o.size
}

// overlaps reports whether two valid operands, neither empty, share an element.
// Their extents alone would not do: blocks of one matrix interleave.
func (o operand) overlaps(p operand) bool {
	if o.at(o.extent()) <= p.address() || p.at(p.extent()) <= o.address() {
		return false
	}
	a, countA, stepA := o.combs()
	b, countB, stepB := p.combs()
	skip := int64(1)
	if stepA == stepB && countA == countB {
		skip = max(1, countA-1) // the first and the last matrix see every distance between the two batches
	}
	whole := comb{b.start, countB, b.end() - b.start, stepB}
	for i := int64(0); i < countA; i += skip {
		c := a.moved(i * stepA)
		for j := whole.after(c.start); j < countB && b.start+j*stepB < c.end(); j++ {
			if c.meets(b.moved(j * stepB)) {
				return true
			}
		}
	}
	return false
}

// overlapsItself reports whether two matrices of a valid batch share an element.
func (o operand) overlapsItself() bool {
	if o.count == 1 {
		return false
	}
	first, count, step := o.combs()
	for k := int64(1); k < count && first.start+k*step < first.end(); k++ {
		if first.meets(first.moved(k * step)) {
			return true
		}
	}
	return o.step == 0
}
