// Package cudatest gives a test the real GPU, or else a simulated one.
//
// The simulator compiles the same CUDA source with the host's C++ compiler and
// is as hostile as CUDA's rules allow: queued work runs as late as is legal,
// a block's threads take turns in a scrambled order, the host faults on touching
// device memory, fresh memory is poisoned, and a kernel that changes an argument passed with [cuda.In] fails. It is no source
// of timings, and no proof that code works on a GPU.
//
// HALOGO_TEST_DEVICE=sim chooses the simulator where there is a GPU too. With
// HALOGO_TEST_REQUIRE=gpu, a test that finds no real GPU fails.
package cudatest

import (
	"errors"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/sim"
	"github.com/halogo/halogo/internal/testenv"
)

// A process has one driver, so the choice is made once. It is made through the
// environment, so that the processes that a test starts share it.
var open = sync.OnceValues(func() (*cuda.Device, error) {
	if os.Getenv("HALOGO_TEST_DEVICE") != "sim" {
		d, err := openLeastUsed()
		if !errors.Is(err, cuda.ErrNoGPU) || testenv.Required(testenv.GPU) {
			return d, err
		}
	}
	settings, err := sim.Env()
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		err = errors.Join(err, os.Setenv(name, value))
	}
	if err != nil {
		return nil, err
	}
	return openLeastUsed()
})

// Device returns a GPU, or the simulator if there is none. Where there are
// several, the test processes that run at one time get different ones.
func Device(t testing.TB) *cuda.Device {
	t.Helper()
	d, err := open()
	if err != nil {
		t.Fatal(err)
	}
	return d
}

// RealDevice is like [Device], but skips the test if there is no GPU.
func RealDevice(t testing.TB) *cuda.Device {
	t.Helper()
	d := Device(t)
	if d.Properties().Simulated {
		testenv.Missing(t, testenv.GPU, "the simulator cannot stand in here")
	}
	return d
}

// Stream returns a new stream on [Device]. When the test ends the stream is
// closed, and a fault in its work fails the test.
func Stream(t testing.TB) *cuda.Stream {
	t.Helper()
	s, err := Device(t).NewStream()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil && !errors.Is(err, cuda.ErrClosed) {
			t.Error(err)
		}
	})
	return s
}
