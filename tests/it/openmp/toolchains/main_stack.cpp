// What clang leaves on the stack of a generic kernel's main thread: firstprivate arrays, one of them too large
// for shared memory, and parameters that are passed by value, in a recursion too.
// PRINTS: 900 300 1800
// WITH: --target sm_80
// WITH: --no-lto
// WITH: --target gfx90a
#include <cstdio>
#include <omp.h>

struct Row {
  int v[12];
};

#pragma omp begin declare target
template <class F> __attribute__((noinline)) static void each(F f) {
#pragma omp parallel for
  for (int i = 0; i < 100; i++)
    f(i);
}
static void descend(Row row, int depth, int *out) {
  row.v[3] = depth;
  if (depth > 1)
    descend(row, depth - 1, out);
#pragma omp parallel for
  for (int i = 0; i < 100; i++)
    __atomic_fetch_add(out, row.v[3] * row.v[i % 2], __ATOMIC_RELAXED);
}
#pragma omp end declare target

int main() {
  static int large[20000];
  int small[3] = {1, 2, 3}, a = 0, b = 0, c = 0;
  Row row = {{3, 3}};
  large[19999] = 6;
#pragma omp target firstprivate(small, large, row) map(a, b, c)
  {
    omp_set_num_threads(64); // This keeps the kernel generic.
    small[0] = 3;
#pragma omp parallel for
    for (int i = 0; i < 100; i++)
      __atomic_fetch_add(&a, small[i % 2 * 2] + large[19999], __ATOMIC_RELAXED);
    int *out = &b;
    each([=](int i) { __atomic_fetch_add(out, row.v[i % 2], __ATOMIC_RELAXED); });
    descend(row, 3, &c);
  }
  std::printf("%d %d %d\n", a, b, c);
}
