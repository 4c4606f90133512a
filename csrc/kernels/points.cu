// Point sources and receivers. Thread t handles the taps from starts[t] up to starts[t + 1], in
// order, so no sum depends on timing.
#include "prelude.h"

struct Tap {
  int i, j, k, source;
  T weight;
};

struct Amplitudes {
  T of[BATCH];
};

// u[p] += weight * amplitude * scale[p], for each tap; a thread's taps share the point p. It may have none.
__device__ inline void add_taps(T* u, Layout at, const T* scale, Layout scale_at, bool scaled,
                                const int* starts, const Tap* taps, int count, const T* amplitudes) {
  const int t = blockIdx.x * blockDim.x + threadIdx.x;
  if (t >= count || starts[t] == starts[t + 1]) return;
  const Tap first = taps[starts[t]];
  const T factor = scaled ? scale[scale_at.index(first.i, first.j, first.k)] : T(1);
  T* point = u + at.index(first.i, first.j, first.k);
  T sum = *point;
  for (int n = starts[t]; n < starts[t + 1]; n++) sum = sum + taps[n].weight * amplitudes[taps[n].source] * factor;
  *point = sum;
}

extern "C" __global__ void inject(T* u, Layout at, const T* scale, Layout scale_at, bool scaled,
                                  const int* starts, const Tap* taps, int count, Amplitudes amplitudes) {
  add_taps(u, at, scale, scale_at, scaled, starts, taps, count, amplitudes.of);
}

// The amplitudes start at table[offset]. A replayed step that adds nothing has a negative offset.
extern "C" __global__ void inject_row(T* u, Layout at, const T* scale, Layout scale_at, bool scaled,
                                      const int* starts, const Tap* taps, int count, const T* table, long long offset) {
  if (offset >= 0) add_taps(u, at, scale, scale_at, scaled, starts, taps, count, table + offset);
}

// out[row * count + t] = sum of weight * u[p]. Products are rounded, not fused, because the host
// repeats this sum for receivers whose points lie on several ranks. A replayed step that records
// nothing has a negative row.
extern "C" __global__ void sample(T* out, long long row, const T* u, Layout at, const int* starts, const Tap* taps, int count) {
  const int t = blockIdx.x * blockDim.x + threadIdx.x;
  if (t >= count || row < 0) return;
  T sum = 0;
  for (int n = starts[t]; n < starts[t + 1]; n++) sum = sum + taps[n].weight * u[at.index(taps[n].i, taps[n].j, taps[n].k)];
  out[row * count + t] = sum;
}
