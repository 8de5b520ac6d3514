// Small matrices and vectors.
#include "cuda.h"

struct alignas(16) Vec4 { float v[4]; };
struct alignas(16) Mat4 { float m[16]; };
struct Mat3 { double m[3][3]; };
struct Mat6 { float m[6][6]; };

static OUTLINED void mat4_times(float *__restrict out, const float *__restrict m, const float *__restrict v) {
  for (int r = 0; r < 4; r++)
    out[r] = m[4 * r] * v[0] + m[4 * r + 1] * v[1] + m[4 * r + 2] * v[2] + m[4 * r + 3] * v[3];
}
KERNEL void transform(Mat4 matrix, const Vec4 *__restrict in, Vec4 *__restrict out) {
  const Vec4 &from = in[thread()];
  Vec4 to;
  mat4_times(to.v, matrix.m, from.v);
  out[thread()] = to;
}

static __device__ double row_times(Mat3 a, int row, const double *v) {
  return a.m[row][0] * v[0] + a.m[row][1] * v[1] + a.m[row][2] * v[2];
}
KERNEL void rotate(Mat3 rotation, const double *in, double *out) {
  out[thread()] = row_times(rotation, thread() % 3, in + thread() / 3 * 3);
}

static OUTLINED float entry_of_product(Mat6 a, Mat6 b, int row, int column) {
  float sum = 0;
  for (int k = 0; k < 6; k++)
    sum += a.m[row][k] * b.m[k][column];
  return sum;
}
KERNEL void stiffness(Mat6 a, Mat6 b, float *out) {
  out[thread()] = entry_of_product(a, b, thread() / 6, thread() % 6);
}

struct Skeleton { Mat4 bones[8]; };
static OUTLINED const float *bone_row(const Skeleton &skeleton, int bone, int row) {
  return skeleton.bones[bone % 8].m + 4 * row;
}
KERNEL void skinning(Skeleton skeleton, const int *bones, float *out) {
  const float *row = bone_row(skeleton, bones[thread()], thread() % 4);
  out[thread()] = row[0] + 2 * row[1] + 3 * row[2] + 4 * row[3];
}

static OUTLINED void quaternion_product(float *out, const float *p, const float *q) {
  const float w = p[0] * q[0] - p[1] * q[1] - p[2] * q[2] - p[3] * q[3];
  const float x = p[0] * q[1] + p[1] * q[0] + p[2] * q[3] - p[3] * q[2];
  const float y = p[0] * q[2] - p[1] * q[3] + p[2] * q[0] + p[3] * q[1];
  const float z = p[0] * q[3] + p[1] * q[2] - p[2] * q[1] + p[3] * q[0];
  out[0] = w, out[1] = x, out[2] = y, out[3] = z;
}
KERNEL void quaternions(const float *in, float *out) {
  float p[4], q[4], r[4];
  for (int k = 0; k < 4; k++)
    p[k] = in[thread() + k], q[k] = in[thread() + 2 * k];
  quaternion_product(r, p, q);
  out[thread()] = r[0] + r[1] * r[2] - r[3];
}

static OUTLINED float dot8(const float *a, const float *b) {
  float sum = 0;
  for (int k = 0; k < 8; k++)
    sum += a[k] * b[k];
  return sum;
}
KERNEL void tiled_product(const float *a, const float *b, float *c) {
  __shared__ float rows[4][8], columns[4][8];
  for (int i = threadIdx.x; i < 32; i += blockDim.x)
    rows[i / 8][i % 8] = a[32 * blockIdx.x + i], columns[i % 4][i / 4] = b[i];
  __syncthreads();
  c[thread()] = dot8(rows[threadIdx.x / 4], columns[threadIdx.x % 4]);
}

// Elimination works in the parameter, so its copy is needed.
struct System { float a[4][5]; };
KERNEL void eliminate(System system, int n, float *out) {
  system.a[0][4] += thread();
  for (int k = 0; k < n; k++)
    for (int r = k + 1; r < n; r++)
      system.a[r][4] -= system.a[r][k] * system.a[k][4];
  out[thread()] = system.a[n - 1][4];
}

int main() {
  float *a = array(), *b = array();
  double *d = array<double>();
  Vec4 *points = array<Vec4, float>();
  RUN(transform, points, filled<Mat4>(), array<Vec4, float>(), points);
  RUN(rotate, d, filled<Mat3, double>(), array<double>(), d);
  RUN(stiffness, b, filled<Mat6>(), filled<Mat6>(), b);
  RUN(skinning, b, filled<Skeleton>(), array<int>(), b);
  RUN(quaternions, b, a, b);
  RUN(tiled_product, b, a, a + 100, b);
  RUN(eliminate, b, filled<System>(), 4, b);
}
