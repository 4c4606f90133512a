// CUDA C++'s built-in names, for the host's compiler. It precedes every simulated program.
#pragma once
#include "kernel_abi.h"

#define HALOGO_LAYOUTS  // the one compile also describes the parameters' types, for which NVRTC takes a second
#define __global__
#define __device__
#define __host__
#define __constant__
#define __grid_constant__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __align__(n) __attribute__((aligned(n)))
// Blocks run one after another, on one thread. As its thread-local data, the driver can find all of
// a program's shared memory, and poison it.
#define __shared__ thread_local

typedef decltype(sizeof 0) size_t;
typedef uint3 dim3;

extern "C" {
halogo_sim::Thread halogo_sim_thread;
alignas(128) char halogo_sim_shared[halogo_sim::max_shared];
thread_local char halogo_sim_static_shared;
int printf(const char*, ...);
}
static const uint3 &threadIdx = halogo_sim_thread.thread, &blockIdx = halogo_sim_thread.block,
                   &blockDim = halogo_sim_thread.block_dim, &gridDim = halogo_sim_thread.grid_dim;
constexpr int warpSize = 32;

// Vector types. A misaligned one faults on the GPU; the compiler is told to trap on it here.
#define HALOGO_SIM_VECTORS(name, T)                                                  \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };                                 \
  struct alignas(16) name##4 { T x, y, z, w; };                                      \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; }                         \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
HALOGO_SIM_VECTORS(int, int)
HALOGO_SIM_VECTORS(uint, unsigned)
HALOGO_SIM_VECTORS(float, float)
HALOGO_SIM_VECTORS(double, double)

// Cache hints.
template <class T> T __ldg(const T* p) { return *p; }
template <class T> T __ldcs(const T* p) { return *p; }
template <class T> T __ldcg(const T* p) { return *p; }
template <class T> void __stcs(T* p, T v) { *p = v; }
template <class T> void __stcg(T* p, T v) { *p = v; }

// Mathematics.
#define HALOGO_SIM_MATH1(name)                                     \
  inline double name(double x) { return __builtin_##name(x); }     \
  inline float name(float x) { return __builtin_##name##f(x); }    \
  inline float name##f(float x) { return __builtin_##name##f(x); }
#define HALOGO_SIM_MATH2(name)                                                 \
  inline double name(double x, double y) { return __builtin_##name(x, y); }    \
  inline float name(float x, float y) { return __builtin_##name##f(x, y); }    \
  inline float name##f(float x, float y) { return __builtin_##name##f(x, y); }
HALOGO_SIM_MATH1(sqrt) HALOGO_SIM_MATH1(fabs) HALOGO_SIM_MATH1(exp) HALOGO_SIM_MATH1(log)
HALOGO_SIM_MATH1(sin) HALOGO_SIM_MATH1(cos) HALOGO_SIM_MATH1(tan) HALOGO_SIM_MATH1(tanh)
HALOGO_SIM_MATH1(asin) HALOGO_SIM_MATH1(acos) HALOGO_SIM_MATH1(atan) HALOGO_SIM_MATH1(sinh) HALOGO_SIM_MATH1(cosh)
HALOGO_SIM_MATH1(erf) HALOGO_SIM_MATH2(hypot) HALOGO_SIM_MATH1(trunc) HALOGO_SIM_MATH1(floor) HALOGO_SIM_MATH1(ceil)
HALOGO_SIM_MATH2(pow) HALOGO_SIM_MATH2(fmin) HALOGO_SIM_MATH2(fmax) HALOGO_SIM_MATH2(atan2)
inline double fma(double a, double b, double c) { return __builtin_fma(a, b, c); }
inline float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
inline float fmaf(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
inline int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
inline float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
template <class A, class B> auto min(A a, B b) -> decltype(a + b) { return b < a ? b : a; }
template <class A, class B> auto max(A a, B b) -> decltype(a + b) { return a < b ? b : a; }

// Threads change only at barriers and shuffles, so plain updates are atomic.
template <class T, class V> T atomicAdd(T* p, V v) { T old = *p; *p = old + T(v); return old; }
template <class T, class V> T atomicExch(T* p, V v) { T old = *p; *p = T(v); return old; }
template <class T, class V> T atomicMin(T* p, V v) { T old = *p; *p = min(old, T(v)); return old; }
template <class T, class V> T atomicMax(T* p, V v) { T old = *p; *p = max(old, T(v)); return old; }
template <class T, class U, class V> T atomicCAS(T* p, U expected, V v) {
  T old = *p;
  if (old == T(expected)) *p = T(v);
  return old;
}
inline void __trap() { __builtin_trap(); }
inline void __threadfence() {}
inline void __syncthreads() { halogo_sim_thread.sync_block(); }
inline long long clock64() {
  static long long ticks;
  return ticks += 1 << 20;  // a kernel that spins for some time ends soon
}

namespace halogo_sim {

inline int lane() { return (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % warpSize; }

// A source outside the lane's own group of `width` lanes yields the lane's own value.
template <class T> T shuffle(unsigned mask, T v, int from, int width) {
  unsigned long long bits = 0;
  __builtin_memcpy(&bits, &v, sizeof v);
  bits = halogo_sim_thread.exchange(mask, bits, from >= 0 && from / width == lane() / width ? from : lane());
  __builtin_memcpy(&v, &bits, sizeof v);
  return v;
}

template <auto F> struct Entry;
template <class... A, void (*F)(A...)> struct Entry<F> {
  template <class T> static T take(void**& args) {
    alignas(T) char bytes[sizeof(T)];  // T may have no default constructor
    __builtin_memcpy(bytes, *args++, sizeof bytes);
    return *(T*)bytes;
  }
  struct Call { Call(A... a) { F(a...); } };  // braces evaluate arguments in order
  static void call(void** args) { Call{take<A>(args)...}; }
  static constexpr unsigned sizes[] = {sizeof(A)..., 0};
  static Kernel kernel() { return {(void*)F, call, sizes}; }
};

}  // namespace halogo_sim

inline void __syncwarp(unsigned mask = ~0u) { halogo_sim_thread.exchange(mask, 0, halogo_sim::lane()); }
template <class T> T __shfl_sync(unsigned mask, T v, int from, int width = warpSize) {
  return halogo_sim::shuffle(mask, v, halogo_sim::lane() / width * width + (from & (width - 1)), width);
}
template <class T> T __shfl_up_sync(unsigned mask, T v, unsigned by, int width = warpSize) {
  return halogo_sim::shuffle(mask, v, halogo_sim::lane() - int(by), width);
}
template <class T> T __shfl_down_sync(unsigned mask, T v, unsigned by, int width = warpSize) {
  return halogo_sim::shuffle(mask, v, halogo_sim::lane() + int(by), width);
}
template <class T> T __shfl_xor_sync(unsigned mask, T v, int flip, int width = warpSize) {
  return halogo_sim::shuffle(mask, v, halogo_sim::lane() ^ flip, width);
}
