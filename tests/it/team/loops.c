// Combined loops. Each checks that every iteration ran once. Those marked "stays" must keep both levels.
#include <omp.h>
#include <stdio.h>
#define N 1500

static int hits[N];

static int missed(int count) {
  int wrong = 0;
  for (int i = 0; i < N; i++) {
    wrong += hits[i] != (i < count);
    hits[i] = 0;
  }
  return wrong;
}

int main(void) {
  const int counts[] = {0, 1, 127, 128, 129, 513, N};
  int wrong = 0;
  for (int k = 0; k < 7; k++) {
    int n = counts[k], last = -1;
    long sum = 0;
#pragma omp target teams distribute parallel for map(hits) num_teams(3) reduction(+ : sum)
    for (int i = 0; i < n; i++)
      hits[i]++, sum += i;
    wrong += missed(n) + (sum != (long)n * (n - 1) / 2);
#pragma omp target teams distribute parallel for map(hits) num_teams(20) thread_limit(40)
    for (unsigned long i = 3UL * n; i > 0; i -= 3)
      hits[i / 3 - 1]++;
    wrong += missed(n);
#pragma omp target teams distribute parallel for map(hits) num_teams(2) lastprivate(last) map(last) // stays
    for (int i = 0; i < n; i++)
      hits[i]++, last = i;
    wrong += missed(n);
#pragma omp target teams distribute parallel for map(hits) num_teams(2) dist_schedule(static, 200) // stays
    for (int i = 0; i < n; i++)
      hits[i] += omp_get_team_num() == i / 200 % omp_get_num_teams();
    wrong += missed(n);
#pragma omp target teams distribute parallel for map(hits) thread_limit(64) num_threads(5)
    for (int i = 0; i < n; i++)
      hits[i]++;
    wrong += missed(n);
#pragma omp target teams distribute parallel for map(hits) thread_limit(64) num_threads(n % 9 + 1) // stays
    for (int i = 0; i < n; i++)
      hits[i]++;
    wrong += missed(n);
#pragma omp target teams distribute parallel for map(hits) schedule(static, 3) // stays
    for (int i = 0; i < n; i++)
      hits[i]++;
    wrong += missed(n);
  }
  printf("wrong %d\n", wrong);
}
