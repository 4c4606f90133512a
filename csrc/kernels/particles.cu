// What sorts particles, moves their values and adds them to a grid. The compiler makes all that depends on a formula.
#include "prelude.h"

INLINE long long thread_number() { return blockIdx.x * (long long)blockDim.x + threadIdx.x; }

// The pairs that a sort takes: each particle's key, from a whole number, and its place.
extern "C" __global__ void __launch_bounds__(256) particle_keys(unsigned* keys, unsigned* places, const T* from, long long count) {
  const long long k = thread_number();
  if (k < count) keys[k] = unsigned(from[k]), places[k] = unsigned(k);
}

struct Bounds {
  long long count, first, keys;
};

// starts[n] = how many of the sorted keys are below first + n.
extern "C" __global__ void __launch_bounds__(256) particle_bounds(long long* starts, const unsigned* keys, const Bounds b) {
  const long long n = thread_number();
  if (n >= b.keys) return;
  long long lo = 0;
  for (long long hi = b.count; lo < hi;) {
    const long long middle = (lo + hi) / 2;
    if (keys[middle] < b.first + n) lo = middle + 1; else hi = middle;
  }
  starts[n] = lo;
}

struct Move {
  long long count, to, to_step, from, from_step, reorders;
};

// y[to + k * to_step] = x[from + k * from_step], or x[places[k]].
extern "C" __global__ void __launch_bounds__(256) particle_move(T* __restrict__ y, const T* __restrict__ x, const unsigned* __restrict__ places, const Move m) {
  const long long k = thread_number();
  if (k < m.count) y[m.to + k * m.to_step] = x[m.reorders ? places[k] : m.from + k * m.from_step];
}

constexpr int digits = 4;

// The factors lie in rows that are `pitch` apart. Row 0 has each particle's place, and those of an axis start at its `first`.
struct Deposit {
  long long count, run, pitch, first[3], width[3], digit_step;
  double rounder[digits];
};

INLINE void flush(T* to, long long step, T* sums) {
#pragma unroll
  for (int d = 0; d < digits; d++) {
    if (sums[d] != 0) atomicAdd(to + d * step, sums[d]);
    sums[d] = 0;
  }
}

// y[place + offsets of i, j and l] += a[i] * b[j] * c[l] for each particle. Each product is cut into digits at fixed binary
// places, whose sums are exact, so the order of the additions changes nothing. A thread takes one i, j and l for a run of
// particles, and adds to memory only where the place changes.
extern "C" __global__ void __launch_bounds__(256) particle_deposit(T* y, const T* __restrict__ factors, const long long* __restrict__ offsets, const Deposit f) {
  const long long products = f.width[0] * f.width[1] * f.width[2], first = thread_number() / products * f.run;
  if (first >= f.count) return;
  const int n = thread_number() % products, i = n / f.width[2] / f.width[1], j = n / f.width[2] % f.width[1], l = n % f.width[2];
  const int count = min(f.run, f.count - first);
  const T *places = factors + first, *a = places + (f.first[0] + i) * f.pitch, *b = places + (f.first[1] + j) * f.pitch, *c = places + (f.first[2] + l) * f.pitch;
  y += offsets[i] + offsets[f.width[0] + j] + offsets[f.width[0] + f.width[1] + l];
  T sums[digits] = {}, place = places[0];
#pragma unroll 4
  for (int k = 0; k < count; k++) {
    const T next = places[k];
    T rest = a[k] * b[k] * c[k];
    if (next != place) flush(y + (long long)place, f.digit_step, sums), place = next;
#pragma unroll
    for (int d = 0; d < digits; d++) {
      const T digit = (rest + f.rounder[d]) - f.rounder[d];
      sums[d] += digit, rest -= digit;
    }
  }
  flush(y + (long long)place, f.digit_step, sums);
}
