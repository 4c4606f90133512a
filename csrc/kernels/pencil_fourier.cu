// One pass of Stockham's FFT, with a radix of up to 1024. With w the first of the roots, and columns j < length/radix:
//
//   out[(j - j % done) * radix + j % done + k * done] =
//       sum over r of in[j + r * length/radix] * w^(r * (j % done) * length/(done * radix)) * w^(r * k * length/radix)
//
// A block transforms some columns in shared memory, by decimation in frequency. A short line is one column, and
// needs one pass. The first pass may gather and weigh its input, and the last may weigh and cut its output.
#include "pencil.h"

struct Pass {
  long long length, radix, done;  // done is the product of the earlier radices
  long long stages;               // the radix's factors, four bits each, the first lowest
  long long width;                // a block's columns, a power of two
  long long along;                // the lines are contiguous
  long long gathers, scales;      // in[p] = before[p] * line[source[p]]; line[k] = after[k] * out[k]
  long long first, last;          // it reads src and not work_in; it writes dst and not work_out
};

INLINE complex times(complex a, complex b) { return {fma(a.re, b.re, -a.im * b.im), fma(a.re, b.im, a.im * b.re)}; }
INLINE complex by_minus_i(complex a) { return {a.im, -a.re}; }

// v = its discrete Fourier transform. roots[turn] is exp(-2 pi i / r).
template <int r> INLINE void butterfly(complex* v, const complex* roots, int turn) {
  if constexpr (r % 2 == 0) {
    constexpr double half_root = 0.70710678118654752440;
    complex even[r / 2], odd[r / 2];
#pragma unroll
    for (int q = 0; q < r / 2; q++) even[q] = v[2 * q], odd[q] = v[2 * q + 1];
    butterfly<r / 2>(even, roots, 0), butterfly<r / 2>(odd, roots, 0);
#pragma unroll
    for (int q = 0; q < r / 2; q++) {
      const int eighths = q * 8 / r;
      complex z = eighths & 2 ? by_minus_i(odd[q]) : odd[q];
      if (eighths & 1) z = {(z.re + z.im) * half_root, (z.im - z.re) * half_root};
      v[q] = even[q] + z, v[q + r / 2] = even[q] - z;
    }
  } else if constexpr (r > 1) {  // opposite points share a cosine and a sine
    constexpr int h = r / 2;
    complex sum[h], difference[h], w[h];
    const complex centre = v[0];
#pragma unroll
    for (int q = 0; q < h; q++) {
      sum[q] = v[q + 1] + v[r - 1 - q], difference[q] = by_minus_i(v[r - 1 - q] - v[q + 1]);
      w[q] = read_shared(roots + (q + 1) * turn), v[0] = v[0] + sum[q];
    }
#pragma unroll
    for (int k = 1; k <= h; k++) {
      complex a = centre, b = 0;
#pragma unroll
      for (int q = 0; q < h; q++) {
        const int m = k * (q + 1) % r;
        const complex root = m <= h ? w[m - 1] : conj(w[r - m - 1]);
        a = {fma(root.re, sum[q].re, a.re), fma(root.re, sum[q].im, a.im)};
        b = {fma(root.im, difference[q].re, b.re), fma(root.im, difference[q].im, b.im)};
      }
      v[k] = a + b, v[r - k] = a - b;
    }
  }
}

// Each row is shuffled, so that points a power of two apart fall in different banks.
struct Columns {
  complex* values;
  int width;
  INLINE complex& at(int p, int c) const { return values[p * width + (c ^ ((p ^ p >> 3 ^ p >> 6) & 7 & (width - 1)))]; }
};

// Splits each run of `run` points into r shorter ones, in place.
template <int r> INLINE void stage(Columns tile, int columns, int radix, int run, int length, const complex* roots) {
  const Walk w(false, tile.width);
  const unsigned span = run / r;
  const int turn = length / run;
  for (unsigned b = w.point; b < radix / r && w.line < columns; b += w.points) {
    const int t = b % span, first = (b - t) * r + t;
    complex v[r];
#pragma unroll
    for (int q = 0; q < r; q++) v[q] = tile.at(first + q * span, w.line);
    butterfly<r>(v, roots, length / r);
#pragma unroll
    for (int q = 0; q < r; q++) tile.at(first + q * span, w.line) = q > 0 && span > 1 ? times(v[q], read_shared(roots + q * t * turn)) : v[q];
  }
}

// place[k] is where the stages leave frequency k. If the pass is first and last, dst may be src.
extern "C" __global__ void __launch_bounds__(256, 3)
    pencil_fourier(T* dst, complex* work_out, Lines to, const T* src, const complex* work_in, Lines from, Pass pass, const complex* roots,
                   const int* place, const int* source, const complex* before, const complex* after) {
  extern __shared__ complex values[];
  const int length = pass.length, radix = pass.radix, done = pass.done, width = pass.width, per_line = length / radix;
  const Columns tile{values, width};
  const unsigned first_column = blockIdx.x * width, count = from.count, left = count * per_line - first_column;
  const int columns = left < width ? left : width;
  const auto line_of = [&](int c) { return pass.along ? (first_column + c) / per_line : (first_column + c) % count; };
  const auto column_of = [&](int c) { return int(pass.along ? (first_column + c) % per_line : (first_column + c) / count); };

  const Walk in(pass.along && per_line == 1, width);
  for (int c = in.line; c < columns; c += in.lines) {
    const long long start = from.start(line_of(c));
    const int j = column_of(c), turn = j % done * (per_line / done);
    const auto where = [&](int r) { return start + (pass.gathers ? __ldg(source + j + r * per_line) : j + r * per_line) * from.step; };
    const auto keep = [&](int r, complex v) {
      if (pass.gathers) v = times(v, read_shared(before + j + r * per_line));
      tile.at(r, c) = done > 1 ? times(v, read_shared(roots + r * turn)) : v;
    };
    if (pass.first) {
      in.relay(radix, [&](int r) { return src[where(r)]; }, keep);
    } else {
      in.relay(radix, [&](int r) { return work_in[where(r)]; }, keep);
    }
  }
  __syncthreads();

  int run = radix;
  for (long long stages = pass.stages; stages != 0; stages >>= 4) {
    const int r = stages & 15;
    switch (r) {
      case 2: stage<2>(tile, columns, radix, run, length, roots); break;
      case 3: stage<3>(tile, columns, radix, run, length, roots); break;
      case 4: stage<4>(tile, columns, radix, run, length, roots); break;
      case 5: stage<5>(tile, columns, radix, run, length, roots); break;
      case 7: stage<7>(tile, columns, radix, run, length, roots); break;
      default: stage<8>(tile, columns, radix, run, length, roots);
    }
    run /= r;
    __syncthreads();
  }

  const Walk out(pass.along && done == 1, width);
  for (int c = out.line; c < columns; c += out.lines) {
    const long long start = to.start(line_of(c));
    const int j = column_of(c), first = (j - j % done) * radix + j % done, n = to.n;
#pragma unroll 4
    for (int k = out.point; k < radix; k += out.points) {
      const int p = first + k * done;
      if (p >= n) continue;
      complex v = tile.at(__ldg(place + k), c);
      if (pass.scales) v = times(v, read_shared(after + p));
      if (pass.last) {
        narrow(dst[start + p * to.step], v);
      } else {
        work_out[start + p * to.step] = v;
      }
    }
  }
}
