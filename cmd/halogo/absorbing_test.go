package main

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"testing"

	"github.com/halogo/halogo/internal/testing/mpirun"
)

// The reference is the middle of a model so large that no echo comes back.
func TestCPMLActsAsOpenSpace(t *testing.T) {
	record := func(margin int, flags string) []float64 {
		at := 10 * margin
		receivers := textFile(t, fmt.Sprintf("%d,%d\n%d,%d\n%d,%d", at, at, at+390, at+100, at+100, at+290))
		line := fmt.Sprintf("wave --dt 0.002 --steps 350 --freq 12 --source %d,%d --receivers %s --model %s %s",
			at+150, at+100, receivers, writeModel(t, uniform(40+2*margin, 30+2*margin), 10.0, "vp"), flags)
		return readArray(t, onCPU.succeed(t, line).shot(), "receivers").values
	}
	within(t, "the record", record(0, "--cpml 20"), record(75, "--damping 0"), 1e-3)
}

func TestCPMLAndSincKeepTheirBits(t *testing.T) {
	needHDF5(t)
	line := "wave --shape 17,16,18 --order 4 --cpml 4 --sinc 3 --free-surface --freq 30 --receiver-depth 14"
	const source = " --source 13,144,161"
	want, saving := onCPU.succeed(t, line+source+" --steps 60"), " --resume --checkpoint "+t.TempDir()
	onCPU.on(mpirun.All(t)[0], 2).succeed(t, line+source+saving+" --steps 40")
	sameBits(t, onCPU.succeed(t, line+source+saving+" --steps 60"), want)
	refused(t, onCPU, line+source+saving+" --sinc 4", 2, "with --sinc 3, and is now")
	refused(t, onCPU, line+source+saving+" --cpml 5", 2, "--cpml 4, and is now")

	second := filepath.Join(onCPU.succeed(t, line+" --steps 60 --shots "+textFile(t, "5,5,5\n13,144,161")).dir,
		"shot-0002.h5")
	within(t, "a second shot", readArray(t, second, "u").values, readArray(t, want.shot(), "u").values, 0)

	const flat = "wave --shape 20,16 --order 4 --cpml 4 --sinc 3 --freq 30 --source 13,144 --steps 60 --precision 64"
	shotsAgree(t, onGPU(t).succeed(t, flat), onCPU.succeed(t, flat), 1e-11)
	refused(t, onCPU, flat+" --damping 4", 2, "--cpml takes the place of --damping")
	refused(t, onCPU, flat+" --shape 20,15 --source 1,1", 2, "16 points")
	refused(t, onCPU, flat+" --sinc 9", 2, "from 2 to 8")
}

// In a uniform model a record does not change when the source and the receiver move by half a cell.
func TestSincMakesPositionsBetweenPointsExact(t *testing.T) {
	model := writeModel(t, uniform(70, 70), 10.0, "vp")
	record := func(shift int, flags string) []float64 {
		line := fmt.Sprintf("wave --damping 0 --dt 0.001 --steps 200 --freq 20 "+
			"--source %d,%d --receivers %s --model %s %s",
			300+shift, 340+shift, textFile(t, fmt.Sprintf("%d,%d", 400+shift, 360+shift)), model, flags)
		return readArray(t, onCPU.succeed(t, line).shot(), "receivers").values
	}
	want := record(0, "")
	within(t, "the record", record(5, "--sinc 6"), want, 1e-3)
	if loss := 1 - slices.Max(record(5, ""))/slices.Max(want); math.Abs(loss) < 0.05 {
		t.Errorf("multilinear weights lose only %v, so the test shows nothing", loss)
	}
}
