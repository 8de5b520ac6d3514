#include <math.h>
#pragma omp begin declare target
long total(const long *p, int n) {
  long sum = 0;
#pragma omp parallel for reduction(+ : sum)
  for (int i = 0; i < n; i++)
    sum += p[i];
  return sum;
}
double wave(double x) { return 2 + sin(x); }
#pragma omp end declare target
