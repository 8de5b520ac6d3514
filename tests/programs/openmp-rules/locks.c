// generic launches: 0
// A lock that both sequential code and a region take. LLVM's openmp-opt deletes its initialization after the link,
// so this also shows that the plugin keeps that pass out of the link's pipeline.
#include <omp.h>
#include <stdio.h>

int main(void) {
  int sum = 0;
#pragma omp target map(tofrom : sum)
  {
    omp_lock_t lock;
    omp_init_lock(&lock);
    omp_set_lock(&lock);
    sum += 1000;
    omp_unset_lock(&lock);
#pragma omp parallel for
    for (int i = 0; i < 48; i++) {
      omp_set_lock(&lock);
      sum += i;
      omp_unset_lock(&lock);
    }
    omp_destroy_lock(&lock);
  }
  printf("%d\n", sum);
}
