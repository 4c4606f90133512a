// What the library's kernels share. It includes nothing, so NVRTC needs no toolkit.
#pragma once

using T = ELEMENT;  // float or double, from the compiler's options

// A thread moves 16 bytes at a time: `lanes` elements.
template <class E> struct VectorOf;
template <> struct VectorOf<float> { using type = float4; };
template <> struct VectorOf<double> { using type = double2; };
using Vector = VectorOf<T>::type;
constexpr int lanes = sizeof(Vector) / sizeof(T);

__device__ __forceinline__ void spread(float* to, float4 v) { to[0] = v.x, to[1] = v.y, to[2] = v.z, to[3] = v.w; }
__device__ __forceinline__ void spread(double* to, double2 v) { to[0] = v.x, to[1] = v.y; }
__device__ __forceinline__ float4 collect(const float* v) { return make_float4(v[0], v[1], v[2], v[3]); }
__device__ __forceinline__ double2 collect(const double* v) { return make_double2(v[0], v[1]); }

// For values that neighbouring threads read too, and that the kernel does not write.
__device__ __forceinline__ void load_shared(T* to, const T* from) { spread(to, __ldg(reinterpret_cast<const Vector*>(from))); }
// For values that are read once, and should leave the caches to the others.
__device__ __forceinline__ void load_once(T* to, const T* from) { spread(to, __ldcs(reinterpret_cast<const Vector*>(from))); }
__device__ __forceinline__ void store_once(T* to, const T* from) { __stcs(reinterpret_cast<Vector*>(to), collect(from)); }

__device__ __forceinline__ void move(T* to, const T* from) {
#pragma unroll
  for (int l = 0; l < lanes; l++) to[l] = from[l];
}

// Where a field's points lie in its array. The last stride is 1.
struct Layout {
  long long origin, plane, row;
  __device__ __forceinline__ long long index(int i, int j, int k) const { return origin + i * plane + j * row + k; }
};
