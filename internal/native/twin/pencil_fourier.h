// The twin of pencil_fourier.cu. Each lane has a column, so all lanes share the stages' roots.
typedef struct {
  long length, radix, done, stages, width, along, gathers, scales, first, last;
} Pass;

enum { columns = VECTOR_BYTES / sizeof(double), largest_radix = 1024 };

// A complex number for each column.
typedef struct {
  Doubles re, im;
} Z;

INLINE Z z_add(Z a, Z b) { return (Z){a.re + b.re, a.im + b.im}; }
INLINE Z z_sub(Z a, Z b) { return (Z){a.re - b.re, a.im - b.im}; }
INLINE Z by_minus_i(Z a) { return (Z){a.im, -a.re}; }
INLINE Z z_splat(Complex z) { return (Z){z[0] - (Doubles){0}, z[1] - (Doubles){0}}; }
INLINE Z z_times(Z a, Z b) { return (Z){fma_doubles(a.re, b.re, -a.im * b.im), fma_doubles(a.re, b.im, a.im * b.re)}; }
INLINE Z z_fma(Doubles a, Z b, Z c) { return (Z){fma_doubles(a, b.re, c.re), fma_doubles(a, b.im, c.im)}; }

// Column c gets table[base[c] + r].
INLINE Z z_gather(const Complex *table, const long *base, long r) {
  Doubles re = {0}, im = {0};
  UNROLLED for (int c = 0; c < columns; c++) re[c] = table[base[c] + r][0], im[c] = table[base[c] + r][1];
  return (Z){re, im};
}

// Joins the transforms of the even and of the odd points, for r of 2, 4 or 8.
INLINE void join_halves(int r, Z *v, const Z *even, const Z *odd) {
  const double half_root = 0.70710678118654752440;
  UNROLLED for (int q = 0; q < r / 2; q++) {
    const int eighths = q * 8 / r;
    Z z = eighths & 2 ? by_minus_i(odd[q]) : odd[q];
    if (eighths & 1) z = (Z){(z.re + z.im) * half_root, (z.im - z.re) * half_root};
    v[q] = z_add(even[q], z);
    v[q + r / 2] = z_sub(even[q], z);
  }
}

INLINE void transform_four(Z *v, Z a, Z b, Z c, Z d) {
  Z even[2], odd[2];
  join_halves(2, even, &a, &c);
  join_halves(2, odd, &b, &d);
  join_halves(4, v, even, odd);
}

// For an odd r, in which opposite points share a cosine and a sine.
INLINE void transform_odd(int r, Z *v, const Complex *roots, long turn) {
  const int h = r / 2;
  const Z centre = v[0];
  Z sum[3], difference[3];
  UNROLLED for (int q = 0; q < h; q++) {
    sum[q] = z_add(v[q + 1], v[r - 1 - q]);
    difference[q] = by_minus_i(z_sub(v[r - 1 - q], v[q + 1]));
    v[0] = z_add(v[0], sum[q]);
  }
  UNROLLED for (int k = 1; k <= h; k++) {
    Z a = centre, b = z_splat((Complex){0, 0});
    UNROLLED for (int q = 0; q < h; q++) {
      const int m = k * (q + 1) % r;
      const Z root = z_splat(roots[(m <= h ? m : r - m) * turn]);
      a = z_fma(root.re, sum[q], a);
      b = z_fma(m <= h ? root.im : -root.im, difference[q], b);
    }
    v[k] = z_add(a, b);
    v[r - k] = z_sub(a, b);
  }
}

INLINE void butterfly(int r, Z *v, const Complex *roots, long turn) {
  Z even[4], odd[4];
  if (r == 2) {
    even[0] = v[0], odd[0] = v[1];
    join_halves(2, v, even, odd);
  } else if (r == 4) {
    transform_four(v, v[0], v[1], v[2], v[3]);
  } else if (r == 8) {
    transform_four(even, v[0], v[2], v[4], v[6]);
    transform_four(odd, v[1], v[3], v[5], v[7]);
    join_halves(8, v, even, odd);
  } else {
    transform_odd(r, v, roots, turn);
  }
}

