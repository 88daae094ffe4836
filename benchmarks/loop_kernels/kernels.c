// The twins of kernels.py, with no checks.
#include <math.h>
#include <stdint.h>

typedef struct { double left, right; } Record;

#define ARRAYS double *a, double *b, double *c, int64_t *x, int64_t *y, int64_t *z, \
               int32_t *index, Record *records
#define KERNEL(name)                                                        \
  __attribute__((noinline)) static double name##_once(int64_t n, ARRAYS);   \
  double name(int64_t repeats, int64_t n, ARRAYS) {                         \
    volatile double result = 0;                                             \
    for (int64_t r = 0; r < repeats; r++) {                                 \
      __asm__ volatile("" ::: "memory");                                    \
      result = name##_once(n, a, b, c, x, y, z, index, records);            \
    }                                                                       \
    return result;                                                          \
  }                                                                         \
  static double name##_once(int64_t n, ARRAYS)
#define EACH for (int64_t i = 0; i < n; i++)

KERNEL(triad) { EACH a[i] = b[i] + 2.5 * c[i]; return 0; }
KERNEL(smooth) {
  for (int64_t i = 1; i < n - 1; i++) a[i] = 0.25 * b[i - 1] + 0.5 * b[i] + 0.25 * b[i + 1];
  return 0;
}
KERNEL(reverse) { EACH a[i] = b[n - 1 - i] + 1.0; return 0; }
KERNEL(every_other) { for (int64_t i = 0; i < n; i += 2) a[i] = b[i] * c[i]; return 0; }
KERNEL(conditional_store) { EACH if (b[i] > 0.0) a[i] = b[i] * c[i]; return 0; }
KERNEL(conditional_load) { EACH a[i] = y[i] > 0 ? b[i] : c[i]; return 0; }
KERNEL(three_ways) {
  EACH {
    if (b[i] < -0.3) a[i] = c[i] * c[i];
    else if (b[i] < 0.3) x[i] = y[i];
    else a[i] = b[i] + c[i];
  }
  return 0;
}
KERNEL(float_divide) { EACH a[i] = b[i] / c[i]; return 0; }
KERNEL(square_root) { EACH if (b[i] >= 0.0) a[i] = sqrt(b[i]); return 0; }
KERNEL(int_add) { EACH x[i] = y[i] + z[i]; return 0; }
KERNEL(int_polynomial) { EACH x[i] = 3 * y[i] * y[i] - y[i] + i; return 0; }
KERNEL(int_divide) { EACH x[i] = index[i] / z[i]; return 0; }
KERNEL(int_sum) { int64_t total = 0; EACH total += y[i]; return total; }
KERNEL(int_dot) { int64_t total = 0; EACH total += y[i] * z[i]; return total; }
KERNEL(count) { int64_t found = 0; EACH if (b[i] > c[i]) found++; return found; }
KERNEL(float_max) { double best = b[0]; EACH if (b[i] > best) best = b[i]; return best; }
KERNEL(int_min) { int64_t least = y[0]; EACH if (y[i] < least) least = y[i]; return least; }
KERNEL(arg_max) {
  double best = b[0];
  int64_t at = 0;
  EACH if (b[i] > best) best = b[i], at = i;
  return at;
}
KERNEL(search) { EACH if (y[i] == 1000000) return i; return -1; }
KERNEL(find_jump) {
  for (int64_t i = 1; i < n; i++) if (fabs(b[i] - b[i - 1]) > 5.0) return i;
  return -1;
}
KERNEL(gather) { EACH a[i] = b[index[i]] + c[i]; return 0; }
KERNEL(masked_gather) { EACH if (y[i] > 0) a[i] = b[index[i]] + 0.5; return 0; }
KERNEL(masked_scatter) { EACH if (y[i] > 0) a[index[i]] = b[i] + 0.5; return 0; }
KERNEL(record_fields) { EACH if (records[i].left > 0.0) a[i] = records[i].right + 0.5; return 0; }
KERNEL(count_down) { for (int64_t i = n - 1; i > 0; i--) a[i] = b[i - 1] + c[i]; return 0; }
KERNEL(in_place) { EACH a[i] = 0.5 * a[i] + b[i]; return 0; }
KERNEL(neighbours) { for (int64_t i = 1; i < n; i++) a[i] = b[i], a[i - 1] += c[i]; return 0; }
KERNEL(previous) {
  double before = b[0];
  EACH {
    double value = b[i];
    a[i] = 0.5 * (value + before);
    before = value;
  }
  return 0;
}
KERNEL(conditional_sum) { int64_t total = 0; EACH if (b[i] > 0.0) total += y[i]; return total; }
KERNEL(last_match) { int64_t found = -1; EACH if (b[i] < 0.0) found = i; return found; }
KERNEL(store_until) {
  EACH {
    a[i] = b[i] * c[i];
    if (c[i] > 5.0) break;
  }
  return 0;
}
KERNEL(pack) { int64_t kept = 0; EACH if (b[i] > 0.0) a[kept++] = b[i]; return kept; }
KERNEL(unpack) { int64_t taken = 0; EACH if (b[i] > 0.0) a[i] = c[taken++]; return taken; }
