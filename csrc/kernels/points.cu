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

// u[p] += weight * amplitude * scale[p], for each tap; a thread's taps share the point p.
extern "C" __global__ void inject(T* u, Layout at, const T* scale, Layout scale_at, bool scaled,
                                  const int* starts, const Tap* taps, int count, Amplitudes amplitudes) {
  const int t = blockIdx.x * blockDim.x + threadIdx.x;
  if (t >= count) return;
  const Tap first = taps[starts[t]];
  const T factor = scaled ? scale[scale_at.index(first.i, first.j, first.k)] : T(1);
  T* point = u + at.index(first.i, first.j, first.k);
  T sum = *point;
  for (int n = starts[t]; n < starts[t + 1]; n++) sum = sum + taps[n].weight * amplitudes.of[taps[n].source] * factor;
  *point = sum;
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
