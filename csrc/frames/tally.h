// How a sweep sums: exactly, so that no order, schedule or number of ranks changes a bit.
// stencil/internal/kernel/interpret/tally.go explains the bins and the table that they end in.
#pragma once
#include "values.h"

constexpr int tally_copies = 64, tally_words = 96, bin_bits = 26;
using Word = unsigned long long;

INLINE Word* own_copy(Word* tally) { return tally + (blockIdx.x * 8 + threadIdx.x / 32) % tally_copies * tally_words; }

// A maximum is kept as a key that orders like the numbers, with 0 for none and NaN on top.
INLINE Word key_of(double x) {
  const Word bits = __double_as_longlong(x);
  return x != x ? ~0ULL : bits >> 63 ? ~bits : bits | 1ULL << 63;
}
INLINE double number_of(Word key) { return from_bits(key == 0 ? 0xfffULL << 52 : key >> 63 ? key & ~(1ULL << 63) : ~key); }

template <bool maximum> struct Tally;

template <> struct Tally<true> {
  Word key = 0;
  INLINE void add(double x) { key = max(key, key_of(x)); }
  INLINE void flush(Word* tally, bool dry) {
    for (int by = 16; by > 0; by /= 2) key = max(key, __shfl_xor_sync(~0u, key, by));
    if (threadIdx.x % 32 == 0 && !dry) atomicMax(own_copy(tally), key);
  }
};

// A thread's bins are whole numbers in doubles, which hold them exactly.
template <> struct Tally<false> {
  int top = 2;
  double bin[4] = {}, wild = 0;  // the sum of the terms that are not finite

  INLINE double scale() const { return __longlong_as_double((1023LL + 1074 - bin_bits * top) << 52); }
  INLINE void lift(int to) {
    for (int step = min(to - top, 4); step > 0; step--) bin[3] = bin[2], bin[2] = bin[1], bin[1] = bin[0], bin[0] = 0;
    top = to;
  }
  INLINE void add(double x) {
    double rest = x * scale();
    if (!(fabs(rest) < 1 << bin_bits)) {
      const int exponent = __double_as_longlong(x) >> 52 & 0x7ff;
      if (exponent == 0x7ff) wild += x, x = 0;
      else lift((exponent - 1) / bin_bits + 2);
      rest = x * scale();
    }
#pragma unroll
    for (int i = 0; i < 4; i++) {
      const double digit = trunc(rest);
      bin[i] += digit, rest = (rest - digit) * (1 << bin_bits);
    }
  }
  INLINE void flush(Word* tally, bool dry) {
    int highest = top;
    for (int by = 16; by > 0; by /= 2) highest = max(highest, __shfl_xor_sync(~0u, highest, by));
    lift(highest);
    // Two rounds leave each lane with one of the four bins, and three more add those over the warp.
    const int lane = threadIdx.x % 32;
    const bool odd = lane & 1, upper = lane & 2;
    const double a = (odd ? bin[1] : bin[0]) + __shfl_xor_sync(~0u, odd ? bin[0] : bin[1], 1);
    const double b = (odd ? bin[3] : bin[2]) + __shfl_xor_sync(~0u, odd ? bin[2] : bin[3], 1);
    double total = (upper ? b : a) + __shfl_xor_sync(~0u, upper ? a : b, 2);
    for (int by = 4; by < 32; by *= 2) total += __shfl_xor_sync(~0u, total, by);
    if (dry) return;
    Word* const copy = own_copy(tally);
    if (lane < 4 && total != 0) atomicAdd(copy + 3 + top - lane, Word((long long)total));
    if (lane == 0) atomicMax(copy, Word(top));
    if (wild != 0) atomicAdd(reinterpret_cast<double*>(copy + 1), wild);
  }
};
