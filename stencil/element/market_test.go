package element_test

import (
	"os"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testenv"
	"github.com/halogo/halogo/stencil/element"
)

func TestMatrixMarketAsFilesCome(t *testing.T) {
	general, symmetric := mat.NewDense(2, 3, []float64{1.5, 0, -200, 0, 4, 0}), mat.NewDense(3, 3, []float64{1, 2, 3, 2, 4, 5, 3, 5, 6})
	skew := mat.NewDense(3, 3, []float64{0, -1, -2, 1, 0, -3, 2, 3, 0})
	for text, want := range map[string]*mat.Dense{
		"%%MatrixMarket matrix coordinate real general\n2 3 3\n1 1 1.5\n2 2 4\n1 3 -2e2\n":                                                                 general,
		"\ufeff\r\n%%matrixmarket MATRIX Coordinate REAL General \r\n% note\r\n\r\n 2\t3 4\r\n1 1 1\r\n%\r\n1 1 .5 % again\r\n\r\n2 2 +4.\r\n1 3 -2.0D+02": general,
		"%MatrixMarket matrix array double general\r2 3\r1.5\r0\r0\r4\r-2E2\r0\r\r":                                                                        general,
		"%%MatrixMarket matrix array real symmetric\n3 3\n1\n2\n3\n4\n5\n6\n":                                                                              symmetric,
		"%%MatrixMarket matrix coordinate integer symmetric\n3 3 6\n1 1 1\n2 1 2\n3 1 3\n2 2 4\n3 2 5\n3 3 6\n":                                            symmetric,
		"%%MatrixMarket matrix coordinate real symmetric\n3 3 6\n1 1 1\n1 2 2\n1 3 3\n2 2 4\n2 3 5\n3 3 6\n":                                               symmetric,
		"%%MatrixMarket matrix array unsigned-integer symmetric\n%\n3 3\n1\n2\n3\n4\n5\n6\n":                                                               symmetric,
		"%%MatrixMarket matrix array real hermitian\n3 3\n1\n2\n3\n4\n5\n6\n\x1a":                                                                          symmetric,
		"%%MatrixMarket matrix array real skew-symmetric\n3 3\n1\n2\n3\n":                                                                                  skew,
		"%%MatrixMarket matrix coordinate pattern general\n1 2 1\n1 2\n":                                                                                   mat.NewDense(1, 2, []float64{0, 1}),
		"%%MatrixMarket matrix coordinate real general\n1 1 0\n":                                                                                           mat.NewDense(1, 1, nil),
	} {
		if got, err := element.ReadMatrixMarket(strings.NewReader(text)); err != nil || !mat.Equal(got, want) {
			t.Errorf("%q gives %v and %v", text, got, err)
		}
	}
}

func TestMatrixMarketErrorsNameTheLine(t *testing.T) {
	const general, symmetric = "%%MatrixMarket matrix coordinate real general\n%\n", "%%MatrixMarket matrix coordinate real symmetric\n"
	for _, c := range [][3]string{
		{"", "line 1", "header"},
		{"% note\n2 2 1\n", "line 2", "header"},
		{"%%MatrixMarket matrix coordinate complex general\n", "line 1", "complex"},
		{"%%MatrixMarket matrix array\n", "line 1", "five words"},
		{"%%MatrixMarket matrix array unsigned-integer skew-symmetric\n", "line 1", "save it as general"},
		{"%%MatrixMarket matrix array unsigned-integer general\n1 1\n-1\n", "line 3", "negative"},
		{general + "1 1 2\n1 1 1e308\n1 1 1e308\n", "line 5", "add up"},
		{general, "line 2", "before the size"},
		{general + "2 2\n", "line 3", "rows, columns and entries"},
		{general + "99999 99999 1\n", "line 3", "too many"},
		{general + "2 2 1\r\n\r\n0 1 1\r\n", "line 5", `index "0"`},
		{general + "2 2 1\n1 3 1\n", "line 4", `index "3"`},
		{general + "2 2 1\n1 1 1,5\n", "line 4", `"1,5"`},
		{general + "2 2 1\n1 1 nan\n", "line 4", "finite"},
		{general + "2 2 1\n1 1 1 0\n", "line 4", "a row, a column and a value"},
		{general + "2 2 2\n1 1 1\n", "line 4", "after 1 of 2"},
		{general + "2 2 1\n1 1 1\n2 2 1\n", "line 5", "more than the 1"},
		{symmetric + "2 3 1\n", "line 2", "cannot be 2 by 3"},
		{symmetric + "2 2 2\n1 2 1\n2 1 1\n", "line 4", "one triangle"},
		{"%%MatrixMarket matrix array real general\n2 2\n1 2\n3 4\n", "line 3", "one value a line"},
		{"%%MatrixMarket matrix array real general\n1 1\n1\n2\n", "line 4", "more than the 1"},
	} {
		must.Say(t, must.Err(element.ReadMatrixMarket(strings.NewReader(c[0]))), c[1]+":", c[2])
	}
}

func TestMatrixMarketReferenceFiles(t *testing.T) {
	for name, want := range map[string]*mat.Dense{
		"coordinate_pattern_symmetric_row": mat.NewDense(3, 3, []float64{0, 0, 1, 0, 0, 1, 1, 1, 0}),
		"coordinate_skew_symmetric_row":    mat.NewDense(3, 3, []float64{0, 0, -10, 0, 0, -20, 10, 20, 0}),
		"nist_ex1_more_freeformat": mat.NewDense(5, 5, []float64{
			1, 0, 0, 6, 0, 0, 10.5, 0, 0, 0, 0, 0, 0.015, 0, 0, 0, 250.5, 0, -280, 33.32, 0, 0, 0, 0, 12,
		}),
	} {
		text := must.Get(os.ReadFile(testenv.Reference(t, "more/files/"+name+".mtx")))
		if got, err := element.ReadMatrixMarket(strings.NewReader(string(text))); err != nil || !mat.Equal(got, want) {
			t.Errorf("%s gives %v and %v", name, got, err)
		}
	}
}
