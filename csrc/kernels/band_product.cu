// y[row] = sum over slots of a[slot][row] * x[column(row, slot)].
// A thread takes a row, and each diagonal is contiguous, so neighbouring threads read neighbouring words.
// Each plane of slots is summed by itself and the planes are added in order, by one thread or by several alike.
#include "prelude.h"

template <int row_shift, int column_shift, int left_, int slots_, bool looks> struct Axis {
  static constexpr int left = left_, slots = slots_;
  // The column of slot `left`, for a row that is not negative.
  static INLINE int middle(int row) { return unsigned(row) / row_shift * column_shift; }
  static INLINE bool within(int i, int n) { return !looks || unsigned(i) < unsigned(n); }
};
#include "band.h"  // Axis0 to Axis2; whether half is stored; whether all rows have the same weights, and those

struct Frame {
  long long diagonal;  // from one to the next
  long long idle;      // the cell that is nonzero if nobody wants the result, if not negative
  int row[3], column[3];   // the first that the rank owns
  int rows[3], columns[3];  // the rank's number of rows, and the matrix's of columns
  struct { int lo[3], size[3]; } boxes[6];
};

struct Row {
  const T *x, *a;   // at the middle column, and at the row
  int at[3], column[3];
};

template <class E> INLINE E weight(int slot) { return weights[slot][0]; }
template <> INLINE complex weight<complex>(int slot) { return {weights[slot][0], weights[slot][1]}; }

// A whole plane is unrolled where that stays small, so that many loads are in flight.
constexpr int lines = Axis1::slots * Axis2::slots <= 128 ? Axis1::slots : 1;

// The sum over the slots that lie di planes from the middle. In half storage, also over their mirror images:
// those entries belong to earlier rows, whose threads read them at about the same time, so they come from the cache.
template <bool main_plane> INLINE T plane(const Row& r, int di, const Layout& x_at, const Layout& a_at, const Frame& f) {
  T sum = 0;
#pragma unroll lines
  for (int dj = -Axis1::left; dj < Axis1::slots - Axis1::left; dj++) {
#pragma unroll
    for (int dk = -Axis2::left; dk < Axis2::slots - Axis2::left; dk++) {
      const int from_middle = (di * Axis1::slots + dj) * Axis2::slots + dk;
      const int slot = from_middle + (Axis0::left * Axis1::slots + Axis1::left) * Axis2::slots + Axis2::left;
      const long long x_step = di * x_at.plane + dj * x_at.row + dk;
      if (constant) {
        if (weight<T>(slot) != T(0) && Axis0::within(r.column[0] + di, f.columns[0]) && Axis1::within(r.column[1] + dj, f.columns[1]) &&
            Axis2::within(r.column[2] + dk, f.columns[2]))
          sum = fma(weight<T>(slot), read_shared(r.x + x_step), sum);
      } else if (!half) {
        sum = fma(read_once(r.a + slot * f.diagonal), read_shared(r.x + x_step), sum);
      } else if (!main_plane || from_middle >= 0) {
        const T* const entry = r.a + from_middle * f.diagonal;
        sum = fma(read_shared(entry), read_shared(r.x + x_step), sum);
        if (main_plane && from_middle == 0) continue;
        const bool stored = Axis0::within(r.at[0] - di, f.rows[0]) && Axis1::within(r.at[1] - dj, f.rows[1]) && Axis2::within(r.at[2] - dk, f.rows[2]);
        const T mirrored = stored ? read_shared(entry - (di * a_at.plane + dj * a_at.row + dk)) : T(0);
        sum = fma(conj(mirrored), read_shared(r.x - x_step), sum);
      }
    }
  }
  return sum;
}

// Each row of blocks covers one box. A block has one row of threads, or one for each plane.
// Registers for many loads in flight beat more threads: on an H100, half storage takes 10% longer with four blocks resident.
extern "C" __global__ void __launch_bounds__(256, 2) band_product(T* y, const Layout y_at, const T* __restrict__ x, const Layout x_at,
    const T* __restrict__ a, const Layout a_at, const void* cells, const __grid_constant__ Frame f) {
  if (f.idle >= 0 && static_cast<const complex*>(cells)[f.idle] != 0) return;
  const auto& box = f.boxes[blockIdx.y];
  const unsigned n = blockIdx.x * blockDim.x + threadIdx.x, line = n / box.size[2], i = line / box.size[1];
  const bool inside = i < box.size[0];

  Row r;
  r.at[0] = box.lo[0] + i, r.at[1] = box.lo[1] + (line - i * box.size[1]), r.at[2] = box.lo[2] + (n - line * box.size[2]);
  r.column[0] = Axis0::middle(f.row[0] + r.at[0]), r.column[1] = Axis1::middle(f.row[1] + r.at[1]), r.column[2] = Axis2::middle(f.row[2] + r.at[2]);
  r.x = x + x_at.index(r.column[0] - f.column[0], r.column[1] - f.column[1], r.column[2] - f.column[2]);
  r.a = a + a_at.index(r.at[0], r.at[1], r.at[2]);

  T total = 0;
  int di = (half ? 0 : -Axis0::left) + int(threadIdx.y);
  if (inside && half && di == 0) total = total + plane<true>(r, 0, x_at, a_at, f), di += blockDim.y;
  if (inside && constant && blockDim.y == 1) {
#pragma unroll  // so that the weights are known
    for (int d = -Axis0::left; d < Axis0::slots - Axis0::left; d++) total = total + plane<false>(r, d, x_at, a_at, f);
  } else if (inside) {
#pragma unroll 1
    for (; di < Axis0::slots - Axis0::left; di += blockDim.y) total = total + plane<false>(r, di, x_at, a_at, f);
  }
  if (blockDim.y > 1) {
    __shared__ T planes[256];
    planes[threadIdx.y * blockDim.x + threadIdx.x] = total;
    __syncthreads();
    for (int p = 1; threadIdx.y == 0 && p < blockDim.y; p++) total = total + planes[p * blockDim.x + threadIdx.x];
  }
  if (inside && threadIdx.y == 0) y[y_at.index(r.at[0], r.at[1], r.at[2])] = total;
}
