// Two waves meet at different barriers: OpenMP's, OpenMP's behind a pointer, and the builtin.
// PRINTS: 2016 2016 2016
// SPMD
// WITH: --target gfx90a
// WITH: --target gfx1100
#include <omp.h>
#include <stdio.h>
#pragma omp begin declare target
static void by_openmp(void) {
#pragma omp barrier
}
static void by_builtin(void) {
#ifdef __AMDGCN__
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
#endif
}
static void other(void) {
#pragma omp barrier
}
void (*volatile by_pointer)(void) = other;
#pragma omp end declare target

#define EXCHANGE(meet, end)                                                                                  \
  {                                                                                                          \
    int made[64] = {0}, seen[64] = {0}, sum = 0;                                                             \
    _Pragma("omp target parallel num_threads(128) map(tofrom : made, seen)") {                               \
      int me = omp_get_thread_num();                                                                         \
      if (me >= 64)                                                                                          \
        made[me - 64] = me - 64, meet();                                                                     \
      else                                                                                                   \
        meet(), seen[me] = made[me];                                                                         \
    }                                                                                                        \
    for (int i = 0; i < 64; i++)                                                                             \
      sum += seen[i];                                                                                        \
    printf("%d" end, sum);                                                                                   \
  }

int main(void) {
  EXCHANGE(by_openmp, " ")
  EXCHANGE(by_pointer, " ")
  EXCHANGE(by_builtin, "\n")
}
