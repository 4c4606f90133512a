// What generated CUDA kernels spell their values with. values_c.h is the same for C.
#pragma once
#include "prelude.h"
#include "draw.h"

// The numbers that the host gives anew for each launch.
struct Numbers {
  double of[32];
};

// Where an operand's points lie in its buffer. A stride is 0 along an axis on which it does not vary.
struct Place {
  long long origin, plane, row, step;
  INLINE long long index(int i, int j, int k) const { return origin + i * plane + j * row + k; }
};

// A test is 1 or 0. The least and the most of two let a NaN through.
#define FUNCTION(name, value)                              \
  INLINE double name(double a, double b) { return value; } \
  INLINE float name##f(float a, float b) { return value; }
FUNCTION(least, a < b || a != a ? a : b)
FUNCTION(most, a > b || a != a ? a : b)
FUNCTION(is_less, a < b)
FUNCTION(is_at_most, a <= b)
FUNCTION(is_more, a > b)
FUNCTION(is_at_least, a >= b)
FUNCTION(is_equal, a == b)
FUNCTION(is_unequal, a != b)
FUNCTION(both, a != 0 && b != 0)
FUNCTION(either, a != 0 || b != 0)

// Both sides are computed, which takes no branch.
INLINE double where(bool test, double a, double b) { return test ? a : b; }
INLINE float wheref(bool test, float a, float b) { return test ? a : b; }

INLINE double from_bits(unsigned long long bits) { return __longlong_as_double(bits); }
INLINE bool between(int i, int lo, int hi) { return i >= lo && i < hi; }
INLINE int wrapped(int i, int n) { return (i % n + n) % n; }

// The old value where the mask is all ones. Unlike a choice, it cannot spare a dry run the work on the new one.
INLINE float blendf(float fresh, float old, int mask) {
  return __int_as_float(__float_as_int(fresh) & ~mask | __float_as_int(old) & mask);
}
INLINE double blend(double fresh, double old, long long mask) {
  return __longlong_as_double(__double_as_longlong(fresh) & ~mask | __double_as_longlong(old) & mask);
}

#define EACH_LANE _Pragma("unroll") for (int l = 0; l < lanes; l++)
