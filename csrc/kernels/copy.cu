// dst[to + (i, j, k) . to_stride] = +-src[from + (i, j, k) . from_stride], for (i, j, k) within size; or += that; or = 0.
// It packs, unpacks, wraps, mirrors and accumulates ghosts, and moves fields to and from dense arrays.
#include "prelude.h"

enum Op { assign, add, clear };

struct Move {
  long long to, from, to_stride[3], from_stride[3], size[3], negate, op;
  long long to_array, from_array;
  long long wide;  // a plain copy whose offsets, strides and sizes count vectors
  long long copies, to_next, from_next;  // it repeats for each array of a stack
};

// A move has fewer than 2^31 points, so 32-bit division serves.
__device__ __forceinline__ void run_one(T* dst, const T* src, const Move& m, long long copy) {
  const unsigned n1 = m.size[1], n2 = m.size[2], count = m.size[0] * n1 * n2;
  for (unsigned p = blockIdx.x * blockDim.x + threadIdx.x; p < count; p += gridDim.x * blockDim.x) {
    const unsigned row = p / n2, k = p - row * n2, i = row / n1, j = row - i * n1;
    const long long to = m.to + copy * m.to_next + i * m.to_stride[0] + j * m.to_stride[1] + k * m.to_stride[2];
    const long long from = m.from + copy * m.from_next + i * m.from_stride[0] + j * m.from_stride[1] + k * m.from_stride[2];
    if (m.wide) {
      reinterpret_cast<Vector*>(dst)[to] = reinterpret_cast<const Vector*>(src)[from];
    } else if (m.op == clear) {
      dst[to] = 0;
    } else {
      const T v = m.negate ? -src[from] : src[from];
      dst[to] = m.op == add ? dst[to] + v : v;
    }
  }
}

__device__ __forceinline__ void run(T* dst, const T* src, const Move& m) {
  for (long long copy = blockIdx.z; copy < m.copies; copy += gridDim.z) run_one(dst, src, m, copy);
}

extern "C" __global__ void copy_box(T* dst, const T* src, Move m) { run(dst, src, m); }

// Each row of blocks does one move. No move writes a point that another one touches.
// The arrays are separate parameters so that their use is tracked.
extern "C" __global__ void copy_boxes(T* a0, T* a1, T* a2, T* a3, T* a4, T* a5, T* a6, T* a7, const Move* moves) {
  const Move m = moves[blockIdx.y];
  const auto array = [=](int n) {
    return n < 4 ? (n < 2 ? (n == 0 ? a0 : a1) : (n == 2 ? a2 : a3)) : (n < 6 ? (n == 4 ? a4 : a5) : (n == 6 ? a6 : a7));
  };
  run(array(m.to_array), array(m.from_array), m);
}
