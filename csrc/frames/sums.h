// What the kernels of pass.cu.tmpl share: scalars in memory, and sums whose order depends on no timing.
#pragma once
#include "tally.h"

// A place among some cells, or a value if `at` is negative.
struct Cell {
  complex value;
  long long at, unused;
  // The cells are untyped, since for a value any buffer stands in for them.
  INLINE complex read(const void* cells, int i) const { return at < 0 ? value : ((const complex*)cells)[at + i]; }
  INLINE void write(void* cells, int i, complex v) const { ((complex*)cells)[at + i] = v; }
};

#if EXACT
// stencil/internal/kernel/interpret/tally.go explains the bins.
struct Sum {
  static constexpr int bits = bin_bits;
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
    if (top == 0) return plain;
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

INLINE void raise(Sum& s, double x) {
  if (x > s.plain || x != x || x == 0 && s.plain == 0 && __double_as_longlong(x) == 0) s.plain = x;  // +0 beats -0 in any order
}

#if EXACT
// Empties one copy of a sweep's tally.
INLINE Sum take(Word* copy, bool maximum) {
  if (maximum) return {number_of(atomicExch(copy, 0ULL))};
  const long long top = copy[0];
  if (top == 0) return {};
  Sum s = {from_bits(copy[1]), top};
#pragma unroll
  for (int i = 0; i < 4; i++) s.bin[i] = copy[3 + top - i];
  for (int word = 0; word < top + 4; word++) copy[word] = 0;
  return s;
}
#endif

// One launch of a pass. It covers one field of each vector, 16 bytes an item, or else merges the totals of all ranks.
struct Frame {
  long long items, per_row, rows, columns;
  long long carries;   // the totals hold those of the vectors' earlier fields
  long long ranks;     // whose totals are in the sets
  long long finishes;  // the sums are then complete
  long long tally;     // where a sweep has left the terms of the one sum, in words from the workspace's start, or 0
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

  INLINE void add(int i, double x) { maxima >> i & 1 ? raise(of[i], x) : of[i].add(x); }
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
#if EXACT
    for (int copy = threadIdx.x; n == 1 && f.tally && copy < tally_copies; copy += blockDim.x)
      merge(0, take(reinterpret_cast<Word*>(w) + f.tally + copy * tally_words, maxima & 1));
#endif
    over_block();
    __syncthreads();
    if (threadIdx.x != 0) return false;
    if (f.carries) merge(w->totals);
    if (!f.finishes) store(w->totals);
    return f.finishes;
  }
};
