// generic launches: 0
// Sequential control flow around regions: early exits, a switch, a search whose result the team needs, a trap
// that is not taken, a loop that regions end, and worksharing with no region around it.
#include <omp.h>
#include <stdio.h>
#define N 64

static int step(int *v, int *trace, int round) {
  if (v[0] < 0)
    __builtin_trap();
  int at = 0;
  for (; at < N - 1; at++) {
    if (v[at] % 7 == round)
      break;
    if (v[at] == 100000)
      return -1;
    ++*trace;
  }
  switch (at % 3) {
  case 0:
    *trace += 100;
    __attribute__((fallthrough));
  case 1:
#pragma omp parallel for
    for (int i = 0; i < N; i++)
      v[i] += at + i;
    break;
  default:
    v[at] += 3;
  }
  return v[at];
}

int main(void) {
  int v[N], trace = 0, left = 5, last = 0;
  for (int i = 0; i < N; i++)
    v[i] = i * i + 1;
#pragma omp target map(tofrom : v, trace, left, last)
  {
    for (int round = 0; round < 6; round++)
      trace += step(v, &trace, round) % 5 ? 0 : 1000;
    while (left > 0) {
#pragma omp parallel
      if (omp_get_thread_num() == omp_get_num_threads() - 1)
        left--;
    }
#pragma omp for
    for (int i = 0; i < N; i++)
      last = v[i] += 1;
#pragma omp single
    trace += 1;
  }
  long sum = 0;
  for (int i = 0; i < N; i++)
    sum += (long)v[i] * (i + 1);
  printf("%d %d %d %ld\n", trace, left, last, sum);
}
