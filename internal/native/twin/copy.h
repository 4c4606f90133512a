// The twins of copy.cu. Each part takes a share of every move's points.
enum { assign, add, clear };

typedef struct {
  long to, from, to_stride[3], from_stride[3], size[3], negate, op;
  long to_array, from_array, wide, copies, to_next, from_next;
} Move;

INLINE void move_row(T *dst, const T *src, long n, const Move *m) {
  const long to_step = m->to_stride[2], from_step = m->from_stride[2];
  const bool plain = m->op == assign && !m->negate;
  if (m->op == clear) {
    for (long k = 0; k < n; k++) dst[k * to_step] = zero;
  } else if (plain && to_step == 1 && from_step == 1 && n > 4) {
    memcpy(dst, src, n * sizeof(T));
  } else if (plain) {
    for (long k = 0; k < n; k++) dst[k * to_step] = src[k * from_step];
  } else {
    for (long k = 0; k < n; k++) {
      T v = src[k * from_step];
      if (m->negate) v = -v;
      set_or_add(dst + k * to_step, v, m->op == add);
    }
  }
}

static void move_share(T *dst, const T *src, const Move *move, long part, long parts) {
  const Move m = *move;
  const long unit = m.wide ? 16 / sizeof(T) : 1, count = m.size[0] * m.size[1] * m.size[2];
  const long first = count * part / parts, end = count * (part + 1) / parts;
  for (long copy = 0; copy < m.copies && first < end; copy++) {
    long i = first / m.size[2] / m.size[1], j = first / m.size[2] % m.size[1], k = first % m.size[2];
    for (long p = first; p < end; k = 0) {
      const long n = least(m.size[2] - k, end - p);
      const long to = m.to + copy * m.to_next + i * m.to_stride[0] + j * m.to_stride[1] + k * m.to_stride[2];
      const long from =
          m.from + copy * m.from_next + i * m.from_stride[0] + j * m.from_stride[1] + k * m.from_stride[2];
      move_row(dst + to * unit, src + from * unit, n * unit, &m);
      p += n;
      if (++j == m.size[1]) j = 0, i++;
    }
  }
}

TWIN(copy_box) { move_share(args[0], args[1], args[2], part, parts); }

// A move without copies ends the list.
TWIN(copy_boxes) {
  for (const Move *m = args[8]; m->copies > 0; m++) move_share(args[m->to_array], args[m->from_array], m, part, parts);
}
