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
