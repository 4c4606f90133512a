// The twins of points.cu.
typedef struct {
  int i, j, k, source;
  T weight;
} Tap;

INLINE long tap_place(Layout at, const Tap *t) { return place_of(at, t->i, t->j, t->k); }

INLINE void add_taps(void *const *args, long group, const T *amplitudes) {
  const T *scale = args[2];
  const int *starts = args[5];
  const Tap *taps = args[6], *t = taps + starts[group], *end = taps + starts[group + 1];
  if (t == end) return;
  const T factor = VALUE(bool, 4) ? scale[tap_place(VALUE(Layout, 3), t)] : 1;
  T *point = (T *)args[0] + tap_place(VALUE(Layout, 1), t);
  for (; t < end; t++) *point += t->weight * amplitudes[t->source] * factor;
}

TWIN(inject) {
  SHARE(group, VALUE(long, 7)) add_taps(args, group, args[8]);
}

TWIN(inject_row) {
  const long offset = VALUE(long, 9);
  if (offset < 0) return;
  SHARE(group, VALUE(long, 7)) add_taps(args, group, (const T *)args[8] + offset);
}

TWIN(sample) {
  T *out = args[0];
  const long row = VALUE(long, 1), count = VALUE(long, 6);
  const T *u = args[2];
  const Layout at = VALUE(Layout, 3);
  const int *starts = args[4];
  const Tap *taps = args[5];
  if (row < 0) return;
  SHARE(group, count) {
    T sum = 0;
    for (const Tap *t = taps + starts[group]; t < taps + starts[group + 1]; t++) sum += t->weight * u[tap_place(at, t)];
    out[row * count + group] = sum;
  }
}
