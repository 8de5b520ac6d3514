// Subtracts each row's mean from a matrix on the GPU. `make run` optimizes the device code of this file.
//
// Each team's main thread runs the loop over rows, and its workers run the parallel regions: a generic-mode
// kernel. The workers cannot reach the main thread's stack, so clang allocates `sum` and the other variables
// that they use through the device runtime, where a fixed place in shared memory would do.
#include <stdio.h>

enum { ROWS = 4, COLUMNS = 64 };

#pragma omp declare target
static void subtract(double *cell, double amount) { *cell -= amount; }
#pragma omp end declare target

int main(void) {
  double matrix[ROWS][COLUMNS];
  for (int row = 0; row < ROWS; row++)
    for (int column = 0; column < COLUMNS; column++)
      matrix[row][column] = row * column;

#pragma omp target teams distribute map(tofrom : matrix)
  for (int row = 0; row < ROWS; row++) {
    double sum = 0;
#pragma omp parallel for
    for (int column = 0; column < COLUMNS; column++) {
#pragma omp atomic
      sum += matrix[row][column];
    }
#pragma omp parallel for
    for (int column = 0; column < COLUMNS; column++)
      subtract(&matrix[row][column], sum / COLUMNS);
  }

  for (int row = 0; row < ROWS; row++)
    printf("row %d: %g to %g\n", row, matrix[row][0], matrix[row][COLUMNS - 1]);
  return 0;
}
