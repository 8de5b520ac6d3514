// Stack variables that regions read: an object that is passed by value and points into itself, and `alloca`, with a
// constant size and in a loop.
// PRINTS: 250 500 900
// WITH: --target sm_80
// WITH: --target gfx90a
#include <cstdio>
#include <omp.h>

#pragma omp begin declare target
struct Buffer {
  int room[4], *data;
  explicit Buffer(int first) : data(room) {
    for (int *next = room; next != room + 4; next++)
      *next = first++;
  }
  Buffer(const Buffer &other) : Buffer(other.data[0]) {}
};
static void add(const int *values, int count, int *out) {
#pragma omp parallel for
  for (int i = 0; i < 100; i++)
    __atomic_fetch_add(out, values[i % count], __ATOMIC_RELAXED);
}
__attribute__((noinline)) static void add(Buffer buffer, int *out) { add(buffer.data, 4, out); }
#pragma omp end declare target

int main(int argc, char **) {
  int a = 0, b = 0, c = 0;
#pragma omp target map(a)
  add(Buffer(argc), &a);
#pragma omp target map(b)
  {
    int *values = static_cast<int *>(__builtin_alloca(8));
    values[0] = values[1] = 5;
    add(values, 2, &b);
  }
#pragma omp target map(c)
  for (int count = argc + 1; count < 5; count++) {
    int *values = static_cast<int *>(__builtin_alloca(4 * count));
    for (int i = 0; i < count; i++)
      values[i] = count;
    add(values, count, &c);
  }
  std::printf("%d %d %d\n", a, b, c);
}
