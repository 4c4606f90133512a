package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/halogo/halogo/internal/testing/mpirun"
)

// Each kernel runs in one type, since each type is another compile.
func TestParityOnTheSimulator(t *testing.T) {
	inBLAS := []string{"decrement", "enumerate", "permute", "record", "scale", "transpose"}
	var report struct {
		Kernels []struct {
			Name, Verdict string
			Error         *float64
			Limit         float64
		}
	}
	setup{device: "sim"}.succeed(t, "parity --type float32 --json").decode(t, &report)
	if len(report.Kernels) < 70 {
		t.Errorf("only %d kernels ran", len(report.Kernels))
	}
	for _, k := range report.Kernels {
		skips := slices.Contains(inBLAS, k.Name) || strings.HasPrefix(k.Name, "spectral_") || strings.HasPrefix(k.Name, "dense_")
		if skips != (k.Verdict == "skipped") || !skips && (k.Error == nil || *k.Error > k.Limit) {
			t.Errorf("%+v", k)
		}
	}
}

// One rank alone may launch a source or a receiver.
func TestParityOfNamedKernelsOnRanks(t *testing.T) {
	out := setup{device: "sim"}.on(mpirun.All(t)[0], 2).succeed(t, "parity update inject sample --type float32").stdout
	if strings.Count(out, " float32 ") != 3 || !strings.Contains(out, "2 ranks: 3 ok, 0 failed, 0 skipped") {
		t.Error(out)
	}
}

func TestParityOfTheKernelsThatAreOnlyComplex(t *testing.T) {
	out := setup{device: "sim"}.succeed(t, "parity vector_multiply_conj imaginary_sum").stdout
	if !strings.Contains(out, ": 2 ok, 0 failed") {
		t.Error(out)
	}
}

func TestParityOfTheSplineKernels(t *testing.T) {
	out := setup{device: "sim"}.succeed(t, "parity spline_sweep spline_formula").stdout
	if !strings.Contains(out, ": 2 ok, 0 failed") {
		t.Error(out)
	}
}

func TestParityOfTheParticleKernels(t *testing.T) {
	out := setup{device: "sim"}.succeed(t, "parity particle_push particle_deposit").stdout
	if !strings.Contains(out, " ok, 0 failed") {
		t.Error(out)
	}
}

func TestParityRefuses(t *testing.T) {
	refused(t, onCPU, "parity", 2, "use auto, cuda or sim")
	refused(t, setup{}, "parity axpy", 2, "no kernel", "vector_axpy")
	refused(t, setup{}, "parity --type int", 2, "use float32")
	refused(t, setup{}, "parity inject --type complex128", 2, "inject does not exist in complex128")
	refused(t, setup{env: []string{"HALOGO_DEVICE=cpu"}}, "parity", 1, "needs a GPU", "--device sim")
}
