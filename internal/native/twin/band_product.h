// The twin of band_product.cu, which has the Form and the weights compiled in.
//
// A stored matrix has more diagonals than a processor can follow at once. So the sums of a tile of rows stay in the
// first cache, while one line of slots after another is streamed through them.
typedef struct {
  long row_shift, column_shift, left, slots, looks;
} Axis;

typedef struct {
  Axis axes[3];
  long half;
} Form;

typedef struct {
  long diagonal, idle;
  int row[3], column[3], rows[3], columns[3];
  struct {
    int lo[3], size[3];
  } boxes[6];
} Frame;

// Consecutive rows of one line.
typedef struct {
  T *y;
  const T *x, *a;  // at the first row's middle column, and at that row
  int at[3], n;
} Run;

enum { tile_vectors = 8192 / VECTOR_BYTES, tile_runs = 64, most_weights = 17 * 17 * 17 };

typedef struct {
  Layout y_at, x_at, a_at;
  Frame frame;
  Form form;
  int runs, vectors;
  Run run[tile_runs];
  int steps[tile_vectors * lanes];  // from a run's first column to each row's, where the last axis has shifts
  V plane[tile_vectors], total[tile_vectors];
} Tile;

INLINE long middle(const Axis *a, long row) { return (a->row_shift == 1 ? row : row / a->row_shift) * a->column_shift; }
INLINE bool shifted(const Axis *a) { return a->row_shift * a->column_shift > 1; }
INLINE bool within(const Axis *a, long i, long n) { return !a->looks || (i >= 0 && i < n); }

// Adds the products of the slots that lie di planes and dj lines from the middle.
static void add_slots(Tile *t, long di, long dj) {
  const Axis *axes = t->form.axes;
  const long slots = axes[2].slots, diagonal = t->frame.diagonal;
  const long a_step = ((di + axes[0].left) * axes[1].slots + dj + axes[1].left) * slots * diagonal;
  const long x_step = di * t->x_at.plane + dj * t->x_at.row - axes[2].left;
  const bool gathers = shifted(&axes[2]);
  V *sums = t->plane;
  for (const Run *r = t->run; r < t->run + t->runs; r++) {
    const T *a = r->a + a_step, *x = r->x + x_step;
    for (long k = 0, n = r->n; k < n; k += lanes, sums++) {
      V sum = *sums;
      if (gathers) {
        const int *steps = t->steps + (sums - t->plane) * lanes;
        for (long s = 0; s < slots; s++) sum = fma_all(load(a + s * diagonal + k), gather(x + s, steps), sum);
      } else {
        for (long s = 0; s < slots; s++) sum = fma_all(load(a + s * diagonal + k), load(x + s + k), sum);
      }
      *sums = sum;
    }
  }
}

// Clears the lanes whose index, counted from `first`, is not from 0 up to n.
INLINE V only_within(V v, int first, int n) {
  Mask index = {0};
  UNROLLED for (int r = 0; r < reals; r++) index[r] = r / reals_each;
  index += first;
  return (V)((Mask)v & (index >= 0) & (index < n));
}

// The same for half storage, with the mirror images of those slots.
static void add_mirrored_slots(Tile *t, long di, long dj) {
  const Axis *axes = t->form.axes;
  const int *rows = t->frame.rows, length = rows[2];
  const long left = axes[2].left, diagonal = t->frame.diagonal;
  const long a_step = (di * axes[1].slots + dj) * axes[2].slots * diagonal;
  const long x_step = di * t->x_at.plane + dj * t->x_at.row, back = di * t->a_at.plane + dj * t->a_at.row;
  const bool main_line = di == 0 && dj == 0, looks = axes[2].looks;
  V *sums = t->plane;
  for (const Run *r = t->run; r < t->run + t->runs; r++) {
    const bool stored = within(&axes[0], r->at[0] - di, rows[0]) && within(&axes[1], r->at[1] - dj, rows[1]);
    for (long k = 0, n = r->n; k < n; k += lanes, sums++) {
      const T *a = r->a + a_step + k, *ahead = r->x + k + x_step, *behind = r->x + k - x_step;
      const long at = r->at[2] + k;
      const bool near_end = looks && (at < left || at + lanes + left > length);
      V sum = main_line ? fma_all(load(a), load(ahead), *sums) : *sums;
      for (long dk = main_line ? 1 : -left; dk <= left; dk++) {
        sum = fma_all(load(a + dk * diagonal), load(ahead + dk), sum);
        if (!stored) continue;
        V image = load(a + dk * diagonal - back - dk);
        if (near_end) image = only_within(image, at - dk, length);
        sum = fma_all(conj_all(image), load(behind - dk), sum);
      }
      *sums = sum;
    }
  }
}

