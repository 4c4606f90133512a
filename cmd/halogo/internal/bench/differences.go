package bench

// The weights of centred differences by their order, from the centre outward.
var (
	firstWeights = map[int][]float64{
		4: {0, 2.0 / 3, -1.0 / 12},
		8: {0, 4.0 / 5, -1.0 / 5, 4.0 / 105, -1.0 / 280},
	}
	secondWeights = map[int][]float64{
		2: {-2, 1},
		8: {-205.0 / 72, 8.0 / 5, -1.0 / 5, 8.0 / 315, -1.0 / 560},
		16: {
			-1077749.0 / 352800, 16.0 / 9, -14.0 / 45, 112.0 / 1485, -7.0 / 396,
			112.0 / 32175, -2.0 / 3861, 16.0 / 315315, -1.0 / 411840,
		},
	}
)

func derivative(f formula, axis, order int) formula {
	return func(p [3]int) (sum float64) {
		for k, w := range firstWeights[order][1:] {
			sum += w * (f(moved(p, axis, k+1)) - f(moved(p, axis, -k-1)))
		}
		return sum
	}
}

func divergence(order int, component func(axis int) formula) formula {
	return func(p [3]int) (sum float64) {
		for axis := range p {
			sum += derivative(component(axis), axis, order)(p)
		}
		return sum
	}
}

func laplacian(f formula, order int) formula {
	weights := secondWeights[order]
	return func(p [3]int) float64 {
		sum := 3 * weights[0] * f(p)
		for k := 1; k < len(weights); k++ {
			for axis := range p {
				sum += weights[k] * (f(moved(p, axis, -k)) + f(moved(p, axis, k)))
			}
		}
		return sum
	}
}

func times(f, g formula) formula { return func(p [3]int) float64 { return f(p) * g(p) } }