// Splits each run of `run` points into r shorter ones, in place.
INLINE void stage(int r, Z *tile, long radix, long run, long length, const Complex *roots) {
  const long span = run / r, turn = length / run;
  for (Z *points = tile; points < tile + radix; points += run)
    for (long t = 0; t < span; t++) {
      Z v[8];
      UNROLLED for (int q = 0; q < r; q++) v[q] = points[t + q * span];
      butterfly(r, v, roots, length / r);
      UNROLLED for (int q = 0; q < r; q++)
        points[t + q * span] = q > 0 && span > 1 ? z_times(v[q], z_splat(roots[q * t * turn])) : v[q];
    }
}

static void all_stages(Z *tile, const Pass *p, const Complex *roots) {
  for (long stages = p->stages, run = p->radix; stages != 0; run /= stages & 15, stages >>= 4) {
    switch (stages & 15) {
      case 2: stage(2, tile, p->radix, run, p->length, roots); break;
      case 3: stage(3, tile, p->radix, run, p->length, roots); break;
      case 4: stage(4, tile, p->radix, run, p->length, roots); break;
      case 5: stage(5, tile, p->radix, run, p->length, roots); break;
      case 7: stage(7, tile, p->radix, run, p->length, roots); break;
      default: stage(8, tile, p->radix, run, p->length, roots);
    }
  }
}

// Fills the tile with column j[c] of line[c], for each c.
static void read_columns(Z *tile, void **args, const long *line, const long *j) {
  const Lines *from = args[5];
  const Pass p = VALUE(Pass, 6);
  const int *source = args[9];
  const long per_line = p.length / p.radix;
  long start[columns], turn[columns], root[columns] = {0};
  for (int c = 0; c < columns; c++) {
    start[c] = start_of(from, line[c]);
    turn[c] = j[c] % p.done * (per_line / p.done);
  }
  for (long r = 0; r < p.radix; r++) {
    Doubles re = {0}, im = {0};
    UNROLLED for (int c = 0; c < columns; c++) {
      const long point = j[c] + r * per_line, at = start[c] + (p.gathers ? source[point] : point) * from->step;
      const Complex z = p.first ? widened(((const T *)args[3])[at]) : ((const Complex *)args[4])[at];
      re[c] = z[0], im[c] = z[1];
    }
    Z v = {re, im};
    if (p.gathers) v = z_times(v, z_gather(args[10], j, r * per_line));
    if (p.done > 1) {
      v = z_times(v, z_gather(args[7], root, 0));
      UNROLLED for (int c = 0; c < columns; c++) root[c] += turn[c];
    }
    tile[r] = v;
  }
}

static void write_columns(const Z *tile, void **args, const long *line, const long *j) {
  const Lines to = VALUE(Lines, 2);
  const Pass p = VALUE(Pass, 6);
  const int *place = args[8];
  long start[columns], first[columns], lowest = to.n;
  for (int c = 0; c < columns; c++) {
    start[c] = start_of(&to, line[c]);
    first[c] = (j[c] - j[c] % p.done) * p.radix + j[c] % p.done;
    lowest = least(lowest, first[c]);
  }
  for (long k = 0; k < p.radix && lowest + k * p.done < to.n; k++) {
    long point[columns];
    UNROLLED for (int c = 0; c < columns; c++) point[c] = least(first[c] + k * p.done, to.n - 1);
    const Z v = p.scales ? z_times(tile[place[k]], z_gather(args[11], point, 0)) : tile[place[k]];
    UNROLLED for (int c = 0; c < columns; c++) {
      if (first[c] + k * p.done >= to.n) continue;
      const Complex z = {v.re[c], v.im[c]};
      if (p.last) {
        ((T *)args[0])[start[c] + point[c] * to.step] = narrowed(z);
      } else {
        ((Complex *)args[1])[start[c] + point[c] * to.step] = z;
      }
    }
  }
}

// Lanes beyond the last column repeat it.
TWIN(pencil_fourier) {
  const Pass *p = args[6];
  const long count = VALUE(Lines, 5).count, per_line = p->length / p->radix;
  Z tile[largest_radix] __attribute__((aligned(64)));
  SHARE(item, ceil_div(count * per_line, columns)) {
    long line[columns], j[columns];
    for (int c = 0; c < columns; c++) {
      const long column = least(item * columns + c, count * per_line - 1);
      line[c] = p->along ? column / per_line : column % count;
      j[c] = p->along ? column % per_line : column / count;
    }
    read_columns(tile, args, line, j);
    all_stages(tile, p, args[7]);
    write_columns(tile, args, line, j);
  }
}
