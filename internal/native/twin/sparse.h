// The twins of sparse.cu.
typedef struct {
  int i, j, k;
} Point;

TWIN(sparse_gather) {
  T *gathered = args[0];
  const T *x = args[1];
  const Layout at = VALUE(Layout, 2);
  const Point *points = args[3];
  SHARE(n, VALUE(long, 4)) gathered[n] = x[place_of(at, points[n].i, points[n].j, points[n].k)];
}

// A row has the eight sums of a GPU's team of threads.
TWIN(sparse_multiply) {
  enum { team = 8 };
  const Layout at = VALUE(Layout, 1);
  const Point *points = args[2];
  const long *starts = args[4], adds = VALUE(long, 8);
  const int *slots = args[5];
  const T *values = args[6], *gathered = args[7];
  SHARE(row, VALUE(long, 3)) {
    T s[team] = {0};
    for (long e = starts[row], last = starts[row + 1]; e < last; e += team) {
      UNROLLED for (int m = 0; m < team; m++)
        if (e + m < last) s[m] = fma_one(values[e + m], gathered[slots[e + m]], s[m]);
    }
    const T sum = ((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7]));
    set_or_add((T *)args[0] + place_of(at, points[row].i, points[row].j, points[row].k), sum, adds);
  }
}
