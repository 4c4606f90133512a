// What a kernel of stencil.NewKernel sees of a grid. Indices are global, and come in the grid's
// own axis order. The kernel's parameters are a Region, then a pointer and a Layout for each field:
//
//     __global__ void shift(halogo::Region r, float* v, halogo::Layout v_at, const float* u, halogo::Layout u_at) {
//       int i, j;
//       if (r.point(i, j)) v[v_at(i, j)] = u[u_at(i - 1, j)];
//     }
//
// The pointers are parameters of their own because a launch orders only the memory that it can see.
#ifndef HALOGO_FIELD_H
#define HALOGO_FIELD_H

namespace halogo {

constexpr int axes = HALOGO_AXES;
using value = HALOGO_VALUE;  // the type of the fields' values: float, double, or double2 for complex128

// The points that one launch computes. Entries from `axes` on are unused.
struct Region {
  int lo[3], hi[3];         // from lo up to hi
  int origin[3], owned[3];  // this rank's first point, and its number of points
  int shape[3];             // of the whole grid

  // Sets one index an axis to this thread's point, and reports whether that is in the region.
  // Threads run along the last axis with x, along the one before it with y, and then with z.
  template <class... Int> __device__ __forceinline__ bool point(Int&... index) const {
    static_assert(sizeof...(Int) == axes, "Region::point takes one index for each axis of the grid");
    const unsigned thread[] = {blockIdx.x * blockDim.x + threadIdx.x, blockIdx.y * blockDim.y + threadIdx.y,
                               blockIdx.z * blockDim.z + threadIdx.z};
    int* const at[] = {&index...};
    bool inside = true;
#pragma unroll
    for (int a = 0; a < axes; a++) {
      *at[a] = lo[a] + thread[axes - 1 - a];
      inside &= *at[a] < hi[a];
    }
    return inside;
  }
};

// Where a field's points and ghosts lie behind its pointer. The last axis has stride 1.
struct Layout {
  long long offset, stride[3];

  template <class... Int> __device__ __forceinline__ long long operator()(Int... index) const {
    static_assert(sizeof...(Int) == axes, "a Layout takes one index for each axis of the grid");
    const long long at[] = {index...};
    long long place = offset + at[axes - 1];
#pragma unroll
    for (int a = 0; a < axes - 1; a++) place += at[a] * stride[a];
    return place;
  }
};

// For the assertions that follow the program: takes<decltype(&kernel), n, P>::value says whether parameter n is a P.
namespace check {

template <class A, class B> struct same { static constexpr bool value = false; };
template <class A> struct same<A, A> { static constexpr bool value = true; };
template <class A> struct plain { using type = A; };
template <class A> struct plain<A* __restrict__> { using type = A*; };

template <int n, class P, class... A> struct nth { static constexpr bool value = false; };
template <int n, class P, class First, class... A> struct nth<n, P, First, A...> {
  static constexpr bool value = n == 0 ? same<P, typename plain<First>::type>::value : nth<n - 1, P, A...>::value;
};

template <class F, int n, class P> struct takes;
template <int n, class P, class... A> struct takes<void (*)(A...), n, P> : nth<n, P, A...> {};

}  // namespace check
}  // namespace halogo

#endif
