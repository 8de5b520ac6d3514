// generic launches: 0
// Locals that cannot be private: one behind a stored pointer, one that a guarded loop fills, one that a region
// writes, one picked at run time, one in each level of a recursion, and a stack array that a pointer leads to.
#include <stdio.h>
#define N 64

struct view { int *data; int size; };

static void fill(int *p, int *log) { p[0] = ++*log, p[1] = 7; }
static int *second(int *p) { return p + 1; }

static void descend(int depth, int *v) {
  int hits = depth;
  if (depth)
    descend(depth - 1, v);
#pragma omp parallel for
  for (int i = 0; i < N; i++) {
#pragma omp atomic
    hits += i;
  }
  v[depth] += hits;
}

int main(void) {
  int v[N] = {0}, log = 0, table[4] = {1, 2, 3, 4};
#pragma omp target map(tofrom : v, log)
  {
    int inner[2] = {3, 4}, copied[4], filled[2], plain[2];
    struct view view = {inner, 2};
    for (int i = 0; i < 4; i++)
      copied[i] = v[i]++ + i;
    fill(filled, &log);
    *second(plain) = 9;
    int a = 1, b = 2, *pick = log ? &a : &b;
    *pick += 10;
#pragma omp parallel for
    for (int i = 0; i < N; i++)
      v[i] += view.data[i % view.size] + copied[i % 4] * filled[i % 2] + a * b + plain[1];
    inner[0] = v[5];
#pragma omp parallel for
    for (int i = 0; i < N; i++)
      v[i] += view.data[0];
    descend(3, v);
  }
#pragma omp target map(tofrom : v) firstprivate(table)
  {
    table[v[1] % 4] += 5;
    int sum = table[0] + 2 * table[1] + 3 * table[2] + 4 * table[3];
#pragma omp parallel for
    for (int i = 0; i < N; i++)
      v[i] += sum;
  }
  long sum = 0;
  for (int i = 0; i < N; i++)
    sum += (long)v[i] * (i + 1);
  printf("%d %ld\n", log, sum);
}
