// y[row] = sum over the row's entries of value * x[column], for the rows that have any.
// The columns are first gathered from the fields into one array, so no stored index depends on a layout.
#include "prelude.h"

struct Point {
  int i, j, k;
};

extern "C" __global__ void sparse_gather(T* gathered, const T* x, Layout layout, const Point* points, long long count) {
  const long long n = blockIdx.x * (long long)blockDim.x + threadIdx.x;
  if (n < count) gathered[n] = x[layout.index(points[n].i, points[n].j, points[n].k)];
}

constexpr int team = 8;  // the threads that share a row, so that they read neighbouring entries

template <class E> INLINE E from_mate(E v, int flip) { return __shfl_xor_sync(~0u, v, flip); }
INLINE complex from_mate(complex v, int flip) { return {from_mate(v.re, flip), from_mate(v.im, flip)}; }

// Blocks are whole warps, and threads without a row stay for the shuffles.
extern "C" __global__ void sparse_multiply(T* y, Layout layout, const Point* points, long long count, const long long* starts,
                                           const int* slots, const T* values, const T* gathered, int adds) {
  const long long row = (blockIdx.x * (long long)blockDim.x + threadIdx.x) / team;
  const int member = threadIdx.x % team;
  T sum = 0;
  if (row < count) {
    for (long long e = starts[row] + member, end = starts[row + 1]; e < end; e += team) {
      sum = fma(read_once(values + e), read_shared(gathered + read_once(slots + e)), sum);
    }
  }
  for (int flip = team / 2; flip > 0; flip /= 2) sum = sum + from_mate(sum, flip);
  if (row < count && member == 0) {
    T& result = y[layout.index(points[row].i, points[row].j, points[row].k)];
    result = adds ? result + sum : sum;
  }
}
