// generic launches: 0
// C++ in sequential code: lambdas, references, templates, a struct by value, jumps into a
// loop, and reductions and `lastprivate` across teams.
#include <omp.h>
#include <stdio.h>
constexpr int N = 48;

template <typename Body> void each(int count, const Body &body) {
#pragma omp parallel for
  for (int i = 0; i < count; i++)
    body(i);
}

template <typename T, int Size> struct Array {
  T items[Size];
  T &operator[](int i) { return items[i]; }
};

struct Counter {
  int *total;
  explicit Counter(int *total) : total(total) { *total += 1; }
  ~Counter() { *total *= 2; }
};

static const int &larger(const int &a, const int &b) { return a > b ? a : b; }

static Array<int, 4> spread(Array<int, 4> copy, int *v) {
  copy[v[1] & 3] += 1;
  const int first = copy[0], second = copy[1] + copy[2];
#pragma omp parallel for firstprivate(first, second)
  for (int i = 0; i < N; i++)
    v[i] += first * i + second;
  copy[3] = v[2];
  return copy;
}

int main() {
  int v[N] = {}, total = 0, last = 0;
  double sums[3] = {};
#pragma omp target map(tofrom : v, total)
  {
    Counter counter(&total);
    Array<int, 4> weights{{1, 2, 3, 4}};
    int scale = total + 2, bound = 5;
    weights[2] = larger(scale, bound);
    auto weigh = [&](int i) { v[i] += weights[i % 4] * scale; };
    each(N, weigh);
    scale += v[3];
    each(N / 2, weigh);
    total += spread(weights, v)[3];
    int at = 0;
    if (v[5] & 1)
      goto inside;
    while (at < 9) {
      v[at] += 2;
    inside:
      v[at++] += 1;
    }
#pragma omp parallel for
    for (int i = 0; i < N; i++)
      v[i] += at;
  }
#pragma omp target teams distribute num_teams(3) map(tofrom : v, last) lastprivate(last) reduction(+ : sums[ : 3])
  for (int row = 0; row < 6; row++) {
    int parts[6];
    for (int i = 0; i <= row; i++)
      parts[i] = row + i;
#pragma omp parallel for
    for (int i = 0; i < 8; i++)
      v[8 * row + i] += parts[i % (row + 1)];
    sums[row % 3] += last = v[8 * row];
  }
  long sum = 0;
  for (int i = 0; i < N; i++)
    sum += (long)v[i] * (i + 1);
  printf("%d %d %g %g %g %ld\n", total, last, sums[0], sums[1], sums[2], sum);
}
