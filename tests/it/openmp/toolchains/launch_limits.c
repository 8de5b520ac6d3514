// The host may launch fewer teams and threads than the clauses ask for, also less than a warp.
// PRINTS: 3000 3000 3000
// WITH: OMP_NUM_TEAMS=2 OMP_TEAMS_THREAD_LIMIT=20 --target sm_80
// WITH: OMP_NUM_TEAMS=3 OMP_TEAMS_THREAD_LIMIT=40 --target gfx90a
// WITH: OMP_NUM_TEAMS=1 OMP_TEAMS_THREAD_LIMIT=8 --no-lto
#include <omp.h>
#include <stdio.h>
int main(void) {
  int flat = 0, strided = 0, generic = 0;
#pragma omp target teams distribute parallel for num_teams(8) thread_limit(128) map(flat)
  for (int i = 0; i < 3000; i++)
    __atomic_fetch_add(&flat, 1, __ATOMIC_RELAXED);
#pragma omp target teams num_teams(6) map(strided)
  for (int i = omp_get_team_num(); i < 3000; i += omp_get_num_teams())
    __atomic_fetch_add(&strided, 1, __ATOMIC_RELAXED);
#pragma omp target map(generic)
  {
    omp_set_num_threads(64); // This keeps the kernel generic.
#pragma omp parallel for
    for (int i = 0; i < 3000; i++)
      __atomic_fetch_add(&generic, omp_get_thread_limit() > 0, __ATOMIC_RELAXED);
  }
  printf("%d %d %d\n", flat, strided, generic);
}
