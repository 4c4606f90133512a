package symbolic

import (
	"math"
	"math/big"
	"testing"
)

func TestANumbersFingerprintIsItsResidue(t *testing.T) {
	modulus := big.NewInt(prime)
	for _, x := range []float64{0, 1, -3, 0.1, -2.5, 1 << 53, -(1<<53 + 2), 1e300, 5e-324, -math.MaxFloat64} {
		exact := new(big.Rat).SetFloat64(x)
		want := new(big.Int).ModInverse(exact.Denom(), modulus)
		want.Mod(want.Mul(want, exact.Num()), modulus)
		if got := printOf(x); uint64(got) != want.Uint64() {
			t.Errorf("the fingerprint of %v is %d, want %d", x, got, want)
		} else if x != 0 && got.times(got.inverse()) != 1 {
			t.Errorf("the fingerprint of %v times its inverse is not 1", x)
		}
	}
}
