package market

import (
	"bytes"
	"math"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/halogo/halogo/internal/testing/must"
)

func TestWhatIsWrittenReadsBackExactly(t *testing.T) {
	text, want := []byte(Header[float32](2, 3, 3)), mat.NewDense(2, 3, nil)
	for column, value := range []float32{0.1, -math.MaxFloat32, math.SmallestNonzeroFloat32} {
		text = AppendEntry(text, column%2, column, value)
		want.Set(column%2, column, float64(value))
	}
	if got := must.Get(Read(bytes.NewReader(text))); !mat.Equal(got, want) {
		t.Errorf("%s reads as\n%v", text, mat.Formatted(got))
	}
}
