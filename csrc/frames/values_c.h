// What generated C spells its values with. values.h is the same for CUDA. It includes no header, so a bare compiler serves.
// C has no overloading, so a function for float has an f at the end of its name, as in the standard library.
#define INLINE static inline __attribute__((always_inline))

#define LIBRARY(name, ...) double name(__VA_ARGS__(double)); float name##f(__VA_ARGS__(float));
#define ONE(F) F
#define TWO(F) F, F
#define THREE(F) F, F, F
LIBRARY(fabs, ONE) LIBRARY(sqrt, ONE) LIBRARY(floor, ONE) LIBRARY(ceil, ONE) LIBRARY(fma, THREE)
LIBRARY(exp, ONE) LIBRARY(log, ONE) LIBRARY(erf, ONE) LIBRARY(pow, TWO) LIBRARY(hypot, TWO) LIBRARY(atan2, TWO)
LIBRARY(sin, ONE) LIBRARY(cos, ONE) LIBRARY(tan, ONE) LIBRARY(asin, ONE) LIBRARY(acos, ONE) LIBRARY(atan, ONE)
LIBRARY(sinh, ONE) LIBRARY(cosh, ONE) LIBRARY(tanh, ONE)

// A test is 1 or 0. The least and the most of two let a NaN through.
#define FUNCTION(name, value)                              \
  INLINE double name(double a, double b) { return value; } \
  INLINE float name##f(float a, float b) { return value; }
FUNCTION(least, (a < b) | (a != a) ? a : b)
FUNCTION(most, (a > b) | (a != a) ? a : b)
FUNCTION(is_less, a < b ? 1.f : 0.f)
FUNCTION(is_at_most, a <= b ? 1.f : 0.f)
FUNCTION(is_more, a > b ? 1.f : 0.f)
FUNCTION(is_at_least, a >= b ? 1.f : 0.f)
FUNCTION(is_equal, a == b ? 1.f : 0.f)
FUNCTION(is_unequal, a != b ? 1.f : 0.f)
FUNCTION(both, (a != 0) & (b != 0) ? 1.f : 0.f)
FUNCTION(either, (a != 0) | (b != 0) ? 1.f : 0.f)

// Both sides are computed, which takes no branch.
INLINE double where(_Bool test, double a, double b) { return test ? a : b; }
INLINE float wheref(_Bool test, float a, float b) { return test ? a : b; }

typedef unsigned long Word;
#define CAST(From, To, x) ((union { From from; To to; }){x}.to)
INLINE double from_bits(Word bits) { return CAST(Word, double, bits); }
INLINE int between(int i, int lo, int hi) { return i >= lo && i < hi; }
INLINE int wrapped(int i, int n) { return (i % n + n) % n; }

// The old value where the mask is all ones. Unlike a choice, it cannot spare a dry run the work on the new one.
INLINE float blendf(float fresh, float old, int mask) {
  return CAST(int, float, CAST(float, int, fresh) & ~mask | CAST(float, int, old) & mask);
}
INLINE double blend(double fresh, double old, long mask) {
  return CAST(long, double, CAST(double, long, fresh) & ~mask | CAST(double, long, old) & mask);
}