// Computes the tile's rows, and empties it.
static void finish_tile(Tile *t) {
  const Axis *axes = t->form.axes;
  const bool half = t->form.half;
  memset(t->total, 0, t->vectors * sizeof(V));
  for (long di = half ? 0 : -axes[0].left; di < axes[0].slots - axes[0].left; di++) {
    memset(t->plane, 0, t->vectors * sizeof(V));
    for (long dj = half && di == 0 ? 0 : -axes[1].left; dj < axes[1].slots - axes[1].left; dj++)
      (half ? add_mirrored_slots : add_slots)(t, di, dj);
    for (int v = 0; v < t->vectors; v++) t->total[v] += t->plane[v];
  }
  const V *total = t->total;
  for (const Run *r = t->run; r < t->run + t->runs; r++)
    for (long k = 0; k < r->n; k += lanes) store(r->y + k, *total++, r->n - k);
  t->runs = t->vectors = 0;
}

static void add_run(Tile *t, Run r) {
  const Axis *last = &t->form.axes[2];
  const long vectors = ceil_div(r.n, lanes), row = t->frame.row[2] + r.at[2];
  if (t->runs == tile_runs || t->vectors + vectors > tile_vectors) finish_tile(t);
  for (long k = 0; k < vectors * lanes && shifted(last); k++)
    t->steps[t->vectors * lanes + k] = middle(last, row + least(k, r.n - 1)) - middle(last, row);
  t->run[t->runs++] = r;
  t->vectors += vectors;
}

// A constant matrix's weight that is not zero.
typedef struct {
  long step;  // from the middle column
  int slot, plane;
} Weight;

static int list_weights(Weight *list, const T *weights, const Tile *t) {
  const Axis *axes = t->form.axes;
  int n = 0, slot = 0;
  for (long i = 0; i < axes[0].slots; i++)
    for (long j = 0; j < axes[1].slots; j++)
      for (long k = 0; k < axes[2].slots; k++, slot++) {
        const long step = (i - axes[0].left) * t->x_at.plane + (j - axes[1].left) * t->x_at.row + k - axes[2].left;
        if (widened(weights[slot])[0] != 0 || widened(weights[slot])[1] != 0) list[n++] = (Weight){step, slot, i};
      }
  return n;
}

// It need not look for columns that do not exist: the ghosts in their place are zero, and the weights are finite.
static void constant_run(Run r, const T *weights, const Weight *list, const Weight *end) {
  for (long k = 0; k < r.n; k += chains * lanes) {
    V total[chains] = {0};
    for (const Weight *w = list; w < end;) {
      V sums[chains] = {0};
      for (const int plane = w->plane; w < end && w->plane == plane; w++) {
        const V weight = splat(weights[w->slot]);
        const T *x = r.x + w->step + k;
        UNROLLED for (int c = 0; c < chains; c++) sums[c] = fma_all(weight, load(x + c * lanes), sums[c]);
      }
      UNROLLED for (int c = 0; c < chains; c++) total[c] += sums[c];
    }
    UNROLLED for (int c = 0; c < chains; c++) store(r.y + k + c * lanes, total[c], r.n - k - c * lanes);
  }
}

INLINE Run run_at(void **args, const Tile *t, int i, int j, int k, int n) {
  const Frame *f = &t->frame;
  Run r = {.at = {i, j, k}, .n = n};
  long column[3];
  for (int a = 0; a < 3; a++) column[a] = middle(&t->form.axes[a], f->row[a] + r.at[a]) - f->column[a];
  r.y = (T *)args[0] + place_of(t->y_at, i, j, k);
  r.x = (const T *)args[2] + place_of(t->x_at, column[0], column[1], column[2]);
  r.a = (const T *)args[4] + place_of(t->a_at, i, j, k);
  return r;
}

TWIN(band_product) {
  enum { piece = tile_vectors * lanes };
  Tile t;
  t.y_at = VALUE(Layout, 1), t.x_at = VALUE(Layout, 3), t.a_at = VALUE(Layout, 5);
  t.frame = VALUE(Frame, 7), t.form = VALUE(Form, 8);
  t.runs = t.vectors = 0;
  const Complex *cells = args[6];
  if (t.frame.idle >= 0 && (cells[t.frame.idle][0] != 0 || cells[t.frame.idle][1] != 0)) return;

  const T *weights = args[9];
  Weight list[most_weights];
  const int listed = weights ? list_weights(list, weights, &t) : 0;
  for (int b = 0; b < 6; b++) {
    const int *lo = t.frame.boxes[b].lo, *size = t.frame.boxes[b].size;
    const unsigned pieces = ceil_div(size[2], piece);
    SHARE(item, (long)size[0] * size[1] * pieces) {
      const unsigned line = (unsigned)item / pieces, k = (unsigned)item % pieces * piece;
      const int n = least(piece, size[2] - k);
      const Run r = run_at(args, &t, lo[0] + line / size[1], lo[1] + line % size[1], lo[2] + k, n);
      if (weights) {
        constant_run(r, weights, list, list + listed);
      } else {
        add_run(&t, r);
      }
    }
  }
  if (t.runs > 0) finish_tile(&t);
}
