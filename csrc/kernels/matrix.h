// What a kernel of element.Backend.NewKernel sees of a matrix. Its parameters are a pointer and a Matrix for each:
//
//     __global__ void first_row(float* v, halogo::Matrix v_at, const float* u, halogo::Matrix u_at) {
//       int e = blockIdx.x * blockDim.x + threadIdx.x;
//       if (e < v_at.elements) v[v_at(0, 0, e)] = u[u_at(0, 0, e)];
//     }
#ifndef HALOGO_MATRIX_H
#define HALOGO_MATRIX_H

#include "field.h"  // for halogo::value, and the checks of the parameters

namespace halogo {

// A matrix's shape, and where its values lie behind its pointer. Those of a group of elements are adjacent.
struct Matrix {
  static constexpr int group = 32;

  long long origin, stride;
  int rows, variables, elements, unused;

  __device__ __forceinline__ long long operator()(int row, int variable, int element) const {
    return origin + row * stride + ((long long)(element / group) * variables + variable) * group + element % group;
  }
};

}  // namespace halogo

#endif
