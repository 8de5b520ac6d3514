// Kernels that look as if a copy could go or a load could be non-coherent, and would then be wrong.
#include "cuda.h"

struct Row { float v[40]; };
struct Rows { Row row[4]; };
struct Link { Row *row; };

static OUTLINED float pick(const Row &row, int i) { return row.v[i % 40]; }
static OUTLINED void bump(const Link *links, int which, int i) { links[which].row->v[i % 40] += i; }

KERNEL void written_through_table(Row a, Row b, float *out) {
  const Link links[] = {{&a}, {&b}};
  bump(links, thread() % 2, thread());
  out[thread()] = pick(a, thread()) + 2 * pick(b, thread());
}

KERNEL void source_changes(Row a, float *out) {
  const Row before = a;
  a.v[thread()] = 0;
  out[thread()] = pick(before, thread()) - pick(a, thread());
}

static OUTLINED float scratch(Row own, int i) {
  own.v[i % 40] *= 2;
  return pick(own, i) + pick(own, 3);
}
KERNEL void callee_writes_its_copy(Row a, float *out) { out[thread()] = scratch(a, thread()) + pick(a, thread()); }

static OUTLINED float is_same(Row own, const Row *other, int i) { return (&own == other) + pick(own, i); }
KERNEL void addresses_differ(Row a, float *out) { out[thread()] = is_same(a, &a, thread()); }

// The old pointer sees each new row.
KERNEL void refilled(Rows rows, int n, float *out) {
  Row current;
  const float *chosen = out + thread();
  for (int k = 0; k < n; k++) {
    current = rows.row[k];
    out[thread()] += *chosen;
    chosen = &current.v[(thread() + k) % 40];
  }
}

// The copy is more aligned than its source.
struct alignas(16) Wide { float v[40]; };
struct Shifted { float first; Row row; };
static OUTLINED float quad(const Wide &wide, int i) {
  const float *v = wide.v + i % 10 * 4;
  return v[0] + v[1] * v[2] - v[3];
}
KERNEL void realigned(Shifted in, float *out) {
  Wide wide;
  __builtin_memcpy(&wide, &in.row, sizeof wide);
  out[thread()] = quad(wide, thread());
}

// What one call only reads, another has written.
static OUTLINED void twice(float *__restrict to, const float *__restrict from) { *to = 2 * *from; }
KERNEL void ping_pong(float *__restrict a, float *__restrict b) {
  twice(a + thread(), b + thread());
  twice(b + thread(), a + thread());
}

// One callee for three kinds of memory, at two alignments.
static OUTLINED float pair(const float *p) { return p[0] - p[1]; }
KERNEL void every_space(Row a, const float *__restrict in, float *out) {
  __shared__ float tile[Threads + 1];
  tile[threadIdx.x] = tile[Threads] = 1;
  __syncthreads();
  out[thread()] = pair(tile) + pair(tile + threadIdx.x) + pair(in + thread()) + pair(a.v + 1);
}

// A pointer in a parameter need not stay global.
struct Source { const float *from; };
static OUTLINED float fetch(const Source &source) { return *source.from; }
KERNEL void redirected(Source source, float *out) {
  const float own = thread();
  if (thread() % 2)
    source.from = &own;
  out[thread()] = fetch(source);
}

int main() {
  float *a = array(), *b = array();
  RUN(written_through_table, b, filled<Row>(), filled<Row>(), b);
  RUN(source_changes, b, filled<Row>(), b);
  RUN(callee_writes_its_copy, b, filled<Row>(), b);
  RUN(addresses_differ, b, filled<Row>(), b);
  RUN(refilled, b, filled<Rows>(), 4, b);
  RUN(realigned, b, filled<Shifted>(), b);
  RUN(ping_pong, b, a, b);
  RUN(every_space, b, filled<Row>(), a, b);
  RUN(redirected, b, {a}, b);
}
