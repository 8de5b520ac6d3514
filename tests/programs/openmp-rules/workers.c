// generic launches: 3
// Kernels that stay generic: with known regions, with one behind a pointer, and with a task, after which the
// runtime serializes every region.
#include <omp.h>
#include <stdio.h>
#define N 64

#pragma omp declare target
static void add(int *v) {
#pragma omp parallel for
  for (int i = 0; i < N; i++)
    v[i] += i;
}
void (*volatile hidden)(int *) = add;
#pragma omp end declare target

int main(void) {
  int v[N] = {0};
#pragma omp target map(tofrom : v)
  {
    omp_set_num_threads(32);
    add(v);
#pragma omp parallel for
    for (int i = 0; i < N; i++) {
#pragma omp parallel
      v[i] *= omp_get_level();
    }
  }
#pragma omp target map(tofrom : v)
  {
    hidden(v);
#pragma omp parallel for
    for (int i = 0; i < N; i++)
      v[i] *= 3;
  }
#pragma omp target map(tofrom : v)
  for (int round = 0; round < 2; round++) {
#pragma omp parallel for
    for (int i = 0; i < N; i++) {
#pragma omp task
      v[i] += 1;
    }
  }
  long sum = 0;
  for (int i = 0; i < N; i++)
    sum += (long)v[i] * (i + 1);
  printf("%ld\n", sum);
}
