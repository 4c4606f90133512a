// The twins of particles.cu.
TWIN(particle_keys) {
  uint32_t *keys = args[0], *places = args[1];
  const T *from = args[2];
  SHARE(k, VALUE(long, 3)) keys[k] = from[k], places[k] = k;
}

typedef struct {
  long count, first, keys;
} Bounds;

TWIN(particle_bounds) {
  const uint32_t *keys = args[1];
  const Bounds b = VALUE(Bounds, 2);
  SHARE(n, b.keys) {
    long below = 0;
    for (long step = 1L << 31; step > 0; step /= 2)
      if (below + step <= b.count && keys[below + step - 1] < b.first + n) below += step;
    ((long *)args[0])[n] = below;
  }
}

typedef struct {
  long count, to, to_step, from, from_step, reorders;
} ParticleMove;

TWIN(particle_move) {
  T *y = args[0];
  const T *x = args[1];
  const uint32_t *places = args[2];
  const ParticleMove m = VALUE(ParticleMove, 3);
  SHARE(k, m.count) y[m.to + k * m.to_step] = x[m.reorders ? places[k] : m.from + k * m.from_step];
}

enum { digits = 4 };

typedef struct {
  long count, run, pitch, first[3], width[3], digit_step;
  double rounder[digits];
} Deposit;

INLINE void add_shared(T *to, T x) {
  T old, sum;
  __atomic_load(to, &old, __ATOMIC_RELAXED);
  do sum = old + x;
  while (!__atomic_compare_exchange(to, &old, &sum, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
}

// Adds the digits of n products to one place. Each lane takes its own particles.
INLINE void deposit_products(T *y, const T *a, const T *b, const T *c, long n, const Deposit *f, bool shared) {
  V sums[digits] = {0}, lane;
  UNROLLED for (int l = 0; l < lanes; l++) lane[l] = l;
  for (long k = 0; k < n; k += lanes) {
    V rest = (V)((Mask)(load(a + k) * load(b + k) * load(c + k)) & (Mask)(lane < splat(n - k)));
    UNROLLED for (int d = 0; d < digits; d++) {
      const V digit = (rest + splat(f->rounder[d])) - splat(f->rounder[d]);
      sums[d] += digit, rest -= digit;
    }
  }
  UNROLLED for (int d = 0; d < digits; d++) {
    T sum = 0;
    UNROLLED for (int l = 0; l < lanes; l++) sum += sums[d][l];
    if (!shared) {
      y[d * f->digit_step] += sum;
    } else if (sum != 0) {
      add_shared(y + d * f->digit_step, sum);
    }
  }
}

TWIN(particle_deposit) {
  enum { longest = 256 };  // so that a run's factors stay in the first-level cache
  const Deposit f = VALUE(Deposit, 3);
  const T *places = args[1];
  const long *along0 = args[2], *along1 = along0 + f.width[0], *along2 = along1 + f.width[1];
  for (long k = f.count * part / parts, end = f.count * (part + 1) / parts, n; k < end; k += n) {
    for (n = 1; n < least(longest, end - k) && places[k + n] == places[k];) n++;
    T *y = (T *)args[0] + (long)places[k];
    const T *a = places + k + f.first[0] * f.pitch, *b = places + k + f.first[1] * f.pitch, *c = places + k + f.first[2] * f.pitch;
    for (long i = 0; i < f.width[0]; i++)
      for (long j = 0; j < f.width[1]; j++)
        for (long l = 0; l < f.width[2]; l++)
          deposit_products(y + along0[i] + along1[j] + along2[l], a + i * f.pitch, b + j * f.pitch, c + l * f.pitch, n, &f, parts > 1);
  }
}
