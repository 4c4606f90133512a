// dst's lines = src's lines. A block passes a square through shared memory, so that both sides
// are coalesced even if one runs along the lines and the other across them.
#include "pencil.h"

constexpr int side = 32;

extern "C" __global__ void __launch_bounds__(256) pencil_move(T* dst, Lines to, const T* src, Lines from) {
  __shared__ T values[side * (side + 1)];
  const unsigned squares = (from.n + side - 1) / side;  // in a line
  const long long first = blockIdx.x % squares * side;
  const Tile tile{values, side, from.n - first < side ? int(from.n - first) : side, blockIdx.x / squares * side, first};
  tile.load(src, from);
  __syncthreads();
  tile.store(dst, to);
}
