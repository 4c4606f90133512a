// Package sim holds the settings with which a test starts a process on the simulator.
package sim

import (
	"os"

	"github.com/halogo/halogo/internal/native/cu"
	"github.com/halogo/halogo/internal/native/rtc"
	"github.com/halogo/halogo/internal/native/simulator"
)

// Variables that the simulator reads.
const (
	HostAccessEnv = "HALOGO_SIM_HOST_ACCESS" // 1 lets the host, and so any MPI, touch device memory
	DevicesEnv    = "HALOGO_SIM_DEVICES"     // how many devices there are
	MemoryEnv     = "HALOGO_SIM_MEMORY_MIB"  // how large each is
)

// TransportEnv names the one way, Staged or Direct, in which package mpitest passes the simulator's messages.
// With any other value a test runs both ways.
const (
	TransportEnv = "HALOGO_TEST_TRANSPORT"
	Staged       = "staged"
	Direct       = "direct"
)

// Env returns the settings, as NAME=value, under which a process finds the simulator as if it were the installed
// driver and NVRTC. HALOGO_DEVICE is then free for the test to set.
func Env() ([]string, error) {
	path, err := simulator.Build(os.Getenv(cu.Env))
	return []string{cu.Env + "=" + path, rtc.Env + "=" + path}, err
}
