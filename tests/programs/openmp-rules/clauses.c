// generic launches: 0
// `if`, `num_threads` and schedules. The last kernel leaves threads out of a barrier.
#include <omp.h>
#include <stdio.h>
#define N 101

int main(void) {
  int v[N] = {0}, seen[4] = {0};
  long last = 0;
  unsigned chunked = 0;
  for (int on = 0; on < 2; on++) {
#pragma omp target map(tofrom : v, seen, last, chunked)
    {
      for (int round = 0; round < 2; round++) {
#pragma omp parallel for if (on)
        for (int i = 0; i < N; i++)
          v[i] += i + round;
      }
#pragma omp parallel if (0)
      seen[0] += 1 + omp_in_parallel() + 10 * omp_get_level();
#pragma omp parallel num_threads(1)
      seen[1] += 1 + omp_in_parallel();
#pragma omp parallel for num_threads(7) lastprivate(last)
      for (long i = 0; i < N; i++)
        last = v[i] += 2;
#pragma omp parallel for schedule(static, on + 3) lastprivate(chunked)
      for (unsigned i = 0; i < N; i++)
        chunked = v[i] += 3;
#pragma omp parallel for schedule(static) lastprivate(last)
      for (unsigned long i = 0; i < 3; i++)
        last = v[i] += 4;
      int total = 0;
#pragma omp parallel for num_threads(4) reduction(+ : total)
      for (int i = 0; i < N; i++)
        total += v[i];
      seen[2] += total;
    }
  }
#pragma omp target map(tofrom : v, seen)
  {
    int total = seen[2]++;
#pragma omp parallel for num_threads(32) reduction(+ : total)
    for (int i = 0; i < N; i++)
      total += v[i];
#pragma omp parallel num_threads(256)
    {
#pragma omp for
      for (int i = 0; i < N; i++)
        v[i] += total % 7;
#pragma omp single
      seen[2] += v[N - 1];
    }
  }
#pragma omp target map(tofrom : v, seen)
  {
    seen[3] = 5;
#pragma omp parallel num_threads(64)
    {
#pragma omp for
      for (int i = 0; i < N; i++)
        v[i] += seen[3];
#pragma omp single
      seen[3] = v[N - 1];
    }
#pragma omp parallel for
    for (int i = 0; i < N; i++)
      v[i] += seen[3];
  }
  long sum = 0;
  for (int i = 0; i < N; i++)
    sum += (long)v[i] * (i + 1);
  printf("%d %d %d %d %ld %u %ld\n", seen[0], seen[1], seen[2], seen[3], last, chunked, sum);
}
