// Saxpy computes y = a*x + y on the GPU, with a kernel compiled at run time.
package main

import (
	"errors"
	"fmt"
	"log"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/nvrtc"
)

const source = `
__global__ void saxpy(float* y, const float* x, float a, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}`

func main() {
	const n = 10000
	values := make([]float32, n)
	for i := range values {
		values[i] = float32(i)
	}

	device := must(cuda.Open(0))
	stream := must(device.NewStream())
	module := must(device.Compile(nvrtc.Program{Source: source, Kernels: []string{"saxpy"}}))
	x, y := must(cuda.Alloc[float32](stream, n)), must(cuda.Alloc[float32](stream, n))
	check(x.Upload(stream, values))
	check(cuda.Copy(stream, y, x))
	check(must(module.Kernel("saxpy")).Launch(stream, cuda.Over(n), cuda.Out(y), cuda.In(x), 2, n))
	check(y.Download(stream, values)) // waits for the kernel
	check(errors.Join(x.Close(), y.Close(), module.Close(), stream.Close()))

	for i, v := range values {
		if v != float32(3*i) {
			log.Fatalf("y[%d] is %v", i, v)
		}
	}
	fmt.Println("saxpy: y ends with", values[n-3:])
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}
