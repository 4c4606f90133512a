// The twins of pencil_move.cu, pencil_banded.cu and pencil_dense.cu.
typedef struct {
  long origin, outer, inner, step, across, first, count, n;
} Lines;

INLINE long start_of(const Lines *at, unsigned line) {
  const unsigned l = line + at->first, across = at->across;
  return at->origin + l / across * at->outer + l % across * at->inner;
}

// The lines that are taken at once, so that whole cache lines are used across them.
enum { bundle = 128 / sizeof(T) };

// Where the lines of a bundle start.
typedef struct {
  long starts[bundle], step;
  bool adjacent;
} Bundle;

static Bundle bundle_of(const Lines *at, long first, long count, long point) {
  Bundle b = {.step = at->step, .adjacent = count == bundle};
  for (long l = 0; l < count; l++) {
    b.starts[l] = start_of(at, first + l) + point * at->step;
    b.adjacent &= b.starts[l] == b.starts[0] + l;
  }
  return b;
}

static void copy_bundle(T *dst, const Bundle *to, const T *src, const Bundle *from, long count, long n) {
  const long to_step = to->step, from_step = from->step;
  if (to_step == 1 && from_step == 1) {
    for (long l = 0; l < count; l++) memmove(dst + to->starts[l], src + from->starts[l], n * sizeof(T));
  } else if (to->adjacent && from->adjacent) {
    for (long p = 0; p < n; p++)
      memcpy(dst + to->starts[0] + p * to_step, src + from->starts[0] + p * from_step, bundle * sizeof(T));
  } else {
    for (long p = 0; p < n; p++, dst += to_step, src += from_step)
      for (long l = 0; l < count; l++) dst[to->starts[l]] = src[from->starts[l]];
  }
}

TWIN(pencil_move) {
  enum { piece = 512 };
  const Lines *to = args[1], *from = args[3];
  const long pieces = ceil_div(from->n, piece);
  SHARE(item, ceil_div(from->count, bundle) * pieces) {
    const long first = item / pieces * bundle, count = least(bundle, from->count - first);
    const long point = item % pieces * piece;
    const Bundle out = bundle_of(to, first, count, point), in = bundle_of(from, first, count, point);
    copy_bundle(args[0], &out, args[2], &in, count, least(piece, from->n - point));
  }
}

// The arguments of a banded solve, from its Band on.
typedef struct {
  long below, above, folded;
  const int *pivots;
  const T *lower, *upper;
} Substitution;

static Substitution substitution_of(void **args) {
  const long *band = args[0];
  return (Substitution){band[0], band[1], band[2], args[1], args[2], args[3]};
}

INLINE T *unknown(T *x, long step, long n, bool folded, long i) {
  return x + (!folded ? i : i & 1 ? n - 1 - i / 2 : i / 2) * step;
}

// Solves `count` lines that lie side by side, a lane each.
static void substitute(T *x, long step, long n, long count, Substitution s) {
  for (long i = 0; i < n; i++) {
    T *own = unknown(x, step, n, s.folded, i), *other = unknown(x, step, n, s.folded, i + s.pivots[i]);
    for (long l = 0; l < count && own != other; l += lanes) {
      const V top = load(other + l);
      store(other + l, load(own + l), count - l);
      store(own + l, top, count - l);
    }
    for (long d = 1; d <= least(s.below, n - 1 - i); d++) {
      const V multiple = splat(s.lower[i * s.below + d - 1]);
      T *next = unknown(x, step, n, s.folded, i + d);
      for (long l = 0; l < count; l += lanes)
        store(next + l, fma_all(multiple, load(own + l), load(next + l)), count - l);
    }
  }
  for (long i = n - 1; i >= 0; i--) {
    const T *row = s.upper + i * (s.above + 1);
    T *own = unknown(x, step, n, s.folded, i);
    for (long l = 0; l < count; l += lanes) {
      V v = times_all(load(own + l), splat(row[0]));
      for (long d = least(s.above, n - 1 - i); d >= 1; d--)
        v = fma_all(splat(row[d]), load(unknown(x, step, n, s.folded, i + d) + l), v);
      store(own + l, v, count - l);
    }
  }
}

// Eight of these lines fit a GPU's shared memory, so a bundle of them takes at most 171 KiB of the stack.
TWIN(pencil_banded) {
  const Lines *to = args[1], *from = args[3];
  const Lines side_by_side = {.outer = 1, .step = bundle, .across = 1};
  const Bundle inside = bundle_of(&side_by_side, 0, bundle, 0);
  T tile[bundle * from->n] __attribute__((aligned(64)));
  SHARE(item, ceil_div(from->count, bundle)) {
    const long first = item * bundle, count = least(bundle, from->count - first);
    const Bundle out = bundle_of(to, first, count, 0), in = bundle_of(from, first, count, 0);
    if (count < bundle) memset(tile, 0, sizeof tile);
    copy_bundle(tile, &inside, args[2], &in, count, from->n);
    substitute(tile, bundle, from->n, ceil_div(count, lanes) * lanes, substitution_of(args + 5));
    copy_bundle(args[0], &out, tile, &inside, count, from->n);
  }
}

