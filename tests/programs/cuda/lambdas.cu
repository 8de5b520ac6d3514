// Loop bodies as lambdas and functors, launched in the manner of RAJA and Kokkos.
#include "cuda.h"

// Each thread takes a private copy of the body, as RAJA's does. `Name` only labels the kernel.
template <class Name, class Body> __global__ void forall(Body body, int n) {
  auto privatized = body;
  if (thread() < n)
    privatized(thread());
}

// The functor sits in a driver with its range, as in Kokkos.
template <class Functor> struct ParallelFor {
  Functor functor;
  int begin, end;
  __device__ void operator()() const {
    for (int i = begin + thread(); i < end; i += gridDim.x * blockDim.x)
      functor(i);
  }
};
template <class Name, class Driver> __global__ void launch(const Driver driver) { driver(); }

template <class Name, class Body> void raja(const char *name, float *out, Body body) {
  forall<Name><<<Blocks, Threads>>>(body, N - 1);
  show(name, out);
}
template <class Name, class Functor> void kokkos(const char *name, float *out, Functor functor) {
  launch<Name><<<Blocks, Threads>>>(ParallelFor<Functor>{functor, 1, 3 * N});
  show(name, out);
}

template <int Rank> struct View {
  float *data;
  int extents[Rank], strides[Rank];
  __device__ float &operator()(int i, int j) const { return data[i * strides[0] + j * strides[1]]; }
  OUTLINED float &flat(int index) const {
    int offset = 0;
    for (int d = 0; d < Rank; d++) {
      offset += index % extents[d] * strides[d];
      index /= extents[d];
    }
    return data[offset];
  }
};

template <class T, int Size> struct Array {
  T items[Size];
  __device__ const T &operator[](int i) const { return items[i]; }
};

struct Equation {
  Array<float, 20> gamma;
  View<2> density, pressure;
  OUTLINED float state(int material, float rho) const { return (gamma[material] - 1) * rho; }
  __device__ void operator()(int i) const { pressure(i, 0) = state(i % 20, density(i, 1)); }
};

template <class Term> OUTLINED float sum_over(int count, const Term &term) {
  float sum = 0;
  for (int k = 0; k < count; k++)
    sum += term(k);
  return sum;
}

template <class Function> OUTLINED float midpoint(Function function, int steps) {
  float sum = 0;
  for (int k = 0; k < steps; k++)
    sum += function(k + 0.5f);
  return sum;
}

struct Spline {
  Array<float, 32> knots;
  __device__ float operator()(float x) const { return knots[int(x) % 32] * x; }
};

struct saxpy;
struct fir_filter;
struct large_body;
struct permute;
struct equation_of_state;
struct quadrature;
struct integrate;

int main() {
  float *x = array(), *y = array();
  const float a = 3;
  const int taps = 15;
  const auto weights = filled<Array<float, 16>>();
  const auto spline = filled<Spline>();
  const View<3> from = {x, {4, 4, 8}, {1, 4, 16}}, to = {y, {4, 4, 8}, {32, 8, 1}};

  raja<saxpy>("saxpy", y, [=] __device__(int i) { y[i] += a * x[i]; });
  raja<fir_filter>("fir_filter", y, [=] __device__(int i) {
    for (int k = 0; k < i % taps; k++)
      y[i] += weights[k] * x[i + k];
  });
  raja<large_body>("large_body", y, [=] __device__(int i) __attribute__((noinline)) {
    y[i] = a * weights[i % 16] + x[i] * weights[(i + 1) % 16];
  });
  raja<permute>("permute", y, [=] __device__(int i) { to.flat(i) = from.flat(i); });
  kokkos<equation_of_state>("equation_of_state", y,
                            Equation{filled<Array<float, 20>>(), {x, {96, 2}, {2, 1}}, {y, {96, 2}, {2, 1}}});
  kokkos<quadrature>("quadrature", y, [=] __device__(int i) {
    y[i] = sum_over(i % taps, [&](int k) { return weights[k] * x[i + k]; });
  });
  kokkos<integrate>("integrate", y, [=] __device__(int i) { y[i] = midpoint(spline, i); });
}
