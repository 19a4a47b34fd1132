/* Host versions of the library calls that XLA makes most: real products, triangular solves and
   Cholesky. They stand in for AMD's libraries, and say nothing about them. They compute in double
   precision, and matrices are stored column by column. */
#pragma once

#include "libraries.h"
#include "numbers.h"

/* hipDataType. */
typedef enum { F32 = 0, F64 = 1, F16 = 2, I8 = 3, I32 = 10, BF16 = 14 } Type;

enum { NOT_TRANSPOSED = 111 };

/* A batch of matrices. Steps count elements, so a transpose only swaps two of them. */
typedef struct {
  void *data;
  Type type;
  int64_t row_step, column_step, batch_step;
  bool is_array_of_pointers; /* Then `data` has the address of each matrix. */
} Matrix;

INLINE Matrix matrix_at(const void *data, Type type, int64_t column_step) {
  return (Matrix){(void *)data, type, 1, column_step, 0, false};
}

INLINE Matrix strided(Matrix matrix, int64_t batch_step) {
  matrix.batch_step = batch_step;
  return matrix;
}

INLINE Matrix by_pointers(Matrix matrix) {
  matrix.is_array_of_pointers = true;
  return matrix;
}

INLINE Matrix transposed_if(bool condition, Matrix matrix) {
  Matrix turned = matrix;
  turned.row_step = matrix.column_step;
  turned.column_step = matrix.row_step;
  return condition ? turned : matrix;
}

/* A matrix among the parameters of an entry point, and as a Matrix. */
#define PLAIN(x) void *x, int x##_step
#define MATRIX(x, type) matrix_at(x, type, x##_step)

/* Stops the process unless elements can have this type. */
Type known_type(int type);

double scalar_at(const void *pointer, Type type);

/* A block of one matrix of a batch. */
typedef struct {
  int64_t item, row, column, rows, columns;
} Block;

/* Copy a block to or from doubles, in which a column starts every `step` values. */
void read_block(const Matrix *matrix, Block block, double *values, int64_t step);
void write_block(const Matrix *matrix, Block block, const double *values, int64_t step);

/* d = activation(alpha * a b + beta * c + bias), where a is m by k and b is k by n. */
typedef enum { IDENTITY, RELU, GELU } Activation;
typedef struct {
  int64_t m, n, k, batch;
  double alpha, beta;
  Matrix a, b, c, d;
  Matrix bias; /* One column, if it has data. */
  Activation activation;
} Product;
void run_product(const void *arguments);
