// What the kernels of equations share.
#pragma once
#include "prelude.h"

// The numbers that the host gives anew for each launch.
struct Numbers {
  double of[32];
};

// A test is 1 or 0. The least and the most of two let a NaN through.
INLINE T least(T a, T b) { return a < b || a != a ? a : b; }
INLINE T most(T a, T b) { return a > b || a != a ? a : b; }
INLINE T where(T condition, T a, T b) { return condition != 0 ? a : b; }
INLINE T is_less(T a, T b) { return a < b; }
INLINE T is_at_most(T a, T b) { return a <= b; }
INLINE T is_more(T a, T b) { return a > b; }
INLINE T is_at_least(T a, T b) { return a >= b; }
INLINE T is_equal(T a, T b) { return a == b; }
INLINE T is_unequal(T a, T b) { return a != b; }
INLINE T both(T a, T b) { return a != 0 && b != 0; }
INLINE T either(T a, T b) { return a != 0 || b != 0; }

INLINE bool between(int i, int lo, int hi) { return i >= lo && i < hi; }
