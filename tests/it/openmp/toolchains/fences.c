// What one region stores, other waves read in the next, across the runtime's barriers with and without fences.
// PRINTS: 32640 65280 7
// SPMD
// WITH: --target gfx90a
// WITH: --target gfx1100 --runtime 19
#include <omp.h>
#include <stdio.h>
int main(void) {
  int a[256], b[256], sum = 0, twice = 0, late = 0;
#pragma omp target map(from : a, b) map(tofrom : sum, twice, late)
  {
#pragma omp parallel for
    for (int i = 0; i < 256; i++)
      a[i] = i;
#pragma omp parallel for reduction(+ : sum)
    for (int i = 0; i < 256; i++)
      sum += a[255 - i], b[i] = 2 * i;
    a[0] = 7;
#pragma omp parallel for reduction(+ : twice)
    for (int i = 0; i < 256; i++) {
      twice += b[255 - i];
      if (i == 255)
        late = a[0];
    }
  }
  printf("%d %d %d\n", sum, twice, late);
}
