// Jump threading must not give thread 0 its own call of a reduction, which clang does not declare convergent.
// PRINTS: 4950 3
// SPMD
// WITH: --target sm_80
#include <stdio.h>
#pragma omp begin declare target
__attribute__((noinline)) static void add_up(int *total) {
#pragma omp for reduction(+ : total[0 : 1]) nowait
  for (int i = 0; i < 100; i++)
    total[0] += i;
}
#pragma omp end declare target
int main(void) {
  int total = 0, before = 0, after = 0;
#pragma omp target parallel map(tofrom : total, before, after)
  {
#pragma omp masked
    before = 1;
    add_up(&total);
#pragma omp masked
    after = 2;
  }
  printf("%d %d\n", total, before + after);
}
