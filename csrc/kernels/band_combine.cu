// to(row, column) = scale * from(row, column), or += that, for each slot of `to`. It may take the transpose of
// `from`, or conjugate it. It transposes, adds, scales and copies stencil matrices, and takes their diagonals.
#include "prelude.h"

struct Band {
  Layout at;
  long long diagonal;  // from one to the next
  int row_shift[3], column_shift[3], left[3], slots[3];
  int origin[3], lo[3], hi[3];  // the rank's first row, and the rows that it stores
  int skipped;                  // in half storage, the slots before the main diagonal

  INLINE int first_column(int axis, int row) const {
    return (row >= 0 ? row : row - row_shift[axis] + 1) / row_shift[axis] * column_shift[axis] - left[axis];
  }
};

struct Combination {
  Band to, from;
  int diagonals, adds, transposes, conjugates;
  int beyond[3], unused;  // added to each column
};

INLINE T entry(const T* from, const Band& b, const int* row, const int* column) {
  int slot = 0;
#pragma unroll
  for (int a = 0; a < 3; a++) {
    const int k = column[a] - b.first_column(a, row[a]);
    if (k < 0 || k >= b.slots[a]) return 0;
    slot = slot * b.slots[a] + k;
  }
  const bool mirrored = slot < b.skipped;
  int at[3];
#pragma unroll
  for (int a = 0; a < 3; a++) {
    at[a] = mirrored ? column[a] : row[a];
    if (at[a] < b.lo[a] || at[a] >= b.hi[a]) return 0;
    at[a] -= b.origin[a];
  }
  const T value = from[(mirrored ? b.skipped - slot : slot - b.skipped) * b.diagonal + b.at.index(at[0], at[1], at[2])];
  return mirrored ? conj(value) : value;
}

// Only the rows that the rank owns are written: from to.lo up to to.hi.
extern "C" __global__ void band_combine(T* to, const T* from, const T scale, const Combination c) {
  const Band& b = c.to;
  const unsigned n1 = b.hi[1] - b.lo[1], n2 = b.hi[2] - b.lo[2], n = blockIdx.x * blockDim.x + threadIdx.x;
  const int i = n / n2 / n1, j = n / n2 % n1, k = n % n2, row[] = {b.lo[0] + i, b.lo[1] + j, b.lo[2] + k};
  if (row[0] >= b.hi[0]) return;
  for (int d = blockIdx.y; d < c.diagonals; d += gridDim.y) {
    const int slot = d + b.skipped;
    const int column[] = {b.first_column(0, row[0]) + slot / b.slots[2] / b.slots[1] + c.beyond[0],
                          b.first_column(1, row[1]) + slot / b.slots[2] % b.slots[1] + c.beyond[1],
                          b.first_column(2, row[2]) + slot % b.slots[2] + c.beyond[2]};
    const T found = c.transposes ? entry(from, c.from, column, row) : entry(from, c.from, row, column);
    const T value = c.conjugates ? conj(found) : found, scaled = scale == T(1) ? value : scale * value;
    T* const place = to + d * b.diagonal + b.at.index(i, j, k);
    *place = c.adds ? *place + scaled : scaled;
  }
}
