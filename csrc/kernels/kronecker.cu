// One factor of a Kronecker product: y[.., r, ..] = sum over w of weights[w][r] * x[.., starts[r] + w, ..], in the order of w.
// A line is a row of the array, along its fastest axis. A thread has one column of `depth` neighbouring
// lines, so that most of what it reads is in the first cache, and reads a weight along a line once for all.
#include "prelude.h"

constexpr int depth = 4;

// Columns from `wrap` on stand for those from 0 on.
struct Factor {
  long long rows, width, wrap;
};

// Where an array's lines start.
struct Lines {
  long long origin, sheet, line;
};

// The result has `lines` lines of `length` points in each sheet. A block has blockDim.y * depth lines of one
// sheet; `groups` blocks cover a sheet's lines, and `tiles` blocks their length.
struct Sweep {
  Lines to, from;
  Factor across, along;
  long long lines, length, from_length, tiles, groups, adds;
};

struct Place {
  long long sheet;
  int line, column;
  INLINE Place(const Sweep& s) {
    const unsigned tiles = s.tiles, groups = s.groups, rest = blockIdx.x / tiles, whole = rest / groups;
    sheet = whole;
    line = ((rest - whole * groups) * blockDim.y + threadIdx.y) * depth;
    column = (blockIdx.x - rest * tiles) * blockDim.x + threadIdx.x;
  }
};

// Lines past the last repeat it, here and below, and are not stored.
INLINE void across(T* sum, const T* x, const Sweep& s, int line, const int* starts, const T* weights) {
  const int width = s.across.width, wrap = s.across.wrap, last = s.lines - 1;
  int row[depth], at[depth];
#pragma unroll
  for (int d = 0; d < depth; d++) row[d] = min(line + d, last), at[d] = read_shared(starts + row[d]), sum[d] = 0;
#pragma unroll 4
  for (int w = 0; w < width; w++, weights += s.across.rows) {
#pragma unroll
    for (int d = 0; d < depth; d++) {
      sum[d] = fma(read_shared(weights + row[d]), read_shared(x + at[d] * s.from.line), sum[d]);
      if (++at[d] == wrap) at[d] = 0;
    }
  }
}

// read(d, k) is point k of the thread's line d.
template <class Read> INLINE void along(T* sum, Read read, const Sweep& s, int column, const int* starts, const T* weights) {
  const int width = s.along.width, wrap = s.along.wrap;
  int at = read_shared(starts + column);
#pragma unroll
  for (int d = 0; d < depth; d++) sum[d] = 0;
#pragma unroll 4
  for (int w = 0; w < width; w++, weights += s.along.rows) {
    const T weight = read_shared(weights + column);
#pragma unroll
    for (int d = 0; d < depth; d++) sum[d] = fma(weight, read(d, at), sum[d]);
    if (++at == wrap) at = 0;
  }
}

INLINE void store(T* y, const T* sum, const Sweep& s, const Place& p, int column) {
  y += s.to.origin + p.sheet * s.to.sheet + p.line * s.to.line + column;
#pragma unroll
  for (int d = 0; d < depth; d++, y += s.to.line) {
    if (p.line + d < s.lines) *y = s.adds ? *y + sum[d] : sum[d];
  }
}

// A factor on one of the two slow axes.
extern "C" __global__ void __launch_bounds__(256) kronecker_across(T* y, const T* x, Sweep s, const int* starts, const T* weights) {
  const Place p(s);
  if (p.line >= s.lines || p.column >= s.length) return;
  T sum[depth];
  across(sum, x + s.from.origin + p.sheet * s.from.sheet + p.column, s, p.line, starts, weights);
  store(y, sum, s, p, p.column);
}

// A factor on the fastest axis.
extern "C" __global__ void __launch_bounds__(256) kronecker_along(T* y, const T* x, Sweep s, const int* starts, const T* weights) {
  const Place p(s);
  if (p.line >= s.lines || p.column >= s.length) return;
  x += s.from.origin + p.sheet * s.from.sheet + p.line * s.from.line;
  const int last = s.lines - 1 - p.line;
  T sum[depth];
  along(sum, [&](int d, int k) { return read_shared(x + min(d, last) * s.from.line + k); }, s, p.column, starts, weights);
  store(y, sum, s, p, p.column);
}

// One of each, with the same bits as the two above. A block has whole lines, which pass through shared memory.
extern "C" __global__ void __launch_bounds__(256)
    kronecker_both(T* y, const T* x, Sweep s, const int* starts, const T* weights, const int* along_starts, const T* along_weights) {
  extern __shared__ T between[];
  const Place p(s);
  const int length = s.from_length;
  const bool works = p.line < s.lines;
  T* mine = between + threadIdx.y * depth * length;
  T sum[depth];
  for (int k = threadIdx.x; works && k < length; k += blockDim.x) {
    across(sum, x + s.from.origin + p.sheet * s.from.sheet + k, s, p.line, starts, weights);
#pragma unroll
    for (int d = 0; d < depth; d++) mine[d * length + k] = sum[d];
  }
  __syncthreads();
  for (int column = threadIdx.x; works && column < s.length; column += blockDim.x) {
    along(sum, [&](int d, int k) { return mine[d * length + k]; }, s, column, along_starts, along_weights);
    store(y, sum, s, p, column);
  }
}
