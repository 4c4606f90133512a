package bench

/*
#include <stddef.h>
#include <stdint.h>

// The calls that halogo makes, as a C program would make them: in a loop, on a thread that has its context.

static int launches(uintptr_t entry, int count, uintptr_t function, uintptr_t stream, uintptr_t a, uintptr_t b, uintptr_t c) {
	typedef unsigned u;
	int (*launch)(uintptr_t, u, u, u, u, u, u, u, uintptr_t, void **, void **) = (void *)entry;
	int code = 0;
	while (count-- > 0 && !code) {
		void *params[] = {&a, &b, &c};
		code = launch(function, 1, 1, 1, 32, 1, 1, 0, stream, params, 0);
	}
	return code;
}

static int copies(uintptr_t entry, int count, uintptr_t dst, uintptr_t src, size_t bytes, uintptr_t stream) {
	int (*copy)(uintptr_t, uintptr_t, size_t, uintptr_t) = (void *)entry;
	int code = 0;
	while (count-- > 0 && !code) code = copy(dst, src, bytes, stream);
	return code;
}
*/
import "C"

import (
	"unsafe"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/internal/track"
)

// rawKernel loads a kernel past package cuda. It stays loaded until the process ends.
func rawKernel(device *cuda.Device, p nvrtc.Program) (function uintptr, err error) {
	binary, err := nvrtc.Compile(p, device.Properties().Arch)
	if err != nil {
		return 0, err
	}
	d := track.DeviceOf(device)
	var module uintptr
	if err := d.Check("cuModuleLoadData", d.Lib.ModuleLoadDataEx(d.Ctx, &module, unsafe.Pointer(&binary.Cubin[0]), 0, nil, nil)); err != nil {
		return 0, err
	}
	err = d.Check("cuModuleGetFunction", d.Lib.ModuleGetFunction(d.Ctx, &function, module, binary.Symbols[p.Kernels[0]]))
	return function, err
}

// fromC lends the stream and the memory to a C loop, which gets the address of a driver function.
func fromC(s *cuda.Stream, symbol string, loop func(entry, stream C.uintptr_t, at []C.uintptr_t) C.int, memory ...cuda.Arg) error {
	d := track.DeviceOf(s.Device())
	return s.Lend(func(stream uintptr, addresses []uintptr) error {
		at := make([]C.uintptr_t, len(addresses))
		for i, a := range addresses {
			at[i] = C.uintptr_t(a)
		}
		return d.Check(symbol, int32(loop(C.uintptr_t(d.Lib.Symbol(symbol)), C.uintptr_t(stream), at)))
	}, memory...)
}

func launchFromC(s *cuda.Stream, count int, function uintptr, a, b, c cuda.Arg) error {
	return fromC(s, "cuLaunchKernel", func(entry, stream C.uintptr_t, at []C.uintptr_t) C.int {
		return C.launches(entry, C.int(count), C.uintptr_t(function), stream, at[0], at[1], at[2])
	}, a, b, c)
}

func copyFromC(s *cuda.Stream, count int, dst, src cuda.Memory[byte]) error {
	return fromC(s, "cuMemcpyAsync", func(entry, stream C.uintptr_t, at []C.uintptr_t) C.int {
		return C.copies(entry, C.int(count), at[0], at[1], C.size_t(src.Len()), stream)
	}, cuda.Out(dst), cuda.In(src))
}