// Solves one line with tables of its own, which start at row `first`.
static void substitute_alone(T *x, long step, long n, Substitution s, long first) {
  for (long i = 0; i < n; i++) {
    T *own = unknown(x, step, n, s.folded, i), *other = unknown(x, step, n, s.folded, i + s.pivots[first + i]);
    const T top = *other, *multiples = s.lower + (first + i) * s.below;
    *other = *own;
    *own = top;
    for (long d = 1; d <= least(s.below, n - 1 - i); d++) {
      T *next = unknown(x, step, n, s.folded, i + d);
      *next = fma_one(multiples[d - 1], top, *next);
    }
  }
  for (long i = n - 1; i >= 0; i--) {
    const T *row = s.upper + (first + i) * (s.above + 1);
    T *own = unknown(x, step, n, s.folded, i), v = times_one(*own, row[0]);
    for (long d = least(s.above, n - 1 - i); d >= 1; d--) v = fma_one(row[d], *unknown(x, step, n, s.folded, i + d), v);
    *own = v;
  }
}

TWIN(pencil_banded_long) {
  enum { most = 4 * bundle };
  const Lines *at = args[1];
  const long rows = VALUE(long, 6);
  if (rows > 0) {
    SHARE(line, at->count)
      substitute_alone((T *)args[0] + start_of(at, line), at->step, at->n, substitution_of(args + 2), line * rows);
    return;
  }
  SHARE(item, ceil_div(at->count, most)) {
    const long first = item * most;
    substitute((T *)args[0] + start_of(at, first), at->step, at->n, least(most, at->count - first),
               substitution_of(args + 2));
  }
}

// x / by, by Smith's method, or zero where `by` is within the cutoff.
INLINE T divided(T x, Complex by, double cutoff) {
#if COMPLEX
  if (fabs(by[0]) <= cutoff && fabs(by[1]) <= cutoff) return zero;
  if (by[1] == 0) return x / by[0];
  if (fabs(by[0]) >= fabs(by[1])) {
    const double r = by[1] / by[0];
    return (T){x[0] + x[1] * r, x[1] - x[0] * r} / (by[0] + r * by[1]);
  }
  const double r = by[0] / by[1];
  return (T){x[0] * r + x[1], x[1] * r - x[0]} / (by[1] + r * by[0]);
#else
  return fabs(by[0]) <= cutoff ? 0 : x / by[0];
#endif
}

// Sets two vectors of results for each of some lines, from the columns of the matrix that start at `matrix`.
static void dense_block(T results[chains][2 * lanes], const T *matrix, const T *const *lines, long step, long n) {
  V sums[chains][2] = {0};
  for (long k = 0; k < n; k++, matrix += n) {
    const V low = load(matrix), high = load(matrix + lanes);
    UNROLLED for (int c = 0; c < chains; c++) {
      const V x = splat(lines[c][k * step]);
      sums[c][0] = fma_all(low, x, sums[c][0]);
      sums[c][1] = fma_all(high, x, sums[c][1]);
    }
  }
  UNROLLED for (int c = 0; c < chains; c++) {
    store(results[c], sums[c][0], lanes);
    store(results[c] + lanes, sums[c][1], lanes);
  }
}

// A bundle's lines are read many times, so they are first brought together, unless they are too long for the stack.
TWIN(pencil_dense) {
  enum { longest = 1024 };
  const Lines *to = args[1], *from = args[3];
  const Complex *of_line = args[5];
  const double *of_point = args[6], cutoff = VALUE(double, 7);
  const long n = from->n;
  const bool packs = from->step != 1 && n <= longest;
  const Lines side_by_side = {.outer = 1, .step = bundle, .across = 1};
  const Bundle inside = bundle_of(&side_by_side, 0, bundle, 0);
  T packed[packs ? bundle * n : 1], results[bundle][2 * lanes];
  SHARE(item, ceil_div(from->count, bundle)) {
    const long first = item * bundle, count = least(bundle, from->count - first);
    const Bundle out = bundle_of(to, first, count, 0), given = bundle_of(from, first, count, 0);
    if (packs) copy_bundle(packed, &inside, args[2], &given, count, n);
    const Bundle *in = packs ? &inside : &given;
    const T *lines[bundle];
    for (long l = 0; l < bundle; l++)
      lines[l] = (packs ? packed : (const T *)args[2]) + in->starts[least(l, count - 1)];
    for (long i = 0; i < n; i += 2 * lanes) {
      for (long l = 0; l < count; l += chains) dense_block(results + l, (const T *)args[4] + i, lines + l, in->step, n);
      for (long p = i; p < least(n, i + 2 * lanes); p++)
        for (long l = 0; l < count; l++) {
          T x = results[l][p - i];
          if (cutoff >= 0) x = divided(x, of_line[first + l] + (Complex){of_point[p], 0}, cutoff);
          ((T *)args[0])[out.starts[l] + p * out.step] = x;
        }
    }
  }
}
