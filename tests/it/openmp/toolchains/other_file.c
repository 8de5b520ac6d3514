// A `pure` function of another file holds a region, and another reaches libdevice's assembly.
// PRINTS: 19900 200
// SPMD
// WITH: other_file_part.c --libdevice
// WITH: other_file_part.c --target gfx1100
#include <stdio.h>
#pragma omp begin declare target
__attribute__((pure)) long total(const long *p, int n);
double wave(double x);
#pragma omp end declare target
int main(void) {
  long a[200], sum = 0;
  int positive = 0;
  for (int i = 0; i < 200; i++)
    a[i] = i;
#pragma omp target map(to : a) map(from : sum)
  sum = total(a, 200);
#pragma omp target teams distribute map(positive)
  for (int t = 0; t < 2; t++) {
    double start = wave(t);
#pragma omp parallel for
    for (int i = 0; i < 100; i++)
      __atomic_fetch_add(&positive, wave(start + i * .01) > 0, __ATOMIC_RELAXED);
  }
  printf("%ld %d\n", sum, positive);
}
