package graph

import "slices"

// NewProduct returns the kernel for c = alpha*a*x + beta*c, where a is constant, and dense has its rows.
// The operands are c and x, whose variables are their rows. They may lie in one array, but share no point.
// Each result adds its terms in the order of the columns, and leaves out those of a's zeros.
func NewProduct[T float32 | float64](dense []T, columns int, alpha, beta T) *Kernel {
	_, single := any(alpha).(float32)
	along := [3]bool{2: true}
	k := &Kernel{Name: "operator_product", Graph: &Graph{Single: single}, Product: true}
	k.Operands = []Operand{{Buffers: []int{0}, Varies: along}, {Buffers: []int{1}, Varies: along}}
	zero := k.Round(k.Const(0))
	for row := range slices.Chunk(dense, columns) {
		sum, c := zero, k.Load(0, len(k.Stores), along)
		for column, a := range row {
			switch {
			case a == 0:
			case sum == zero:
				sum = k.Op(Mul, k.Const(float64(a)), k.Load(1, column, along))
			default:
				sum = k.Op(Fma, k.Const(float64(a)), k.Load(1, column, along), sum)
			}
		}
		if alpha != 1 {
			sum = k.Op(Mul, k.Const(float64(alpha)), sum)
		}
		if beta != 0 {
			sum = k.Op(Fma, k.Const(float64(beta)), c, sum)
		}
		k.Stores = append(k.Stores, Store{To: c, Value: sum})
	}
	return k
}

// Columns returns how many rows of x a product spans.
func (k *Kernel) Columns() (columns int) {
	for _, n := range Nodes(k.Results()...) {
		if n.Op == Load && n.Index == 1 {
			columns = max(columns, n.Part+1)
		}
	}
	return columns
}
