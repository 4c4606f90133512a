package element

import (
	"io"

	"gonum.org/v1/gonum/mat"

	"github.com/halogo/halogo/internal/market"
)

// ReadMatrixMarket reads an operator: in coordinate or array format; real, integer, unsigned or a pattern; general,
// symmetric or skew-symmetric. Repeated entries add. An error names the line.
func ReadMatrixMarket(r io.Reader) (*mat.Dense, error) {
	a, err := market.Read(r)
	return a, wrap("ReadMatrixMarket", err)
}
