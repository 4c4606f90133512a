package market

import (
	"fmt"

	"github.com/halogo/halogo/internal/elem"
)

// Header returns the lines that start a general matrix of T in the coordinate format.
func Header[T elem.Number](rows, columns, entries int) string {
	field := "real"
	if elem.IsComplex[T]() {
		field = "complex"
	}
	return fmt.Sprintf("%%%%MatrixMarket matrix coordinate %s general\n%d %d %d\n", field, rows, columns, entries)
}

// AppendEntry appends the line of an entry whose row and column count from 0.
// It gives a float32 the digits of the equal float64, since that is what readers parse.
func AppendEntry[T elem.Number](text []byte, row, column int, value T) []byte {
	z := elem.Complex(value)
	text = fmt.Appendf(text, "%d %d %v", row+1, column+1, real(z))
	if elem.IsComplex[T]() {
		text = fmt.Appendf(text, " %v", imag(z))
	}
	return append(text, '\n')
}
