// Regions that leave threads out, and have barriers and reductions, in kernels that turn SPMD.
// PRINTS: 0 0 0 0 0 0
// SPMD
// WITH: --target sm_80
// WITH: --no-lto
// WITH: --target gfx90a
// WITH: OMP_TEAMS_THREAD_LIMIT=24 --target gfx1100
#include <omp.h>
#include <stdio.h>

// The number of things that go wrong in a team that asks for `threads`.
static int errors(int threads, int is_on) {
  int wrong = 0, tile[256];
#pragma omp target map(wrong) map(alloc : tile)
  {
    int sum = 0;
#pragma omp parallel num_threads(threads) if (is_on) reduction(+ : wrong)
    {
      int me = omp_get_thread_num(), size = omp_get_num_threads();
      wrong += size > threads || !is_on && size > 1 || omp_in_parallel() != (size > 1);
      wrong += is_on && threads == 64 && size != 64 && omp_get_thread_limit() >= 64;
      for (int round = 0; round < 3; round++) {
        tile[me] = me + round;
#pragma omp barrier
        wrong += tile[size - 1 - me] != size - 1 - me + round;
#pragma omp barrier
      }
    }
    // Without a reduction, a team need not be of whole warps.
#pragma omp parallel num_threads(threads)
    {
      int me = omp_get_thread_num(), size = omp_get_num_threads();
      tile[me] = -me;
#pragma omp barrier
      if (tile[size - 1 - me] != me + 1 - size || size != threads && size != omp_get_thread_limit())
        __atomic_fetch_add(&wrong, 1, __ATOMIC_RELAXED);
    }
#pragma omp parallel for num_threads(70) reduction(+ : sum)
    for (int i = 0; i < 100; i++)
      sum += i;
    wrong += sum != 4950;
  }
  return wrong;
}

int main(void) {
  printf("%d %d %d ", errors(1, 1), errors(5, 1), errors(64, 1));
  printf("%d %d %d\n", errors(100, 1), errors(1000, 1), errors(64, 0));
}
