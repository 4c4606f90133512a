// Pipeline sends batches through the GPU on two streams, so that one batch is
// copied while the one before is computed on. The buffers insert the events.
package main

import (
	"errors"
	"fmt"
	"log"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/nvrtc"
)

const source = `
__global__ void add_squares(double* sums, const double* x, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) sums[i] += x[i] * x[i];
}`

func main() {
	const n, batches = 1 << 16, 10
	device := must(cuda.Open(0))
	copying, computing := must(device.NewStream()), must(device.NewStream())
	module := must(device.Compile(nvrtc.Program{Source: source, Kernels: []string{"add_squares"}}))
	addSquares := must(module.Kernel("add_squares"))
	sums := must(cuda.Alloc[float64](computing, n))
	var host [2]*cuda.Pinned[float64]
	var input [2]*cuda.Buffer[float64]
	for i := range 2 {
		host[i], input[i] = must(cuda.AllocPinned[float64](device, n)), must(cuda.Alloc[float64](copying, n, cuda.Uninitialized))
	}

	for batch := 1; batch <= batches; batch++ {
		slot := batch % 2
		check(host[slot].Write(func(values []float64) { // waits for the copy of two batches ago
			for i := range values {
				values[i] = float64(batch)
			}
		}))
		check(cuda.Copy(copying, input[slot], host[slot]))
		check(addSquares.Launch(computing, cuda.Over(n), cuda.Out(sums), cuda.In(input[slot]), n))
	}

	last := []float64{0}
	check(must(sums.Slice(n-1, n)).Download(computing, last))
	check(errors.Join(host[0].Close(), host[1].Close(), input[0].Close(), input[1].Close(), sums.Close()))
	check(errors.Join(module.Close(), copying.Close(), computing.Close()))
	fmt.Println("pipeline: the squares of 1 to", batches, "add up to", last[0])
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
