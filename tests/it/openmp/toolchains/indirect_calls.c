// After the link, a call through a pointer can reach only functions that leave the runtime alone.
// PRINTS: 2400
// SPMD
// WITH: --target sm_80
// WITH: --no-lto
#include <stdio.h>
#pragma omp begin declare target
static int same(int x) { return x; }
static int twice(int x) { return 2 * x; }
int (*table[2])(int) = {same, twice};
#pragma omp end declare target
int main(void) {
  int weights[2] = {2, 2}, sum = 0;
#pragma omp target teams distribute map(sum) firstprivate(weights)
  for (int t = 0; t < 8; t++)
#pragma omp parallel for
    for (int i = 0; i < 100; i++)
      __atomic_fetch_add(&sum, table[i % 2](weights[i % 2]), __ATOMIC_RELAXED);
  printf("%d\n", sum);
}
