// Go's complex128, and the functions that let one text serve real and complex numbers.
#pragma once

struct alignas(16) complex {
  double re, im;
  complex() = default;
  __device__ constexpr complex(double re, double im = 0) : re(re), im(im) {}
};

#define INLINE __device__ __forceinline__

INLINE complex operator-(complex a) { return {-a.re, -a.im}; }
INLINE complex operator+(complex a, complex b) { return {a.re + b.re, a.im + b.im}; }
INLINE complex operator-(complex a, complex b) { return {a.re - b.re, a.im - b.im}; }
INLINE complex operator*(complex a, complex b) { return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}; }
INLINE bool operator==(complex a, complex b) { return a.re == b.re && a.im == b.im; }
INLINE bool operator!=(complex a, complex b) { return !(a == b); }

// Smith's method, which squares neither part.
INLINE complex operator/(complex a, complex b) {
  if (b.im == 0) return {a.re / b.re, a.im / b.re};
  if (fabs(b.re) >= fabs(b.im)) {
    const double r = b.im / b.re, d = b.re + r * b.im;
    return {(a.re + a.im * r) / d, (a.im - a.re * r) / d};
  }
  const double r = b.re / b.im, d = b.im + r * b.re;
  return {(a.re * r + a.im) / d, (a.im * r - a.re) / d};
}

INLINE complex fma(complex a, complex b, complex c) {
  return {fma(a.re, b.re, fma(-a.im, b.im, c.re)), fma(a.re, b.im, fma(a.im, b.re, c.im))};
}

INLINE float conj(float a) { return a; }
INLINE double conj(double a) { return a; }
INLINE complex conj(complex a) { return {a.re, -a.im}; }
INLINE double re(double a) { return a; }
INLINE double re(complex a) { return a.re; }
INLINE double im(double) { return 0; }
INLINE double im(complex a) { return a.im; }

// Unlike hypot, it has the same bits in every library.
INLINE double modulus(double a) { return fabs(a); }
INLINE double modulus(complex a) {
  const double x = fabs(a.re), y = fabs(a.im), large = x > y ? x : y, small = x > y ? y : x;
  if (!(small > 0 && small - small == 0)) return x + y;  // a zero part, two infinite ones, or NaN
  return large * sqrt(1 + small / large * (small / large));
}

// __ldg and __ldcs know only the built-in types.
template <class E> INLINE E read_shared(const E* p) { return __ldg(p); }
template <class E> INLINE E read_once(const E* p) { return __ldcs(p); }
INLINE complex read_shared(const complex* p) {
  const double2 v = __ldg(reinterpret_cast<const double2*>(p));
  return {v.x, v.y};
}
INLINE complex read_once(const complex* p) {
  const double2 v = __ldcs(reinterpret_cast<const double2*>(p));
  return {v.x, v.y};
}
