// dst[to + (i, j, k) . to_stride] = +-src[from + (i, j, k) . from_stride], for (i, j, k) within size.
// It packs, unpacks, wraps and mirrors ghosts, and moves fields to and from dense arrays.
#include "prelude.h"

struct Move {
  long long to, from, to_stride[3], from_stride[3], size[3], negate;
};

// A move has fewer than 2^31 points, so 32-bit division serves.
__device__ void run(T* dst, const T* src, const Move& m) {
  const unsigned n1 = m.size[1], n2 = m.size[2], count = m.size[0] * n1 * n2;
  for (unsigned p = blockIdx.x * blockDim.x + threadIdx.x; p < count; p += gridDim.x * blockDim.x) {
    const unsigned row = p / n2, k = p - row * n2, i = row / n1, j = row - i * n1;
    const T v = src[m.from + i * m.from_stride[0] + j * m.from_stride[1] + k * m.from_stride[2]];
    dst[m.to + i * m.to_stride[0] + j * m.to_stride[1] + k * m.to_stride[2]] = m.negate ? -v : v;
  }
}

extern "C" __global__ void copy_box(T* dst, const T* src, Move m) { run(dst, src, m); }

// Each row of blocks does one move.
extern "C" __global__ void copy_boxes(T* dst, const T* src, const Move* moves) {
  const Move m = moves[blockIdx.y];
  run(dst, src, m);
}
