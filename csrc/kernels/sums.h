// What the kernels of pass.cu.tmpl share: scalars in memory, and sums whose order depends on no timing.
#pragma once
#include "prelude.h"

// A scalar is stored as a complex number, and computed with as a real one unless T is complex.
template <class E> struct ScalarOf { using type = double; };
template <> struct ScalarOf<complex> { using type = complex; };
using S = ScalarOf<T>::type;
template <class E> INLINE E narrow(complex z) { return z.re; }
template <> INLINE complex narrow<complex>(complex z) { return z; }
INLINE S scalar(complex z) { return narrow<S>(z); }

INLINE S scalar_real(S a) { return re(a); }
INLINE S scalar_abs(S a) { return modulus(a); }
INLINE S scalar_sqrt(S a) { return sqrt(re(a)); }
INLINE S scalar_finite(S a) { return a - a == 0; }
INLINE S scalar_hypot(S a, S b) { return modulus(complex(modulus(a), modulus(b))); }
INLINE S scalar_min(S a, S b) { return re(a) < re(b) || a != a ? re(a) : re(b); }
INLINE S scalar_max(S a, S b) { return re(a) > re(b) || a != a ? re(a) : re(b); }

// A place among some cells, or a value if `at` is negative.
struct Cell {
  complex value;
  long long at;
  // The cells are untyped, since for a value any buffer stands in for them.
  INLINE S read(const void* cells, int i) const { return scalar(at < 0 ? value : ((const complex*)cells)[at + i]); }
  INLINE void write(void* cells, int i, S v) const { ((complex*)cells)[at + i] = v; }
};

#if EXACT
// stencil/internal/grid/algebra/sum.go explains the bins.
struct Sum {
  static constexpr int bits = 26;
  double plain;
  long long top, bin[4];

  INLINE void add(double x) {
    const long long word = __double_as_longlong(x), sign = word >> 63 | 1, mask = (1 << bits) - 1;
    int exponent = word >> 52 & 0x7ff;
    long long digits = word & ((1LL << 52) - 1);
    if (exponent == 0x7ff) return void(plain += x);
    if (exponent > 0) exponent--, digits |= 1LL << 52;
    const int shift = exponent % bits;
    merge({0, exponent / bits + 2,
           {sign * (digits >> (2 * bits - shift)), sign * (digits >> (bits - shift) & mask), sign * ((digits & mask) << shift & mask), 0}});
  }
  INLINE void lift(long long to) {
    for (int step = min(to - top, 4LL); step > 0; step--) bin[3] = bin[2], bin[2] = bin[1], bin[1] = bin[0], bin[0] = 0;
    top = to;
  }
  INLINE void merge(Sum o) {
    const long long to = max(top, o.top);
    lift(to), o.lift(to);
    plain += o.plain, bin[0] += o.bin[0], bin[1] += o.bin[1], bin[2] += o.bin[2], bin[3] += o.bin[3];
  }
  INLINE double value() const {
    Sum s = *this;
#pragma unroll
    for (int i = 3; i > 0; i--) {
      const long long carry = (s.bin[i] + (1 << (bits - 1))) >> bits;
      s.bin[i] -= carry * (1 << bits), s.bin[i - 1] += carry;
    }
    double total = 0;
#pragma unroll
    for (int i = 0; i < 4; i++) total = total * (1 << bits) + s.bin[i];
    const long long exponent = bits * (top - 3) - 1074, half = exponent / 2;
    return total * __longlong_as_double((half + 1023) << 52) * __longlong_as_double((exponent - half + 1023) << 52) + plain;
  }
  template <class F> INLINE Sum each(F f) const { return {f(plain), f(top), {f(bin[0]), f(bin[1]), f(bin[2]), f(bin[3])}}; }
};
#else
struct Sum {
  double plain;
  INLINE void add(double x) { plain += x; }
  INLINE void merge(Sum o) { plain += o.plain; }
  INLINE double value() const { return plain; }
  template <class F> INLINE Sum each(F f) const { return {f(plain)}; }
};
#endif

constexpr bool is_complex = sizeof(T) == sizeof(complex);

