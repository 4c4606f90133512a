// Lines of an array along one axis, and how a block carries a tile of them to and from shared memory.
#pragma once
#include "prelude.h"

// Point p of line l lies at start(l) + p * step. A rank has fewer than 2^31 lines, so 32-bit division serves.
struct Lines {
  long long origin, outer, inner, step, across, first, count, n;
  INLINE long long start(unsigned line) const {
    const unsigned l = line + unsigned(first), row = l / unsigned(across);
    return origin + row * outer + (l - row * unsigned(across)) * inner;
  }
};

// A thread's share of a tile of `width` lines, a power of two within the block's size. Neighbouring
// threads go along a line or else across lines: whichever is contiguous in global memory.
struct Walk {
  int line, lines, point, points;  // the first of each, and the distance to the next
  INLINE Walk(bool along, int width) {
    const int t = threadIdx.x, threads = blockDim.x;
    if (along) {
      line = t / 32, lines = threads / 32, point = t % 32, points = 32;
    } else {
      line = t & (width - 1), lines = width, point = t / width, points = threads / width;
    }
  }

  // write(p, read(p)) for the thread's points below n, with several reads in flight.
  template <class Read, class Write> INLINE void relay(int n, Read read, Write write) const {
    constexpr int flight = 8;
    for (int p = point; p < n; p += flight * points) {
      decltype(read(0)) values[flight];
#pragma unroll
      for (int u = 0; u < flight; u++)
        if (p + u * points < n) values[u] = read(p + u * points);
#pragma unroll
      for (int u = 0; u < flight; u++)
        if (p + u * points < n) write(p + u * points, values[u]);
    }
  }
};

// A part of some lines, in shared memory. The odd pitch keeps both walks free of bank conflicts.
struct Tile {
  T* values;
  int width, points;
  unsigned first_line;
  long long first_point;

  INLINE int pitch() const { return width + 1; }

  INLINE void load(const T* src, const Lines& from) const {
    const Walk w(from.step == 1, width);
    for (int l = w.line; l < width && first_line + l < from.count; l += w.lines) {
      const T* line = src + from.start(first_line + l) + first_point * from.step;
      w.relay(points, [&](int p) { return line[p * from.step]; }, [&](int p, T v) { values[p * pitch() + l] = v; });
    }
  }

  INLINE void store(T* dst, const Lines& to) const {
    const Walk w(to.step == 1, width);
    for (int l = w.line; l < width && first_line + l < to.count; l += w.lines) {
      T* line = dst + to.start(first_line + l) + first_point * to.step;
#pragma unroll 4
      for (int p = w.point; p < points; p += w.points) line[p * to.step] = values[p * pitch() + l];
    }
  }
};

// A real type takes the real part.
INLINE void narrow(float& to, complex z) { to = float(z.re); }
INLINE void narrow(double& to, complex z) { to = z.re; }
INLINE void narrow(complex& to, complex z) { to = z; }
