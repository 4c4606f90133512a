// A uniform number from 0 up to 1, by Philox4x32-10. CUDA and C share this text. graph.Draw has the same bits.
INLINE double draw(double index, double sequence, double seed) {
  const unsigned long long low = (long long)index, high = (long long)sequence, key = (long long)seed;
  unsigned a = low, b = low >> 32, c = high, d = high >> 32, k0 = key, k1 = key >> 32;
  for (int round = 0; round < 10; round++, k0 += 0x9e3779b9, k1 += 0xbb67ae85) {
    const unsigned long long p = 0xd2511f53ULL * a, q = 0xcd9e8d57ULL * c;
    a = (unsigned)(q >> 32) ^ b ^ k0, b = (unsigned)q, c = (unsigned)(p >> 32) ^ d ^ k1, d = (unsigned)p;
  }
  return (double)(long long)(((unsigned long long)b << 32 | a) >> 11) * 0x1p-53;
}
