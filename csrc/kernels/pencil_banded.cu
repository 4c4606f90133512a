// x = U^-1 L^-1 P x for each line x, with the tables of pencil.substitution. A thread solves a line.
#include "pencil.h"

struct Band {
  long long below, above;  // the widths of the tables
  long long folded;        // the unknowns are points 0, n-1, 1, n-2, ...
};

template <class Index> struct Unknowns {
  T* line;
  Index step;
  int n;
  bool folded;
  INLINE T& operator[](int i) const { return line[(!folded ? i : i & 1 ? n - 1 - i / 2 : i / 2) * step]; }
  INLINE T or_zero(int i) const { return i >= 0 && i < n ? (*this)[i] : T(0); }
};

// A narrow band keeps the unknowns that it spans in registers, so no row waits for the one before to reach memory.
template <int width, class X> INLINE void forward(X x, const int* pivots, const T* lower) {
  T window[width + 1], next = x.or_zero(width);
#pragma unroll
  for (int d = 0; d < width; d++) window[d] = x.or_zero(d);
#pragma unroll 4
  for (int i = 0; i < x.n; i++, lower += width) {
    window[width] = next, next = x.or_zero(i + width + 1);
    const int pivot = __ldg(pivots + i);
    const T first = window[0];
    T top = first;
#pragma unroll
    for (int d = 1; d <= width; d++) top = pivot == d ? window[d] : top;
#pragma unroll
    for (int d = 1; d <= width; d++) window[d - 1] = fma(read_shared(lower + d - 1), top, pivot == d ? first : window[d]);
    x[i] = top;
  }
}

template <int width, class X> INLINE void backward(X x, const T* upper) {
  T window[width], next = x[x.n - 1];
#pragma unroll
  for (int d = 0; d < width; d++) window[d] = T(0);
#pragma unroll 4
  for (int i = x.n - 1; i >= 0; i--) {
    const T* row = upper + i * (width + 1LL);
    T v = next * read_shared(row);
    next = x.or_zero(i - 1);
#pragma unroll
    for (int d = width; d >= 1; d--) v = fma(read_shared(row + d), window[d - 1], v);
#pragma unroll
    for (int d = width - 1; d >= 1; d--) window[d] = window[d - 1];
    x[i] = window[0] = v;
  }
}

template <class X> INLINE void forward_wide(X x, const int* pivots, const T* lower, int width) {
  for (int i = 0; i < x.n; i++, lower += width) {
    T& other = x[i + __ldg(pivots + i)];
    const T top = other;
    other = x[i];
    x[i] = top;
    for (int d = 1; d <= min(width, x.n - 1 - i); d++) x[i + d] = fma(read_shared(lower + d - 1), top, x[i + d]);
  }
}

template <class X> INLINE void backward_wide(X x, const T* upper, int width) {
  for (int i = x.n - 1; i >= 0; i--) {
    const T* row = upper + i * (width + 1LL);
    T v = x[i] * read_shared(row);
    for (int d = min(width, x.n - 1 - i); d >= 1; d--) v = fma(read_shared(row + d), x[i + d], v);
    x[i] = v;
  }
}

template <class X> INLINE void substitute(X x, const Band& band, const int* pivots, const T* lower, const T* upper) {
  switch (band.below) {
    case 2: forward<2>(x, pivots, lower); break;
    case 4: forward<4>(x, pivots, lower); break;
    case 8: forward<8>(x, pivots, lower); break;
    default: forward_wide(x, pivots, lower, band.below);
  }
  switch (band.above) {
    case 2: backward<2>(x, upper); break;
    case 4: backward<4>(x, upper); break;
    case 8: backward<8>(x, upper); break;
    default: backward_wide(x, upper, band.above);
  }
}

// A block holds `width` whole lines in shared memory, and so reads and writes each point once. dst may be src.
extern "C" __global__ void __launch_bounds__(128, sizeof(T) > 8 ? 2 : 5)
    pencil_banded(T* dst, Lines to, const T* src, Lines from, int width, Band band, const int* pivots, const T* lower, const T* upper) {
  extern __shared__ T values[];
  const Tile tile{values, width, int(from.n), blockIdx.x * width, 0};
  tile.load(src, from);
  __syncthreads();
  if (threadIdx.x < width && tile.first_line + threadIdx.x < from.count)
    substitute(Unknowns<int>{values + threadIdx.x, tile.pitch(), tile.points, band.folded != 0}, band, pivots, lower, upper);
  __syncthreads();
  tile.store(dst, to);
}

// For lines that are too long for that, or that each have tables of their own, `rows` apart. They lie side by side, and are solved in place.
extern "C" __global__ void __launch_bounds__(128)
    pencil_banded_long(T* x, Lines at, Band band, const int* pivots, const T* lower, const T* upper, long long rows) {
  const unsigned line = blockIdx.x * blockDim.x + threadIdx.x;
  const long long first = line * rows;
  if (line < at.count)
    substitute(Unknowns<long long>{x + at.start(line), at.step, int(at.n), band.folded != 0}, band, pivots + first,
               lower + first * band.below, upper + first * (band.above + 1));
}
