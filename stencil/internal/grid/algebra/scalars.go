package algebra

import (
	"math"
	"math/cmplx"
)

func truth(b bool) complex128 {
	if b {
		return 1
	}
	return 0
}

func ofReal(x float64) complex128 { return complex(x, 0) }

// operations are the scalar ones on the CPU. Real operands take real arithmetic, in which Inf*0 spoils no imaginary part.
var operations = map[string]func(a, b complex128) complex128{
	"+": func(a, b complex128) complex128 { return a + b },
	"-": func(a, b complex128) complex128 { return a - b },
	"*": func(a, b complex128) complex128 {
		if imag(a) == 0 && imag(b) == 0 {
			return ofReal(real(a) * real(b))
		}
		return a * b
	},
	"/": func(a, b complex128) complex128 {
		if imag(a) == 0 && imag(b) == 0 {
			return ofReal(real(a) / real(b))
		}
		return a / b
	},
	"==":     func(a, b complex128) complex128 { return truth(a == b) },
	"!=":     func(a, b complex128) complex128 { return truth(a != b) },
	"<":      func(a, b complex128) complex128 { return truth(real(a) < real(b)) },
	"<=":     func(a, b complex128) complex128 { return truth(real(a) <= real(b)) },
	">":      func(a, b complex128) complex128 { return truth(real(a) > real(b)) },
	">=":     func(a, b complex128) complex128 { return truth(real(a) >= real(b)) },
	"&&":     func(a, b complex128) complex128 { return truth(a != 0 && b != 0) },
	"||":     func(a, b complex128) complex128 { return truth(a != 0 || b != 0) },
	"not":    func(a, _ complex128) complex128 { return truth(a == 0) },
	"negate": func(a, _ complex128) complex128 { return -a },
	"conj":   func(a, _ complex128) complex128 { return cmplx.Conj(a) },
	"real":   func(a, _ complex128) complex128 { return ofReal(real(a)) },
	"abs":    func(a, _ complex128) complex128 { return ofReal(modulus(a)) },
	"sqrt":   func(a, _ complex128) complex128 { return ofReal(math.Sqrt(real(a))) },
	"finite": func(a, _ complex128) complex128 { return truth(!cmplx.IsInf(a) && !cmplx.IsNaN(a)) },
	"hypot":  func(a, b complex128) complex128 { return ofReal(modulus(complex(modulus(a), modulus(b)))) },
	"min":    func(a, b complex128) complex128 { return ofReal(min(real(a), real(b))) },
	"max":    func(a, b complex128) complex128 { return ofReal(max(real(a), real(b))) },
}

// scalars is the CPU's state of a pass, apart from its vectors.
type scalars struct {
	cells          []Cell       // by parameter
	params, locals []complex128 // a parameter's value is read once, at the start
	sums           []sum
}

func newScalars(p *Pass, cells []Cell) *scalars {
	s := &scalars{cells: cells, params: make([]complex128, len(cells)), locals: make([]complex128, p.locals)}
	for i, c := range cells {
		if s.params[i] = c.value; c.memory != nil {
			s.params[i] = c.memory.Host[c.at]
		}
	}
	return s
}

func (s *scalars) place(n *node) *complex128 {
	switch n.op {
	case local:
		return &s.locals[n.index]
	case scalar:
		return &s.params[n.index]
	}
	c := s.cells[n.index]
	return &c.memory.Host[c.at+int(real(s.value(n.args[0])))]
}

func (s *scalars) value(n *node) complex128 {
	switch n.op {
	case constant:
		return ofReal(n.value)
	case local, scalar, element:
		return *s.place(n)
	case "dot":
		return complex(s.sums[n.index].value(), s.sums[n.index+1].value())
	case "squares", "sumabs", "maxabs", "total", "largest":
		return ofReal(s.sums[n.index].value())
	}
	var args [2]complex128
	for i, arg := range n.args {
		args[i] = s.value(arg)
	}
	return operations[n.op](args[0], args[1])
}

// run reports whether a return was reached.
func (s *scalars) run(list []statement) (returned bool) {
	for i := 0; i < len(list) && !returned; i++ {
		switch st := list[i]; st.kind {
		case "=":
			s.assign(st)
		case "if":
			branch := st.otherwise
			if s.value(st.values[0]) != 0 {
				branch = st.then
			}
			returned = s.run(branch)
		case "for":
			for k, n := 0, int(real(s.value(st.values[0]))); k < n && !returned; k++ {
				*s.place(st.targets[0]) = ofReal(float64(k))
				returned = s.run(st.then)
			}
		default:
			returned = true
		}
	}
	return returned
}

func (s *scalars) assign(st statement) {
	values := make([]complex128, len(st.values))
	for i, value := range st.values {
		values[i] = s.value(value)
	}
	for i, target := range st.targets {
		if *s.place(target) = values[i]; target.op == scalar {
			c := s.cells[target.index]
			c.memory.Host[c.at] = values[i]
		}
	}
}
