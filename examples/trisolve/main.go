// Trisolve solves a lower triangular system a column at a time. Each unknown is
// computed on the GPU, read by the host and passed by value to the next kernel.
// No line waits for anything: reading the pinned scalar does that.
package main

import (
	"errors"
	"fmt"
	"log"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/nvrtc"
)

const source = `
__global__ void divide(double* b, const double* a, int j, int n) { b[j] /= a[j * n + j]; }

__global__ void eliminate(double* b, const double* a, double xj, int j, int n) {
  int i = j + 1 + blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) b[i] -= a[i * n + j] * xj;
}`

func main() {
	const n = 6
	matrix, rhs := make([]float64, n*n), make([]float64, n)
	for i := range n {
		for j := range i + 1 {
			matrix[i*n+j] = float64(2 + i - j)
			rhs[i] += matrix[i*n+j] * float64(j+1) // so that the solution is 1, 2, 3, ...
		}
	}

	device := must(cuda.Open(0))
	stream := must(device.NewStream())
	module := must(device.Compile(nvrtc.Program{Source: source, Kernels: []string{"divide", "eliminate"}}))
	divide, eliminate := must(module.Kernel("divide")), must(module.Kernel("eliminate"))
	a, b := must(cuda.Alloc[float64](stream, n*n)), must(cuda.Alloc[float64](stream, n))
	scalar := must(cuda.AllocPinned[float64](device, 1))
	check(errors.Join(a.Upload(stream, matrix), b.Upload(stream, rhs)))

	x := make([]float64, n)
	for j := range x {
		check(divide.Launch(stream, cuda.Shape{Grid: cuda.Dim{X: 1}, Block: cuda.Dim{X: 1}}, cuda.Out(b), cuda.In(a), j, n))
		check(cuda.Copy(stream, scalar, must(b.Slice(j, j+1))))
		check(scalar.Read(func(values []float64) { x[j] = values[0] }))
		check(eliminate.Launch(stream, cuda.Over(n-j-1), cuda.Out(b), cuda.In(a), x[j], j, n))
	}
	check(errors.Join(a.Close(), b.Close(), scalar.Close(), module.Close(), stream.Close()))
	fmt.Println("trisolve: x =", x)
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
