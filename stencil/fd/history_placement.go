package fd

import (
	"errors"
	"fmt"
	"math"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// Placement is where a history lives.
type Placement string

// The placements.
const (
	Resident Placement = "resident" // where the fields are: on the device, or on the host if there is none
	Streamed Placement = "streamed" // in pinned host memory, with copies that overlap the steps
)

// Keep says where a history lives on a GPU. By default it is Resident if it fits, and else
// Streamed; with Keep(Resident), not fitting is an error. On the CPU it changes nothing.
func Keep(p Placement) HistoryOption { return func(s *historySettings) { s.placement = p } }

// DeviceLimit caps the device memory that a history takes on this rank. A larger
// history streams, for which it needs room for one step at least. On the CPU it changes nothing.
func DeviceLimit(bytes int64) HistoryOption { return func(s *historySettings) { s.limit = bytes } }

const (
	noDeviceLimit = math.MaxInt64
	// marginShare is the part of a device that a history leaves to later fields, kernels and MPI,
	// unless told otherwise.
	marginShare = 16
)

// Placement returns where this rank's part of the history lives, and why.
func (h *History[T]) Placement() (Placement, string) {
	if h == nil {
		return "", errNilHistory.Error()
	}
	return h.placement, h.reason
}

// place gives the history its frames. It is collective.
func (h *History[T]) place(frames int, s historySettings) error {
	g := h.field.Grid()
	room, err := roomOnDevice(g)
	frame := mesh.FrameBytes[T](g)
	const beyondAnyMemory = 1 << 60
	switch {
	case err != nil:
		return err
	case s.placement != "" && s.placement != Resident && s.placement != Streamed:
		return fmt.Errorf("the placement %q is neither Resident nor Streamed", s.placement)
	case s.limit < 0:
		return fmt.Errorf("the DeviceLimit %d is negative", s.limit)
	case int64(frames) > beyondAnyMemory/frame:
		return fmt.Errorf("%w: %d steps of %s each; save fewer", cuda.ErrOutOfMemory, frames, byteSize(frame))
	}
	bytes := int64(frames) * frame
	needs := "it needs " + byteSize(bytes)

	h.placement = Streamed
	onHost := !g.Device().Traits().Queues
	switch {
	case onHost:
		h.placement, h.reason = Resident, "the grid is on the CPU"
	case s.placement == Streamed:
		h.reason = "Keep asks for it"
	case bytes > s.limit:
		h.reason = fmt.Sprintf("%s, and its DeviceLimit is %s", needs, byteSize(s.limit))
	case s.placement == Resident:
		h.placement, h.reason = Resident, "Keep asks for it"
	default:
		if h.reason = fmt.Sprintf("%s, and the device has %s to spare", needs, byteSize(room)); bytes <= room {
			h.placement = Resident
		}
	}
	if h.placement == Resident {
		if h.frames, err = mesh.NewResident[T](g, frames); !errors.Is(err, cuda.ErrOutOfMemory) {
			return err
		}
		if onHost {
			return fmt.Errorf("the history does not fit; save fewer steps or use more nodes: %w", err)
		}
		h.placement, h.reason = Streamed, needs+", which the device refused"
	}
	if s.placement == Resident {
		return fmt.Errorf("%w: the history must be Resident, and does not fit on the device (%s): save fewer steps, or let it stream",
			cuda.ErrOutOfMemory, h.reason)
	}
	return h.stream(frames, int(min(s.limit/frame, int64(min(frames, mesh.StreamSlots)))))
}

func (h *History[T]) stream(frames, slots int) error {
	g := h.field.Grid()
	err := g.Home().Implicit(fmt.Sprintf("the history would stream to the host (%s)", h.reason),
		"keep it Resident, with fewer steps if need be")
	switch {
	case err != nil:
		return err
	case slots == 0:
		return fmt.Errorf("%w: a streamed history needs a DeviceLimit of %d bytes at least, for one step",
			cuda.ErrOutOfMemory, mesh.FrameBytes[T](g))
	}
	if h.frames, err = mesh.NewStreamed[T](g, frames, slots); err != nil {
		return fmt.Errorf("the history streams (%s), but has no room for that; save fewer steps or use more nodes: %w",
			h.reason, err)
	}
	return nil
}

// roomOnDevice returns this rank's share of its device's free memory, less the margin.
// It is collective, so ranks that share a device all look before any allocates.
func roomOnDevice(g *mesh.Grid) (bytes int64, err error) {
	var device cuda.Properties
	if s := g.Stream(); s != nil {
		device = s.Device().Properties()
		bytes, err = s.Device().FreeBytes()
	}
	all, failed := mpi.AllgatherText(g.Comm(), device.UUID)
	if err := errors.Join(err, failed); err != nil {
		return 0, err
	}
	var sharers int64
	for _, uuid := range all {
		if uuid == device.UUID {
			sharers++
		}
	}
	return max(0, bytes-device.MemoryBytes/marginShare) / sharers, nil
}

func byteSize(bytes int64) string {
	size, unit, units := float64(bytes), 0, []string{"bytes", "kB", "MB", "GB", "TB"}
	for ; size >= 1000 && unit < len(units)-1; unit++ {
		size /= 1000
	}
	return fmt.Sprintf("%.4g %s", size, units[unit])
}
