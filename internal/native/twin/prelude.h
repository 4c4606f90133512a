// What lets one text serve all elements and all widths: T is an element, R its real part, and V a vector of them.
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")
#define COMPLEX (ELEMENT_BYTES == 16)

// A twin gets the address of each value, and of each array's first element. Go's int is a long.
#define TWIN(name) static void name(void **args, long part, long parts, long worker)
#define VALUE(type, n) (*(const type *)args[n])

// A loop over this part's share of n items.
#define SHARE(item, n) for (long item = (n) * part / parts, end = (n) * (part + 1) / parts; item < end; item++)

#define VECTOR(type, bytes) type __attribute__((vector_size(bytes), aligned(sizeof(type)), may_alias))

typedef VECTOR(double, 16) Complex;
typedef VECTOR(double, VECTOR_BYTES) Doubles;

#if ELEMENT_BYTES == 4
typedef float R;
typedef int32_t Bits;
#define FMA __builtin_fmaf
#else
typedef double R;
typedef int64_t Bits;
#define FMA __builtin_fma
#endif

#if COMPLEX
typedef Complex T;
#else
typedef R T;
#endif

typedef VECTOR(R, VECTOR_BYTES) V;
typedef VECTOR(Bits, VECTOR_BYTES) Mask;

enum { lanes = VECTOR_BYTES / sizeof(T), reals = VECTOR_BYTES / sizeof(R), reals_each = reals / lanes };

static const T zero;

INLINE long least(long a, long b) { return a < b ? a : b; }
INLINE long ceil_div(long a, long b) { return (a + b - 1) / b; }

// Where a field's points lie in its array. The last stride is 1.
typedef struct {
  long origin, plane, row;
} Layout;

INLINE long place_of(Layout l, long i, long j, long k) { return l.origin + i * l.plane + j * l.row + k; }

INLINE Doubles fma_doubles(Doubles a, Doubles b, Doubles c) {
#if VECTOR_BYTES == 64
  return _mm512_fmadd_pd(a, b, c);
#elif VECTOR_BYTES == 32
  return _mm256_fmadd_pd(a, b, c);
#else
  return (Doubles){__builtin_fma(a[0], b[0], c[0]), __builtin_fma(a[1], b[1], c[1])};
#endif
}

INLINE V fma_reals(V a, V b, V c) {
#if ELEMENT_BYTES > 4
  return fma_doubles(a, b, c);
#elif VECTOR_BYTES == 64
  return _mm512_fmadd_ps(a, b, c);
#elif VECTOR_BYTES == 32
  return _mm256_fmadd_ps(a, b, c);
#else
  return (V){FMA(a[0], b[0], c[0]), FMA(a[1], b[1], c[1]), FMA(a[2], b[2], c[2]), FMA(a[3], b[3], c[3])};
#endif
}

// The arithmetic of csrc/kernels/complex.h, on elements and on vectors.
#if COMPLEX

// PAIRS lists f(0), f(2), ... for each element of a vector.
#if VECTOR_BYTES == 64
#define PAIRS(f) f(0), f(2), f(4), f(6)
#elif VECTOR_BYTES == 32
#define PAIRS(f) f(0), f(2)
#else
#define PAIRS(f) f(0)
#endif
#ifdef __clang__
#define SHUFFLED(v, f) __builtin_shufflevector(v, v, PAIRS(f))
#else
#define SHUFFLED(v, f) __builtin_shuffle(v, (Mask){PAIRS(f)})
#endif
#define RE(n) n, n
#define IM(n) n + 1, n + 1
#define SWAP(n) n + 1, n
#define SIGN_OF_IM(n) 0, INT64_MIN
#define PARTS_OF_X(n) x[0], x[1]

INLINE T conj_one(T a) { return (T){a[0], -a[1]}; }
INLINE T times_one(T a, T b) { return (T){a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]}; }
INLINE T fma_one(T a, T b, T c) {
  return (T){FMA(a[0], b[0], FMA(-a[1], b[1], c[0])), FMA(a[0], b[1], FMA(a[1], b[0], c[1]))};
}
INLINE Complex widened(T a) { return a; }
INLINE T narrowed(Complex z) { return z; }

INLINE V splat(T x) { return (V){PAIRS(PARTS_OF_X)}; }
INLINE V conj_all(V a) { return (V)((Mask)a ^ (Mask){PAIRS(SIGN_OF_IM)}); }
INLINE V times_i(V a) { return SHUFFLED(conj_all(a), SWAP); }
INLINE V times_all(V a, V b) { return SHUFFLED(a, RE) * b + SHUFFLED(a, IM) * times_i(b); }
INLINE V fma_all(V a, V b, V c) { return fma_reals(SHUFFLED(a, RE), b, fma_reals(SHUFFLED(a, IM), times_i(b), c)); }

#else

INLINE T conj_one(T a) { return a; }
INLINE T times_one(T a, T b) { return a * b; }
INLINE T fma_one(T a, T b, T c) { return FMA(a, b, c); }
INLINE Complex widened(T a) { return (Complex){a, 0}; }
INLINE T narrowed(Complex z) { return z[0]; }

INLINE V splat(T x) { return x - (V){0}; }  // unlike a sum, it keeps the sign of a zero
INLINE V conj_all(V a) { return a; }
INLINE V times_all(V a, V b) { return a * b; }
INLINE V fma_all(V a, V b, V c) { return fma_reals(a, b, c); }

#endif

INLINE V load(const T *from) { return *(const V *)from; }

// Lane l is from[at[l]].
INLINE V gather(const T *from, const int *at) {
  V v = {0};
  UNROLLED for (int r = 0; r < reals; r++) v[r] = ((const R *)(from + at[r / reals_each]))[r % reals_each];
  return v;
}

// Stores the first n lanes, which may be more than there are, or none.
INLINE void store(T *to, V v, long n) {
  if (n >= lanes) {
    *(V *)to = v;
    return;
  }
  UNROLLED for (int r = 0; r < reals - reals_each; r++)
    if (r / reals_each < n) ((R *)to)[r] = v[r];
}

INLINE void store_or_add(T *to, V v, long n, bool adds) {
  if (adds) v = load(to) + v;
  store(to, v, n);
}

INLINE void set_or_add(T *to, T x, bool adds) {
  if (adds) x = *to + x;
  *to = x;
}

// Independent sums that a loop keeps in registers, to hide the latency of each.
enum { chains = 4 };

// A row of a matrix: `width` weights that lie `step` apart, for the columns from `first` on. Column `wrap` is column 0.
typedef struct {
  const T *weights;
  long step, width, first, wrap;
} Window;

// y[k] = sum over the window of weight * x[column * stride + k], or += that, for k below n.
static void sum_lines(T *y, const T *x, long stride, long n, Window window, bool adds) {
  for (long k = 0; k < n; k += chains * lanes) {
    V sums[chains] = {0};
    for (long w = 0, column = window.first; w < window.width; w++) {
      const V weight = splat(window.weights[w * window.step]);
      const T *line = x + column * stride + k;
      UNROLLED for (int c = 0; c < chains; c++) sums[c] = fma_all(weight, load(line + c * lanes), sums[c]);
      if (++column == window.wrap) column = 0;
    }
    UNROLLED for (int c = 0; c < chains; c++) store_or_add(y + k + c * lanes, sums[c], n - k - c * lanes, adds);
  }
}
