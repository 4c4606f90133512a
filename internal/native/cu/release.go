package cu

import (
	"strconv"
	"strings"
)

// The releases of the CUDA toolkit whose libraries halogo takes.
const (
	OldestRelease = 12
	NewestRelease = 13
)

// NewestFor returns the newest of those that supports a compute capability, such as 90. For 0 it is the newest of all.
func NewestFor(capability int) int {
	const turing = 75
	if capability > 0 && capability < turing {
		return 12
	}
	return NewestRelease
}

// Capability returns 90 for "sm_90" or "sm_90a", and 0 for what is no architecture.
func Capability(arch string) int {
	n, _ := strconv.Atoi(strings.TrimRight(strings.TrimPrefix(arch, "sm_"), "af"))
	return max(n, 0)
}

// OldestCard returns the least compute capability among the visible GPUs, or 0 if the driver has not been started.
func OldestCard() (capability int) {
	started.Lock()
	defer started.Unlock()
	l := started.lib
	var count int32
	if l == nil || l.DeviceGetCount(&count) != 0 {
		return 0
	}
	for i := range count {
		var device, major, minor int32
		l.DeviceGet(&device, i)
		l.DeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device)
		l.DeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device)
		if this := int(10*major + minor); capability == 0 || this < capability {
			capability = this
		}
	}
	return capability
}
