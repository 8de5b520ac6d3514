// Stencils and convolutions.
#include "cuda.h"

constexpr int Width = 32;

static OUTLINED float five_point(const float *u, int at) {
  return u[at - 1] + u[at + 1] + u[at - Width] + u[at + Width] - 4 * u[at];
}
KERNEL void laplace(const float *__restrict u, float *__restrict out) {
  out[thread()] = five_point(u, Width + 1 + thread());
}

// Updated in place, so no load may be non-coherent.
static OUTLINED float neighbours(const float *__restrict u, int at) { return u[at - 1] + u[at + 1]; }
KERNEL void red_black(float *__restrict u) {
  for (int colour = 0; colour < 2; colour++) {
    const int at = 64 * blockIdx.x + 2 * threadIdx.x + 1 + colour;
    u[at] = neighbours(u, at) / 2;
    __syncthreads();
  }
}

struct Filter { int radius; float taps[7][7]; };
static __device__ float convolve(Filter filter, const float *image, int at) {
  float sum = 0;
  for (int y = -filter.radius; y <= filter.radius; y++)
    for (int x = -filter.radius; x <= filter.radius; x++)
      sum += filter.taps[y + 3][x + 3] * image[at + y * Width + x];
  return sum;
}
KERNEL void convolution(Filter filter, const float *__restrict image, float *__restrict out) {
  out[thread()] = convolve(filter, image, 4 * Width + thread());
}

static __constant__ float Gaussian[8] = {1, 7, 21, 35, 35, 21, 7, 1};
static OUTLINED float window(const float *weights, const float *samples) {
  float sum = 0;
  for (int k = 0; k < 8; k++)
    sum += weights[k] * samples[k];
  return sum;
}
KERNEL void blur(const float *in, float *out) {
  __shared__ float tile[Threads + 8];
  for (int i = threadIdx.x; i < Threads + 8; i += blockDim.x)
    tile[i] = in[blockIdx.x * Threads + i];
  __syncthreads();
  out[thread()] = window(Gaussian, tile + threadIdx.x);
}

struct Grid { float *now, *next; int strides[3]; float coefficients[3][5]; };
static OUTLINED float derivative(const Grid &grid, int axis, int at) {
  float sum = 0;
  for (int k = 0; k < 5; k++)
    sum += grid.coefficients[axis][k] * grid.now[at + (k - 2) * grid.strides[axis]];
  return sum;
}
KERNEL void wave(Grid grid, int axes) {
  for (int axis = 0; axis < axes; axis++)
    grid.next[thread()] += derivative(grid, axis, 200 + thread());
}

struct Lattice { int shifts[19]; float weights[19]; };
struct Cell {
  const Lattice &lattice;
  const float *f;
  OUTLINED Cell(const Lattice &lattice, const float *f) : lattice(lattice), f(f) {}
  OUTLINED float streamed(int q) const { return lattice.weights[q] * f[lattice.shifts[q]]; }
};
KERNEL void boltzmann(Lattice lattice, int directions, const float *f, float *density) {
  const Cell cell(lattice, f + thread());
  for (int q = 0; q < directions; q++)
    density[thread()] += cell.streamed(q);
}

int main() {
  float *u = array(), *out = array();
  RUN(laplace, out, u, out);
  RUN(red_black, u, u);
  Filter filter = filled<Filter>();
  filter.radius = 3;
  RUN(convolution, out, filter, u, out);
  RUN(blur, out, u, out);
  Grid grid = filled<Grid>();
  grid.now = u, grid.next = out, grid.strides[0] = 1, grid.strides[1] = 8, grid.strides[2] = 64;
  RUN(wave, out, grid, 3);
  Lattice lattice = filled<Lattice>();
  for (int &shift : lattice.shifts)
    shift = next();
  RUN(boltzmann, out, lattice, 19, u, out);
}
