package main

import (
	"image/png"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/halogo/halogo/internal/testing/must"
)

func TestListedReceiversRecordEveryNthStep(t *testing.T) {
	needHDF5(t)
	line := echoing + " --steps 50 --precision 64"
	all := readArray(t, onCPU.succeed(t, line+" --receiver-depth 35").shot(), "receivers")
	file := textFile(t, "\ufeffx;z\r\n170;35,0\r\n\r\n52,5;35\r\n")
	o := onCPU.succeed(t, line+" --record-every 4 --png shot.png --receivers "+file)
	var want []float64
	for step := 4; step <= 50; step += 4 {
		row := all.values[(step-1)*24:]
		want = append(want, row[17], 0.75*row[5]+0.25*row[6])
	}
	got, positions := readArray(t, o.shot(), "receivers"), readArray(t, o.shot(), "receiver_positions")
	within(t, "the record", got.values, want, 1e-14)
	if !slices.Equal(got.shape, []int{12, 2}) || !slices.Equal(positions.shape, []int{2, 2}) || !slices.Equal(positions.values, []float64{170, 35, 52.5, 35}) {
		t.Errorf("the record's shape is %v, and the positions are %v", got.shape, positions)
	}
	picture := must.Get(os.Open(filepath.Join(o.dir, "shot.png")))
	must.OK(t, must.Err(png.Decode(picture)), picture.Close())

	refused(t, onCPU, line+" --receivers "+textFile(t, "x,z\n1,2\n231,2"), 2, "line 3", "231,2 is outside the model")
	refused(t, onCPU, line+" --receivers "+textFile(t, "NaN,2"), 2, "line 1", "outside the model")
	refused(t, onCPU, line+" --receivers absent.csv", 2, "absent.csv")
	refused(t, onCPU, line+" --receiver-depth 5 --receivers "+file, 2, "excludes --receiver-depth")
	refused(t, onCPU, line+" --receivers "+file+" --out "+file, 2, "overwrite")
	refused(t, onCPU, line+" --record-every 51", 2, "record nothing")
}

// The record is more than is held in memory at once.
func TestLongRecordLosesNoRow(t *testing.T) {
	needHDF5(t)
	const many = 40000
	line := echoing + " --steps 220 --receivers "
	all := readArray(t, onCPU.succeed(t, line+textFile(t, strings.Repeat("60,10\n", many))).shot(), "receivers").values
	one := readArray(t, onCPU.succeed(t, line+textFile(t, "60,10")).shot(), "receivers").values
	within(t, "the last trace", newArray([]int{len(all) / many}, func(n int) float64 { return all[n*many+many-1] }).values, one, 0)
}
