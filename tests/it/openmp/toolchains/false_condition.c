// The runtime takes memory for each region that it serializes, and on amdgcn runs out of it.
// PRINTS: 30000
// SPMD
// WITH: --target gfx90a --schedule forward
#include <stdio.h>
int main(int argc, char **argv) {
  int count = 0;
#pragma omp target teams distribute parallel for if (parallel : argc > 1) map(count)
  for (int i = 0; i < 30000; i++)
    __atomic_fetch_add(&count, 1, __ATOMIC_RELAXED);
  printf("%d\n", count);
}
