package bind

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/halogo/halogo/cuda"
)

// GPU says which of the visible GPUs a rank takes: one of the constants, an
// index such as "1", or a UUID as nvidia-smi -L prints it. A prefix that fits
// one GPU alone, such as "GPU-8932f937", will do. Without a GPU it has no effect.
type GPU string

// The rules, as HALOGO_GPU spells them.
const (
	// LocalRank, the default, takes the GPU whose index is the rank on the node, modulo the number of GPUs.
	LocalRank GPU = "local-rank"
	// RoundRobin takes the first GPU that accepts a context. It is for nodes in
	// exclusive mode: elsewhere the first GPU accepts every rank.
	RoundRobin GPU = "round-robin"
)

var (
	indexForm = regexp.MustCompile(`^\d{1,9}$`)
	uuidForm  = regexp.MustCompile(`^(?i)(GPU|MIG)-[0-9a-f][-0-9a-f]{0,35}$`)
)

func (g GPU) wellFormed() bool {
	return g == LocalRank || g == RoundRobin || indexForm.MatchString(string(g)) || uuidForm.MatchString(string(g))
}

// fits reports whether a well-formed index or UUID names the device.
func (g GPU) fits(d cuda.Properties) bool {
	if index, err := strconv.Atoi(string(g)); err == nil {
		return index == d.Index
	}
	const tag = len("GPU-") // the driver gives the digits alone, for a MIG instance too
	return strings.HasPrefix(d.UUID[tag:], strings.ToLower(string(g[tag:])))
}

// choose returns the devices to try, in order, and the reason for them.
func choose(gpu setting[GPU], devices []cuda.Properties, localRank int) (candidates []cuda.Properties, reason string, err error) {
	switch gpu.value {
	case LocalRank:
		return devices[localRank%len(devices):][:1], fmt.Sprintf("local rank %d modulo %d visible", localRank, len(devices)), nil
	case RoundRobin:
		return devices, fmt.Sprintf("the first of %d visible to accept a context", len(devices)), nil
	}
	var names []string
	for _, d := range devices {
		names = append(names, fmt.Sprintf("%d (%s)", d.Index, d.UUID))
		if gpu.value.fits(d) {
			candidates = append(candidates, d)
		}
	}
	if len(candidates) != 1 {
		return nil, "", gpu.refuse("GPU", fmt.Sprintf("it fits %d of those visible; use one of %s", len(candidates), strings.Join(names, ", ")))
	}
	return candidates, fmt.Sprintf("%s asks for %s", gpu.origin, gpu.value), nil
}

// openFirst opens the first of the devices that accepts a context.
func openFirst(devices []cuda.Properties) (*cuda.Device, error) {
	var refusals []error
	for _, d := range devices {
		device, err := cuda.Open(d.Index)
		if err == nil {
			return device, nil
		}
		refusals = append(refusals, err)
	}
	return nil, errors.Join(refusals...)
}
