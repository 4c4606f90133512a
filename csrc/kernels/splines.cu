// Sums against tables of splines, along one axis of a tensor grid.
#include "prelude.h"

// An array with a row and a slot along each axis. Slots whose offset is below `skipped` are not stored.
struct Place {
  long long origin, row[3], slot[3], skipped;
};

struct Sweep {
  Place to, from;
  int lo[3], rows[3], slots[3];
  int axis, table_rows, windows, adds;
  unsigned count;
};

// y[.., slot, row, ..] = sum over w of weights[w][slot][row] * x[.., first[slot][row] + w, ..], in the order of w.
extern "C" __global__ void __launch_bounds__(256) spline_sweep(T* y, const T* __restrict__ x, const int* __restrict__ windows,
    const T* __restrict__ weights, const __grid_constant__ Sweep s) {
  unsigned rest = blockIdx.x * blockDim.x + threadIdx.x;
  if (rest >= s.count) return;
  long long to_row = s.to.origin, to_slot = 0, from = s.from.origin, stride = 0;
  int window = 0;
#pragma unroll
  for (int a = 2; a >= 0; a--) {
    const unsigned line = rest / s.rows[a], next = line / s.slots[a];
    const int row = s.lo[a] + int(rest - line * s.rows[a]), slot = line - next * s.slots[a];
    rest = next, to_row += row * s.to.row[a], to_slot += slot * s.to.slot[a];
    if (a == s.axis) {
      window = slot * s.table_rows + row, stride = s.from.row[a];
    } else {
      from += row * s.from.row[a] + slot * s.from.slot[a];
    }
  }
  if (to_slot < s.to.skipped) return;
  const int count = windows[2LL * window + 1];
  x += from + windows[2LL * window] * stride, weights += window;
  T sum = 0;
#pragma unroll 4
  for (int w = 0; w < count; w++, x += stride, weights += s.windows) sum = fma(*weights, *x, sum);
  y += to_row + to_slot;
  *y = s.adds ? *y + sum : sum;
}
