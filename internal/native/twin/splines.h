// The twins of splines.cu.
typedef struct {
  long origin, row[3], slot[3], skipped;
} Place;

typedef struct {
  Place to, from;
  int lo[3], rows[3], slots[3];
  int axis, table_rows, windows, adds;
  unsigned count;
} SplineSweep;

// A line of results along the last axis, where both arrays are contiguous, before that axis is given a slot.
typedef struct {
  long to, to_slot, from, window;
} SweptLine;

INLINE SweptLine swept_line(const SplineSweep *s, unsigned rest) {
  SweptLine l = {s->to.origin + s->lo[2], 0, s->from.origin, 0};
  for (int a = 1; a >= 0; a--) {
    const long row = s->lo[a] + (int)(rest % s->rows[a]), slot = rest / s->rows[a] % s->slots[a];
    rest = rest / s->rows[a] / s->slots[a];
    l.to += row * s->to.row[a];
    l.to_slot += slot * s->to.slot[a];
    if (a == s->axis) {
      l.window = slot * s->table_rows + row;
    } else {
      l.from += row * s->from.row[a] + slot * s->from.slot[a];
    }
  }
  return l;
}

// Along the last axis each result has a window of its own, so several lines share the weights.
static void sweep_along(void **args, const SweptLine *lines, long count, long slot, long first, long end) {
  const SplineSweep *s = args[4];
  const int *windows = args[2];
  const T *x[chains];
  T *y[chains];
  UNROLLED for (int c = 0; c < chains; c++) {
    const SweptLine *l = &lines[least(c, count - 1)];
    const long to_slot = l->to_slot + slot * s->to.slot[2];
    x[c] = (const T *)args[1] + l->from;
    y[c] = c < count && to_slot >= s->to.skipped ? (T *)args[0] + l->to + to_slot : 0;
  }
  for (long k = first, step = s->windows; k < end; k++) {
    const long window = slot * s->table_rows + s->lo[2] + k;
    const long lo = windows[2 * window], hi = lo + windows[2 * window + 1];
    const T *weight = (const T *)args[3] + window;
    T sums[chains] = {0};
    for (long column = lo; column < hi; column++, weight += step) {
      UNROLLED for (int c = 0; c < chains; c++) sums[c] = FMA(*weight, x[c][column], sums[c]);
    }
    UNROLLED for (int c = 0; c < chains; c++)
      if (y[c]) set_or_add(y[c] + k, sums[c], s->adds);
  }
}

static void sweep_across(void **args, SweptLine l, long slot, long first, long end) {
  const SplineSweep *s = args[4];
  const int *window = (const int *)args[2] + 2 * l.window;
  const long to_slot = l.to_slot + slot * s->to.slot[2], stride = s->from.row[s->axis];
  if (to_slot < s->to.skipped) return;
  const T *x = (const T *)args[1] + l.from + window[0] * stride + slot * s->from.slot[2] + s->lo[2];
  const Window w = {(const T *)args[3] + l.window, s->windows, window[1], 0, -1};
  sum_lines((T *)args[0] + l.to + to_slot + first, x + first, stride, end - first, w, s->adds);
}

TWIN(spline_sweep) {
  enum { piece = 1024 };
  const SplineSweep *s = args[4];
  const long all = (long)s->rows[0] * s->slots[0] * s->rows[1] * s->slots[1], pieces = ceil_div(s->rows[2], piece);
  SHARE(item, ceil_div(all, chains) * pieces) {
    const long line = item / pieces * chains, count = least(chains, all - line);
    const long first = item % pieces * piece, last = least(s->rows[2], first + piece);
    SweptLine lines[chains];
    for (long c = 0; c < count; c++) lines[c] = swept_line(s, line + c);
    for (long slot = 0; slot < s->slots[2]; slot++) {
      if (s->axis == 2) {
        sweep_along(args, lines, count, slot, first, last);
      } else {
        for (long c = 0; c < count; c++) sweep_across(args, lines[c], slot, first, last);
      }
    }
  }
}

typedef struct {
  long count, offset, degree, last, period, unit, order;
} Basis;

INLINE long span_of(const T *knots, long span, long last, T x) {
  while (span < last) {
    const long probe = span + (last - span + 1) / 2;
    if (knots[probe] <= x) {
      span = probe;
    } else {
      last = probe - 1;
    }
  }
  return span;
}

