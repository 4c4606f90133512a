// The twins of kronecker.cu. The number of sheets, which a GPU has from its launch, follows the arguments.
typedef struct {
  long rows, width, wrap;
} Factor;

typedef struct {
  long origin, sheet, line;
} Sheets;

typedef struct {
  Sheets to, from;
  Factor across, along;
  long lines, length, from_length, tiles, groups, adds;
} KroneckerSweep;

enum { kronecker_piece = 1024 };

INLINE long line_start(Sheets s, long sheet, long line) { return s.origin + sheet * s.sheet + line * s.line; }

INLINE Window window_of(Factor f, long row, const int *starts, const T *weights) {
  return (Window){weights + row, f.rows, f.width, starts[row], f.wrap};
}

// Applies the rows from `first` up to `end` of the factor along the lines to `count` lines, at most `chains`.
static void along_lines(T *y, const T *x, long x_stride, long count, long first, long end, const KroneckerSweep *s,
                        const int *starts, const T *weights) {
  const Factor f = s->along;
  const T *lines[chains];
  UNROLLED for (int c = 0; c < chains; c++) lines[c] = x + least(c, count - 1) * x_stride;
  for (long k = first; k < end; k += lanes) {
    int at[lanes];
    bool consecutive = starts[k] + lanes - 1 + f.width <= f.wrap;
    UNROLLED for (int l = 0; l < lanes; l++) {
      at[l] = starts[least(k + l, end - 1)];
      consecutive &= at[l] == starts[k] + l;
    }
    V sums[chains] = {0};
    for (long w = 0; w < f.width && consecutive; w++) {
      const V weight = load(weights + w * f.rows + k);
      UNROLLED for (int c = 0; c < chains; c++) sums[c] = fma_all(weight, load(lines[c] + at[0] + w), sums[c]);
    }
    for (long w = 0; w < f.width && !consecutive; w++) {
      const V weight = load(weights + w * f.rows + k);
      UNROLLED for (int c = 0; c < chains; c++) sums[c] = fma_all(weight, gather(lines[c], at), sums[c]);
      UNROLLED for (int l = 0; l < lanes; l++) at[l] = at[l] + 1 == f.wrap ? 0 : at[l] + 1;
    }
    UNROLLED for (int c = 0; c < chains; c++)
      if (c < count) store_or_add(y + c * s->to.line + k, sums[c], end - k, s->adds);
  }
}

TWIN(kronecker_across) {
  const KroneckerSweep *s = args[2];
  const long pieces = ceil_div(s->length, kronecker_piece);
  SHARE(item, VALUE(long, 5) * pieces * s->lines) {
    const long line = item % s->lines, k = item / s->lines % pieces * kronecker_piece, sheet = item / s->lines / pieces;
    sum_lines((T *)args[0] + line_start(s->to, sheet, line) + k, (const T *)args[1] + line_start(s->from, sheet, 0) + k,
              s->from.line, least(kronecker_piece, s->length - k),
              window_of(s->across, line, args[3], args[4]), s->adds);
  }
}

TWIN(kronecker_along) {
  const KroneckerSweep *s = args[2];
  const long pieces = ceil_div(s->length, kronecker_piece), groups = ceil_div(s->lines, chains);
  SHARE(item, VALUE(long, 5) * pieces * groups) {
    const long line = item % groups * chains, k = item / groups % pieces * kronecker_piece;
    const long sheet = item / groups / pieces;
    along_lines((T *)args[0] + line_start(s->to, sheet, line), (const T *)args[1] + line_start(s->from, sheet, line),
                s->from.line, least(chains, s->lines - line), k, least(s->length, k + kronecker_piece),
                s, args[3], args[4]);
  }
}

// The lines between the two factors fit a GPU's shared memory, and so the stack.
TWIN(kronecker_both) {
  const KroneckerSweep *s = args[2];
  const long groups = ceil_div(s->lines, chains), length = s->from_length;
  T between[chains * length];
  SHARE(item, VALUE(long, 7) * groups) {
    const long line = item % groups * chains, sheet = item / groups, count = least(chains, s->lines - line);
    for (long c = 0; c < count; c++)
      sum_lines(between + c * length, (const T *)args[1] + line_start(s->from, sheet, 0), s->from.line, length,
                window_of(s->across, line + c, args[3], args[4]), false);
    along_lines((T *)args[0] + line_start(s->to, sheet, line), between, length, count, 0, s->length,
                s, args[5], args[6]);
  }
}
