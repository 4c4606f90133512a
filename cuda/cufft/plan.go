package cufft

import (
	"errors"
	"fmt"
	"sync"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/api"
	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/internal/native/libfft"
	"github.com/halogo/halogo/internal/track"
)

// Number is the element type of a signal.
type Number interface{ float32 | float64 | Complex }

// Complex is the element type of a spectrum.
type Complex interface{ complex64 | complex128 }

// Plan transforms signals of T to spectra of C, and back. It owns a work area on its device.
type Plan[T Number, C Complex] struct{ p *plan }

// plan is a Plan without its types.
type plan struct {
	lib              *libfft.Lib
	device           *track.Device
	forward, inverse transform
	handles          []int32
	life             *track.Allocation // stands for the handles, so that work and graphs keep them
	work             *track.Allocation

	mu sync.Mutex // held from setting a handle's stream until the transform is queued
}

// transform is one direction of a plan.
type transform struct {
	src, dst layout
	kind     int32
	sign     int32
	destroys bool // its input
	handle   int32
}

var errNoPlan = errors.New("the plan is nil or was not made by NewPlan")

// NewPlan returns a plan for the device. T and C must have the same precision. Planning may compile kernels, so
// keep a plan for as long as it serves. cuFFT cannot plan during a capture, and spoils it.
// If cuFFT cannot be loaded, the error is a *[cuda.LibraryError].
func NewPlan[T Number, C Complex](d *cuda.Device, shape Shape) (*Plan[T, C], error) {
	forward, inverse, err := describe[T, C](shape)
	if err != nil {
		return nil, wrap("NewPlan", err)
	}
	p := &plan{forward: forward, inverse: inverse}
	if err := p.open(d, shape); err != nil {
		return nil, wrap("NewPlan", err)
	}
	return &Plan[T, C]{p}, nil
}

func describe[T Number, C Complex](shape Shape) (forward, inverse transform, err error) {
	switch any(Plan[T, C]{}).(type) {
	case Plan[complex64, complex64]:
		forward.kind, inverse.kind = libfft.CUFFT_C2C, libfft.CUFFT_C2C
	case Plan[complex128, complex128]:
		forward.kind, inverse.kind = libfft.CUFFT_Z2Z, libfft.CUFFT_Z2Z
	case Plan[float32, complex64]:
		forward.kind, inverse.kind = libfft.CUFFT_R2C, libfft.CUFFT_C2R
	case Plan[float64, complex128]:
		forward.kind, inverse.kind = libfft.CUFFT_D2Z, libfft.CUFFT_Z2D
	default:
		return forward, inverse, fmt.Errorf("a signal of %T and a spectrum of %T differ in precision", T(0), C(0))
	}
	forward.sign, inverse.sign = libfft.CUFFT_FORWARD, libfft.CUFFT_INVERSE
	inverse.destroys = inverse.kind != forward.kind
	forward.src, forward.dst, err = shape.layouts(elem.Size[T](), elem.Size[C]())
	inverse.src, inverse.dst = forward.dst, forward.src
	return forward, inverse, err
}

func (p *plan) open(d *cuda.Device, shape Shape) (err error) {
	if d == nil {
		return errors.New("the device is nil, as a job's is when it has no GPU")
	}
	p.device = track.DeviceOf(d)
	if p.lib, err = libfft.Load(); err != nil {
		return err
	}
	if d.Properties().Simulated && !p.lib.HasSimulated() {
		return errors.New("the simulator has no cuFFT: test with cudatest.RealDevice")
	}
	workBytes, err := p.makeHandles(shape)
	if err == nil {
		err = p.allocate(workBytes)
	}
	if err != nil {
		return errors.Join(err, p.destroy())
	}
	p.life = track.New(p.device, "cuFFT plan", 0, 0)
	track.Opened(p.life, "a cuFFT plan")
	return nil
}

// makeHandles returns the size of a work area that serves both directions.
func (p *plan) makeHandles(shape Shape) (workBytes uint64, err error) {
	workBytes, err = p.makeHandle(&p.forward, shape)
	if err != nil || !p.inverse.dst.nested { // then Inverse refuses to run
		return workBytes, err
	}
	if p.forward.src.matches(&p.forward.dst) {
		p.inverse.handle = p.forward.handle
		return workBytes, nil
	}
	inverseBytes, err := p.makeHandle(&p.inverse, shape)
	return max(workBytes, inverseBytes), err
}

func (p *plan) makeHandle(t *transform, shape Shape) (workBytes uint64, err error) {
	ctx := p.device.Ctx
	if err := libfft.Check("cufftCreate", p.lib.Create(ctx, &t.handle)); err != nil {
		return 0, err
	}
	p.handles = append(p.handles, t.handle)
	if err := libfft.Check("cufftSetAutoAllocation", p.lib.SetAutoAllocation(ctx, t.handle, 0)); err != nil {
		return 0, err
	}
	size, src, dst := p.forward.src.size, t.src, t.dst
	// The first Embed enters no index. That of a half spectrum may be below the size, which cuFFT might refuse.
	src.embed[0], dst.embed[0] = max(src.embed[0], size[0]), max(dst.embed[0], size[0])
	srcEmbed, dstEmbed := &src.embed[0], &dst.embed[0]
	if src.dense && dst.dense { // cuFFT's basic layout, for which it is tuned
		srcEmbed, dstEmbed = nil, nil
	}
	result := p.lib.MakePlanMany64(ctx, t.handle, int32(len(shape.Size)), &size[0],
		srcEmbed, src.stride, src.distance, dstEmbed, dst.stride, dst.distance, t.kind, shape.count(), &workBytes)
	if err := libfft.Check("cufftMakePlanMany64", result); err != nil {
		return 0, fmt.Errorf("planning %d transforms of the size %v: %w", shape.count(), shape.Size, err)
	}
	return workBytes, nil
}

func (p *plan) allocate(bytes uint64) (err error) {
	p.work, err = p.device.Allocate(track.DeviceMemory, int(bytes))
	if err != nil || bytes == 0 {
		return err
	}
	for _, handle := range p.handles {
		result := p.lib.SetWorkArea(p.device.Ctx, handle, p.work.Address)
		if err := libfft.Check("cufftSetWorkArea", result); err != nil {
			return errors.Join(err, p.work.Free())
		}
	}
	return nil
}

func (p *plan) destroy() (err error) {
	for _, handle := range p.handles {
		err = errors.Join(err, libfft.Check("cufftDestroy", p.lib.Destroy(p.device.Ctx, handle)))
	}
	return err
}

// Close waits for the plan's last transform and frees it. If a graph uses it, that happens when the graph is closed.
func (p *Plan[T, C]) Close() error {
	if p == nil || p.p == nil {
		return wrap("Plan.Close", errNoPlan)
	}
	err := p.p.life.Close(p.p.destroy)
	if !errors.Is(err, cuda.ErrClosed) {
		err = errors.Join(err, p.p.work.Free())
	}
	return wrap("Plan.Close", err)
}

var wrap = api.Wrapper("cufft")
