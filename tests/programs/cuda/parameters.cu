// Kernels that take their settings as a struct.
#include "cuda.h"

struct Polynomial { int degree; float c[32]; };
static __device__ float horner(Polynomial p, float x) {
  float sum = 0;
  for (int k = p.degree; k >= 0; k--)
    sum = sum * x + p.c[k];
  return sum;
}
KERNEL void polynomial(Polynomial p, const float *x, float *y) { y[thread()] = horner(p, x[thread()]); }

struct Curve { float x[24], y[24]; };
static OUTLINED float interpolate(Curve curve, float x) {
  int k = 0;
  while (k < 22 && curve.x[k + 1] < x)
    k++;
  return curve.y[k] + (curve.y[k + 1] - curve.y[k]) * (x - curve.x[k]);
}
KERNEL void tone_curve(Curve curve, float *pixels) { pixels[thread()] = interpolate(curve, pixels[thread()]); }

// Two levels of by-value calls, the inner one visible to other files.
struct Gas { float mass[12], heat[12][5]; };
OUTLINED float heat_capacity(Gas gas, int species, float t) {
  const float *c = gas.heat[species];
  return c[0] + t * (c[1] + t * (c[2] + t * (c[3] + t * c[4])));
}
static OUTLINED float mixture(Gas gas, int count, float t) {
  float sum = 0;
  for (int s = 0; s < count; s++)
    sum += gas.mass[s] * heat_capacity(gas, s, t);
  return sum;
}
KERNEL void combustion(Gas gas, int count, float *t) { t[thread()] = mixture(gas, count, t[thread()]); }

// One element of a table, copied out and then indexed.
struct Material { float bands[16]; };
struct Scene { Material materials[8]; };
KERNEL void shade(Scene scene, const int *ids, float *out) {
  const Material material = scene.materials[ids[thread()] % 8];
  out[thread()] = material.bands[thread() % 16];
}

// Shapes and strides, as in the element-wise kernels of tensor libraries.
struct Layout { int rank, sizes[8], strides[8]; };
struct Tensor { float *data; Layout layout; };
static __device__ int offset_of(Layout layout, int index) {
  int offset = 0;
  for (int d = 0; d < layout.rank; d++) {
    offset += index % layout.sizes[d] * layout.strides[d];
    index /= layout.sizes[d];
  }
  return offset;
}
KERNEL void strided_copy(Tensor to, Tensor from) {
  to.data[offset_of(to.layout, thread())] = from.data[offset_of(from.layout, thread())];
}

// Many arrays in one launch, as in fused optimizers.
struct Batch { float *weights[12]; const float *gradients[12]; int sizes[12]; };
static OUTLINED void descend(const Batch &batch, int k, float rate) {
  for (int i = threadIdx.x; i < batch.sizes[k]; i += blockDim.x)
    batch.weights[k][i] -= rate * batch.gradients[k][i];
}
KERNEL void multi_tensor(Batch batch, float rate) { descend(batch, blockIdx.x, rate); }

// A context that points at the parameters and at the output.
struct Potential { float epsilon[8][8], sigma[8][8]; };
struct Context { const Potential *potential; float *force; const int *types; };
static OUTLINED void interact(const Context &context, int i, int j) {
  const int a = context.types[i] % 8, b = context.types[j] % 8;
  context.force[i] += context.potential->epsilon[a][b] * context.potential->sigma[a][b];
}
KERNEL void pair_forces(Potential potential, const int *types, float *force) {
  const Context context = {&potential, force, types};
  interact(context, thread(), thread() + 1);
}

// A choice between two parameters through a table.
struct Palette { float colours[64]; };
KERNEL void palettes(Palette day, Palette dusk, Palette night, const int *hours, float *out) {
  const Palette *all[] = {&day, &dusk, &night};
  out[thread()] = all[hours[thread()] % 3]->colours[thread()];
}

// A view of part of a parameter.
struct Span { const float *begin, *end; };
struct Bins { float edges[40]; };
static OUTLINED int rank_in(Span span, float x) {
  int below = 0;
  for (const float *edge = span.begin; edge != span.end; edge++)
    below += *edge < x;
  return below;
}
KERNEL void bucketize(Bins bins, int count, const float *x, int *out) {
  out[thread()] = rank_in({bins.edges, bins.edges + count}, x[thread()]);
}

// The parameter is a generator's state, which each thread advances. Its copy is needed.
struct Generator { unsigned state[16]; };
static OUTLINED unsigned draw(Generator &generator, int k) {
  return generator.state[k % 16] ^= generator.state[(k + 13) % 16] * 69069 + k;
}
KERNEL void random_walk(Generator generator, int steps, int *out) {
  for (int k = 0; k < steps; k++)
    out[thread()] += draw(generator, k + thread()) % 3;
}

int main() {
  float *a = array(), *b = array();
  int *ids = array<int>();
  Polynomial p = filled<Polynomial>();
  p.degree = 9;
  RUN(polynomial, b, p, a, b);
  RUN(tone_curve, a, filled<Curve>(), a);
  RUN(combustion, a, filled<Gas>(), 11, a);
  RUN(shade, b, filled<Scene>(), ids, b);
  RUN(strided_copy, b, {b, {3, {2, 4, 4}, {16, 4, 1}}}, {a, {2, {8, 4}, {1, 9}}});
  RUN(multi_tensor, b, {{b, b + 100}, {a, a + 50}, {40, 21}}, 0.5f);
  RUN(pair_forces, b, filled<Potential>(), ids, b);
  RUN(palettes, b, filled<Palette>(), filled<Palette>(), filled<Palette>(), ids, b);
  RUN(bucketize, ids, filled<Bins>(), 37, array(), ids);
  RUN(random_walk, ids, filled<Generator, unsigned>(), 20, ids);
}