TWIN(spline_basis) {
  enum { max_degree = 7 };
  int *first = args[0];
  T *values = args[1];
  const T *at = args[2], *t = args[4];
  const int *turns = args[3];
  const Basis b = VALUE(Basis, 5);
  SHARE(k, b.count) {
    const T x = at[b.offset + k];
    const long p = b.degree, span = span_of(t, p, b.last, x);
    T v[max_degree + 1] = {b.order <= p};
    for (long q = 1; q <= p; q++) {
      const bool derives = q > p - b.order;
      T carried = 0;
      for (long j = 0; j < q; j++) {
        const T lo = t[span - q + 1 + j], hi = t[span + 1 + j], share = v[j] / (hi - lo);
        v[j] = carried + (derives ? -q : hi - x) * share;
        carried = (derives ? q : x - lo) * share;
      }
      v[q] = carried;
    }
    first[k] = span - p + turns[b.offset + k] * b.period;
    for (long j = 0; j <= p; j++)
      values[j * b.count + k] = b.unit ? v[j] * ((p + 1) / (t[span + 1 + j] - t[span - p + j])) : v[j];
  }
}

typedef struct {
  long count, offset, origin, stride[3], width[3], first[3], rows[3], cells[3];
} Tensor;

// What spline_basis has left for one axis.
typedef struct {
  const int *firsts;
  const T *values;
  long width, count;
} Functions;

INLINE Functions functions_of(void **tables, const Tensor *f, int a) {
  return (Functions){tables[2 * a], tables[2 * a + 1], f->width[a], f->count};
}
INLINE long first_at(Functions f, long k) { return f.width ? f.firsts[k] : 0; }
INLINE T value_at(Functions f, long k, long j) { return f.width ? f.values[j * f.count + k] : 1; }

TWIN(spline_gather) {
  const Tensor f = VALUE(Tensor, 8);
  const Functions a = functions_of(args + 2, &f, 0), b = functions_of(args + 2, &f, 1);
  const Functions z = functions_of(args + 2, &f, 2);
  SHARE(k, f.count) {
    const T *c = (const T *)args[1] + f.origin + (first_at(a, k) - f.first[0]) * f.stride[0] +
                 (first_at(b, k) - f.first[1]) * f.stride[1] + first_at(z, k) - f.first[2];
    T sum = 0;
    for (long i = 0; i < a.width || i == 0; i++)
      for (long j = 0; j < b.width || j == 0; j++) {
        T line = 0;
        for (long l = 0; l < z.width; l++)
          line = FMA(c[i * f.stride[0] + j * f.stride[1] + l], value_at(z, k, l), line);
        sum = FMA(line, value_at(a, k, i) * value_at(b, k, j), sum);
      }
    ((T *)args[0])[f.offset + k] = sum;
  }
}

// A function has the 32 sums of a GPU's warp.
TWIN(spline_deposit) {
  enum { warp = 32 };
  const Tensor f = VALUE(Tensor, 10);
  const Functions a = functions_of(args + 4, &f, 0), b = functions_of(args + 4, &f, 1);
  const Functions z = functions_of(args + 4, &f, 2);
  const T *weights = (const T *)args[1] + f.offset;
  const int *cells = args[2], *starts = args[3];
  SHARE(n, f.rows[0] * f.rows[1] * f.rows[2]) {
    const long row[3] = {n / f.rows[2] / f.rows[1], n / f.rows[2] % f.rows[1], n % f.rows[2]};
    const int *along0 = cells + 2 * row[0], *along1 = cells + 2 * (f.rows[0] + row[1]);
    const int *along2 = cells + 2 * (f.rows[0] + f.rows[1] + row[2]);
    T sums[warp] = {0};
    for (long i = along0[0]; i < along0[1]; i++)
      for (long j = along1[0]; j < along1[1]; j++) {
        const int *line = starts + (i * f.cells[1] + j) * f.cells[2];
        for (long k = line[along2[0]], lane = 0; k < line[along2[1]]; k++, lane = (lane + 1) & (warp - 1)) {
          const T across = value_at(a, k, f.first[0] + row[0] - first_at(a, k)) *
                           value_at(b, k, f.first[1] + row[1] - first_at(b, k));
          sums[lane] = FMA(weights[k] * across, value_at(z, k, f.first[2] + row[2] - first_at(z, k)), sums[lane]);
        }
      }
    for (int by = warp / 2; by > 0; by /= 2)
      for (int lane = 0; lane < by; lane++) sums[lane] += sums[lane + by];
    ((T *)args[0])[f.origin + row[0] * f.stride[0] + row[1] * f.stride[1] + row[2]] += sums[0];
  }
}
