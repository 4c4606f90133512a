// What the library's kernels share. It includes no standard header, so NVRTC needs no toolkit.
#pragma once
#include "complex.h"

using T = ELEMENT;  // float, double or complex, from the compiler's options

// A thread moves 16 bytes at a time, unless the kernel asks for fewer: `lanes` elements.
#ifndef VECTOR_BYTES
#define VECTOR_BYTES 16
#endif
template <class E, int bytes> struct VectorOf { using type = double2; };
template <> struct VectorOf<float, 16> { using type = float4; };
template <> struct VectorOf<float, 8> { using type = float2; };
template <> struct VectorOf<float, 4> { using type = float; };
template <> struct VectorOf<double, 8> { using type = double; };
using Vector = VectorOf<T, VECTOR_BYTES>::type;
constexpr int lanes = sizeof(Vector) / sizeof(T);

INLINE void spread(float* to, float4 v) { to[0] = v.x, to[1] = v.y, to[2] = v.z, to[3] = v.w; }
INLINE void spread(float* to, float2 v) { to[0] = v.x, to[1] = v.y; }
INLINE void spread(float* to, float v) { to[0] = v; }
INLINE void spread(double* to, double2 v) { to[0] = v.x, to[1] = v.y; }
INLINE void spread(double* to, double v) { to[0] = v; }
INLINE void spread(complex* to, double2 v) { to[0] = {v.x, v.y}; }
#if VECTOR_BYTES == 16
INLINE float4 collect(const float* v) { return make_float4(v[0], v[1], v[2], v[3]); }
INLINE double2 collect(const double* v) { return make_double2(v[0], v[1]); }
#elif VECTOR_BYTES == 4
INLINE float collect(const float* v) { return v[0]; }
#else
INLINE float2 collect(const float* v) { return make_float2(v[0], v[1]); }
INLINE double collect(const double* v) { return v[0]; }
#endif
INLINE double2 collect(const complex* v) { return make_double2(v->re, v->im); }

// For values that neighbouring threads read too, and that the kernel does not write.
INLINE void load_shared(T* to, const T* from) { spread(to, __ldg(reinterpret_cast<const Vector*>(from))); }
// For values that are read once, and should leave the caches to the others.
INLINE void load_once(T* to, const T* from) { spread(to, __ldcs(reinterpret_cast<const Vector*>(from))); }
INLINE void store_once(T* to, const T* from) { __stcs(reinterpret_cast<Vector*>(to), collect(from)); }
INLINE void load_plain(T* to, const T* from) { spread(to, *reinterpret_cast<const Vector*>(from)); }
INLINE void store_plain(T* to, const T* from) { *reinterpret_cast<Vector*>(to) = collect(from); }

// Calls a line into the second-level cache, which takes no register.
INLINE void prefetch(const T* at) {
#ifdef __CUDA_ARCH__
  asm volatile("prefetch.global.L2 [%0];" ::"l"(at));
#endif
}

// Starts to copy a vector to shared memory. Before compute capability 8.0 the thread does so itself.
INLINE void copy_async(T* to, const T* from) {
#if __CUDA_ARCH__ >= 800
  const unsigned at = __cvta_generic_to_shared(to);
  if (sizeof(Vector) == 16) asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(at), "l"(from) : "memory");
  else asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(at), "l"(from), "n"(sizeof(Vector)) : "memory");
#else
  *reinterpret_cast<Vector*>(to) = *reinterpret_cast<const Vector*>(from);
#endif
}
INLINE void await_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

INLINE void move(T* to, const T* from) {
#pragma unroll
  for (int l = 0; l < lanes; l++) to[l] = from[l];
}

// Where a field's points lie in its array. The last stride is 1.
struct Layout {
  long long origin, plane, row;
  INLINE long long index(int i, int j, int k) const { return origin + i * plane + j * row + k; }
};
