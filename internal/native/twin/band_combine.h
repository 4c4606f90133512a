// The twin of band_combine.cu. It goes a diagonal at a time over a piece of a line of rows.
typedef struct {
  Layout at;
  long diagonal;
  int row_shift[3], column_shift[3], left[3], slots[3];
  int origin[3], lo[3], hi[3];
  int skipped;
} Band;

typedef struct {
  Band to, from;
  int diagonals, adds, transposes, conjugates;
  int beyond[3], unused;
} Combination;

INLINE int first_column(const Band *b, int axis, int row) {
  const int shift = b->row_shift[axis];
  const int cell = shift == 1 ? row : (row >= 0 ? row : row - shift + 1) / shift;
  return cell * b->column_shift[axis] - b->left[axis];
}

// What the axes so far say of an entry of c->from. Index 1 is for its mirror image, which the column's row keeps.
typedef struct {
  bool exists, stored[2];
  long slot, place[2];
} Entry;

INLINE Entry narrow_entry(Entry e, const Combination *c, int axis, long stride, int own_row, int own_slot) {
  const Band *b = &c->from;
  const int own_column = first_column(&c->to, axis, own_row) + own_slot + c->beyond[axis];
  const int at[2] = {c->transposes ? own_column : own_row, c->transposes ? own_row : own_column};
  const int slot = at[1] - first_column(b, axis, at[0]);
  e.exists &= slot >= 0 && slot < b->slots[axis];
  e.slot = e.slot * b->slots[axis] + slot;
  UNROLLED for (int image = 0; image < 2; image++) {
    e.stored[image] &= at[image] >= b->lo[axis] && at[image] < b->hi[axis];
    e.place[image] += (at[image] - b->origin[axis]) * stride;
  }
  return e;
}

INLINE T entry_value(const T *from, const Band *b, Entry e) {
  const long d = e.slot - b->skipped;
  if (!e.exists) return zero;
  if (d >= 0) return e.stored[0] ? from[d * b->diagonal + e.place[0]] : zero;
  return e.stored[1] ? conj_one(from[-d * b->diagonal + e.place[1]]) : zero;
}

TWIN(band_combine) {
  enum { piece = 512 };
  const T *from = args[1], scale = VALUE(T, 2);
  const Combination c = VALUE(Combination, 3);
  const Band *b = &c.to;
  const bool scales = widened(scale)[0] != 1 || widened(scale)[1] != 0;
  const long n1 = b->hi[1] - b->lo[1], n2 = b->hi[2] - b->lo[2], pieces = ceil_div(n2, piece);
  const long each = (b->hi[0] - b->lo[0]) * n1 * pieces;
  SHARE(item, c.diagonals * each) {
    const long d = item / each, line = item % each / pieces, i = line / n1, j = line % n1;
    const long first = item % pieces * piece;
    const int slot = d + b->skipped, last_slot = slot % b->slots[2];
    Entry outer = {true, {true, true}, 0, {c.from.at.origin, c.from.at.origin}};
    outer = narrow_entry(outer, &c, 0, c.from.at.plane, b->lo[0] + i, slot / b->slots[2] / b->slots[1]);
    outer = narrow_entry(outer, &c, 1, c.from.at.row, b->lo[1] + j, slot / b->slots[2] % b->slots[1]);
    T *to = (T *)args[0] + d * b->diagonal + place_of(b->at, i, j, 0);
    for (long k = first; k < least(n2, first + piece); k++) {
      T value = entry_value(from, &c.from, narrow_entry(outer, &c, 2, 1, b->lo[2] + k, last_slot));
      if (c.conjugates) value = conj_one(value);
      if (scales) value = times_one(scale, value);
      set_or_add(to + k, value, c.adds);
    }
  }
}