INLINE void raise(Sum& s, double x) {
  if (x > s.plain || x != x) s.plain = x;
}
INLINE void add_dot(Sum* s, S a, S b) {
  s[0].add(is_complex ? re(a) * re(b) + im(a) * im(b) : re(a) * re(b));
  if (is_complex) s[1].add(re(a) * im(b) - im(a) * re(b));
}
INLINE void add_squares(Sum* s, S a, S scale = 1) {
  const double x = re(a) * re(scale), y = im(a) * re(scale);
  s->add(is_complex ? x * x + y * y : x * x);
}
INLINE void add_sumabs(Sum* s, S a) { s->add(modulus(a)); }
INLINE void add_total(Sum* s, S a) { s->add(re(a)); }
INLINE void add_largest(Sum* s, S a) { raise(*s, re(a)); }
INLINE void add_maxabs(Sum* s, S a) { raise(*s, modulus(a)); }

// One launch of a pass. It covers one field of each vector, 16 bytes an item, or else merges the totals of all ranks.
struct Frame {
  long long items, per_row, rows, columns;
  long long carries;   // the totals hold those of the vectors' earlier fields
  long long ranks;     // whose totals are in the sets
  long long finishes;  // the sums are then complete
};

struct Workspace {
  unsigned long long ticket, unused[15];  // counts the blocks that have ended
  unsigned long long totals[8 * 6], sets[1];
};

// What Sum::each does to a word. NVRTC 12 takes a generic lambda for a host function.
struct Reload {  // past the first cache, as another block wrote it
  template <class W> INLINE W operator()(const W& word) const { return __ldcg(&word); }
};
struct Swap {
  int by;
  template <class W> INLINE W operator()(W word) const { return __shfl_xor_sync(~0u, word, by); }
};

// The n accumulators of a pass. Bit i of `maxima` says that number i is a maximum.
template <int n, unsigned maxima> struct Sums {
  Sum of[n + (n == 0)];

  INLINE Sums() {
#pragma unroll
    for (int i = 0; i < n; i++) of[i] = {maxima >> i & 1 ? __longlong_as_double(-1LL * (1LL << 52)) : 0};  // minus infinity
  }

  INLINE void merge(int i, Sum s) { maxima >> i & 1 ? raise(of[i], s.plain) : of[i].merge(s); }
  INLINE void merge(const void* set) {
#pragma unroll
    for (int i = 0; i < n; i++) merge(i, static_cast<const Sum*>(set)[i].each(Reload{}));
  }
  INLINE void store(void* set) const {
#pragma unroll
    for (int i = 0; i < n; i++) static_cast<Sum*>(set)[i] = of[i];
  }

  // Leaves the block's sums with its thread 0.
  INLINE void over_block() {
    if (n == 0) return;
    __shared__ Sum warps[32][n + (n == 0)];
    for (int by = 16; by > 0; by /= 2) {
#pragma unroll
      for (int i = 0; i < n; i++) merge(i, of[i].each(Swap{by}));
    }
    if (threadIdx.x % 32 == 0) store(warps[threadIdx.x / 32]);
    __syncthreads();
    for (int w = 1; threadIdx.x == 0 && w < blockDim.x / 32; w++) {
#pragma unroll
      for (int i = 0; i < n; i++) merge(i, warps[w][i]);
    }
  }

  // Reports true in one thread of the launch, once all others are done with their items, and leaves the totals with it.
  INLINE bool over_grid(Workspace* w, const Frame& f) {
    Sum* sets = reinterpret_cast<Sum*>(w->sets);
    int count = f.ranks;
    if (gridDim.x > 1) {
      __shared__ bool last;
      over_block();
      __syncthreads();
      if (threadIdx.x == 0) {
        store(sets + blockIdx.x * n);
        __threadfence();
        last = atomicAdd(&w->ticket, 1ULL) == gridDim.x - 1;
        if (last) w->ticket = 0, __threadfence();
      }
      __syncthreads();
      if (!last) return false;
      *this = Sums(), count = gridDim.x;
    }
    for (int set = threadIdx.x; set < count; set += blockDim.x) merge(sets + set * n);
    over_block();
    __syncthreads();
    if (threadIdx.x != 0) return false;
    if (f.carries) merge(w->totals);
    if (!f.finishes) store(w->totals);
    return f.finishes;
  }
};
