// Ownkernel plays the Game of Life on a torus with a hand-written kernel, on any number of GPUs or CPU ranks.
package main

import (
	"fmt"
	"slices"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/stencil"
)

// For one GPU, this kernel would take i and j from its thread's number, and index with
// (i+rows)%rows*columns + (j+columns)%columns. Nothing else differs.
const lifeCUDA = `
#include "field.h"
using namespace halogo;

__global__ void life(Region r, float* next, Layout next_at, const float* now, Layout now_at) {
  int i, j;
  if (!r.point(i, j)) return;
  float block = 0;
  for (int di = -1; di <= 1; di++)
    for (int dj = -1; dj <= 1; dj++) block += now[now_at(i + di, j + dj)];
  next[next_at(i, j)] = block == 3 ? 1 : block == 4 ? now[now_at(i, j)] : 0;
}`

// lifeGo is the same for ranks without a GPU.
func lifeGo(r stencil.Region, fields []stencil.View[float32], _ []float64) {
	next, now := &fields[0], &fields[1]
	for i := r.Lo[0]; i < r.Hi[0]; i++ {
		for j := r.Lo[1]; j < r.Hi[1]; j++ {
			var block, alive float32
			for di := -1; di <= 1; di++ {
				block += now.At(i+di, j-1) + now.At(i+di, j) + now.At(i+di, j+1)
			}
			if block == 3 || block == 4 && now.At(i, j) == 1 {
				alive = 1
			}
			next.Data[next.Index(i, j)] = alive
		}
	}
}

func main() {
	bind.Main(func(job *bind.Job) error {
		grid := must(stencil.NewGrid(job, []int{21, 35}, stencil.Periodic(0, 1)))
		life := must(stencil.NewKernel(grid, stencil.KernelSpec[float32]{
			Fields: []stencil.Access{stencil.Write(), stencil.ReadBox(1)},
			CUDA:   nvrtc.Program{Source: lifeCUDA, Kernels: []string{"life"}},
			Go:     lifeGo,
		}))
		boards := []*stencil.Field[float32]{must(stencil.NewField[float32](grid)), must(stencil.NewField[float32](grid))}
		rPentomino := []float32{0, 1, 1, 1, 1, 0, 0, 1, 0}
		err := boards[0].Set(stencil.Box{Lo: []int{9, 16}, Hi: []int{12, 19}}, rPentomino)
		for n := 0; n < 100 && err == nil; n++ {
			slices.Reverse(boards)
			err = life.Run(boards) // exchanges ghost cells while it computes
		}
		if err != nil {
			return err
		}
		for row := range slices.Chunk(must(boards[0].Gather(grid.Bounds())), grid.Shape()[1]) { // on rank 0
			for _, alive := range row {
				fmt.Printf("%c", ".#"[int(alive)])
			}
			fmt.Println()
		}
		return grid.Close()
	})
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
