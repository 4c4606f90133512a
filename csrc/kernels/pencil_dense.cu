// dst[line, i] = sum over k of matrix[k, i] * src[line, k], in the order of k; then, if asked,
// divided by of_line[line] + of_point[i], or zero where that is within the cutoff.
#include "pencil.h"

// A block makes a square of results from slices of both operands, and a thread `slow` by `fast` of them in registers.
constexpr int side = 64, threads = 128, fast = 4, slow = 8, depth = sizeof(T) > 8 ? 8 : 16;
constexpr int fetches = side * depth / threads, row_threads = side / fast;

struct Slices {
  T matrix[depth][side], data[depth][side + 1];
  long long from[side], to[side];  // where the lines start
};

template <class E> INLINE E divided(E x, complex by, double cutoff) { return fabs(by.re) <= cutoff ? E(0) : E(x / by.re); }
INLINE complex divided(complex x, complex by, double cutoff) { return max(fabs(by.re), fabs(by.im)) <= cutoff ? complex(0) : x / by; }

// Neighbouring threads go along the lines if those are contiguous, and otherwise across them.
template <bool along>
INLINE void product(Slices& s, T* dst, const Lines& to, const T* src, const Lines& from, const T* matrix, const complex* of_line,
                    const double* of_point, double cutoff) {
  const int t = threadIdx.x, n = from.n, squares = (n + side - 1) / side;
  const int first_point = blockIdx.x % squares * side;
  const unsigned first_line = blockIdx.x / squares * side;
  const int lines = from.count - first_line < side ? int(from.count - first_line) : side;
  if (t < lines) s.from[t] = from.start(first_line + t), s.to[t] = to.start(first_line + t);
  __syncthreads();

  // The next slices travel to registers while the present ones are multiplied.
  T next_matrix[fetches], next_data[fetches];
  const auto fetch = [&](int first) {
#pragma unroll
    for (int u = 0; u < fetches; u++) {
      const int e = t + u * threads, row = first + e / side, i = first_point + e % side;
      const int k = along ? first + e % depth : row, l = along ? e / depth : e % side;
      next_matrix[u] = row < n && i < n ? read_shared(matrix + (long long)row * n + i) : T(0);
      next_data[u] = k < n && l < lines ? src[s.from[l] + k * from.step] : T(0);
    }
  };
  const int x = t % row_threads, y = t / row_threads * slow;
  T sums[slow][fast];
#pragma unroll
  for (int e = 0; e < slow * fast; e++) sums[e / fast][e % fast] = T(0);

  fetch(0);
  for (int first = 0; first < n; first += depth) {
#pragma unroll
    for (int u = 0; u < fetches; u++) {
      const int e = t + u * threads;
      s.matrix[e / side][e % side] = next_matrix[u];
      s.data[along ? e % depth : e / side][along ? e / depth : e % side] = next_data[u];
    }
    __syncthreads();
    if (first + depth < n) fetch(first + depth);
#pragma unroll 4
    for (int k = 0; k < depth; k++) {
      T a[slow], b[fast];
#pragma unroll
      for (int i = 0; i < slow; i++) a[i] = along ? s.data[k][y + i] : s.matrix[k][y + i];
#pragma unroll
      for (int j = 0; j < fast; j++) b[j] = along ? s.matrix[k][x + j * row_threads] : s.data[k][x + j * row_threads];
#pragma unroll
      for (int e = 0; e < slow * fast; e++) {  // the matrix comes first either way: a complex fma does not commute
        const int i = e / fast, j = e % fast;
        sums[i][j] = along ? fma(b[j], a[i], sums[i][j]) : fma(a[i], b[j], sums[i][j]);
      }
    }
    __syncthreads();
  }

  const auto line = [&](int i, int j) { return along ? y + i : x + j * row_threads; };
  const auto point = [&](int i, int j) { return first_point + (along ? x + j * row_threads : y + i); };
  const auto inside = [&](int i, int j) { return line(i, j) < lines && point(i, j) < n; };
  const auto result = [&](int i, int j) { return dst + s.to[line(i, j)] + point(i, j) * to.step; };
#pragma unroll
  for (int e = 0; e < slow * fast; e++)
    if (inside(e / fast, e % fast)) *result(e / fast, e % fast) = sums[e / fast][e % fast];

  // A thread reads its results back to divide them: a division for each register would be most of the code.
#pragma unroll 1
  for (int i = 0; i < slow && cutoff >= 0; i++) {
    T row[fast];
#pragma unroll
    for (int j = 0; j < fast; j++)
      if (inside(i, j)) row[j] = *result(i, j);
#pragma unroll
    for (int j = 0; j < fast; j++)
      if (inside(i, j)) *result(i, j) = divided(row[j], read_shared(of_line + first_line + line(i, j)) + __ldg(of_point + point(i, j)), cutoff);
  }
}

// A negative cutoff asks for no division. dst is not src.
extern "C" __global__ void __launch_bounds__(threads, sizeof(T) > 4 ? 2 : 3) pencil_dense(
    T* dst, Lines to, const T* src, Lines from, const T* matrix, const complex* of_line, const double* of_point, double cutoff) {
  __shared__ Slices slices;
  if (from.step == 1) {
    product<true>(slices, dst, to, src, from, matrix, of_line, of_point, cutoff);
  } else {
    product<false>(slices, dst, to, src, from, matrix, of_line, of_point, cutoff);
  }
}
