/* Triangular solves, Cholesky and LU. The matrices of a batch are spread over the cores. */
#include <stdlib.h>

#include "matrix.h"
#include "threads.h"

/* A copy of one matrix in doubles, in which an element is AT(copy, row, column). */
typedef struct {
  double *values;
  Block block;
} Dense;
#define AT(dense, i, j) (dense).values[(i) + (j) * (dense).block.rows]

static Dense copy_in(const Matrix *matrix, size_t item, int64_t rows, int64_t columns) {
  Dense dense = {allocate(rows * columns * sizeof(double)), {(int64_t)item, 0, 0, rows, columns}};
  read_block(matrix, dense.block, dense.values, rows);
  return dense;
}

static void copy_out(const Matrix *matrix, Dense dense) {
  write_block(matrix, dense.block, dense.values, dense.block.rows);
  free(dense.values);
}

/* Take `factor` times rows [first, end) of one column from another. */
static void subtract(double *column, const double *other, double factor, int64_t first,
                     int64_t end) {
  for (int64_t i = first; i < end; i++)
    column[i] -= other[i] * factor;
}

static void solve_one(const void *context, size_t item, int) {
  const TriangularSolve *solve = context;
  int64_t n = solve->n;
  Dense a = copy_in(&solve->a, item, n, n);
  Dense x = copy_in(&solve->b, item, n, solve->columns);
  for (int64_t i = 0; i < n * solve->columns; i++)
    x.values[i] *= solve->alpha;
  for (int64_t j = 0; j < solve->columns; j++) {
    for (int64_t step = 0; step < n; step++) {
      int64_t k = solve->is_upper ? n - 1 - step : step;
      if (!solve->has_unit_diagonal)
        AT(x, k, j) /= AT(a, k, k);
      subtract(&AT(x, 0, j), &AT(a, 0, k), AT(x, k, j), solve->is_upper ? 0 : k + 1,
               solve->is_upper ? k : n);
    }
  }
  free(a.values);
  copy_out(&solve->b, x);
}

void run_triangular_solve(const void *arguments) {
  in_parallel(((const TriangularSolve *)arguments)->batch, solve_one, arguments);
}

static void cholesky_of_one(const void *context, size_t item, int) {
  const Factoring *factoring = context;
  int64_t n = factoring->n;
  Dense a = copy_in(&factoring->a, item, n, n);
  int info = 0;
  for (int64_t j = 0; j < n && !info; j++) {
    for (int64_t k = 0; k < j; k++)
      subtract(&AT(a, 0, j), &AT(a, 0, k), AT(a, j, k), j, n);
    double root = sqrt(AT(a, j, j));
    if (!(root > 0))
      info = (int)j + 1;
    for (int64_t i = j; i < n && !info; i++)
      AT(a, i, j) /= root;
  }
  factoring->info[item] = info;
  copy_out(&factoring->a, a);
}

void run_cholesky(const void *arguments) {
  in_parallel(((const Factoring *)arguments)->batch, cholesky_of_one, arguments);
}

/* Swap row k with the one at or below it that is largest in column k, and return that one. */
static int64_t pivot(Dense a, int64_t k) {
  int64_t best = k;
  for (int64_t i = k; i < a.block.rows; i++)
    if (fabs(AT(a, i, k)) > fabs(AT(a, best, k)))
      best = i;
  for (int64_t j = 0; j < a.block.columns; j++) {
    double kept = AT(a, k, j);
    AT(a, k, j) = AT(a, best, j);
    AT(a, best, j) = kept;
  }
  return best;
}

static void lu_of_one(const void *context, size_t item, int) {
  const Factoring *factoring = context;
  int64_t steps = MIN(factoring->m, factoring->n);
  Dense a = copy_in(&factoring->a, item, factoring->m, factoring->n);
  int info = 0;
  for (int64_t k = 0; k < steps; k++) {
    factoring->pivots[item * steps + k] = (int)pivot(a, k) + 1;
    if (AT(a, k, k) == 0) {
      info = info ? info : (int)k + 1;
      continue;
    }
    for (int64_t i = k + 1; i < factoring->m; i++)
      AT(a, i, k) /= AT(a, k, k);
    for (int64_t j = k + 1; j < factoring->n; j++)
      subtract(&AT(a, 0, j), &AT(a, 0, k), AT(a, k, j), k + 1, factoring->m);
  }
  factoring->info[item] = info;
  copy_out(&factoring->a, a);
}

void run_lu(const void *arguments) {
  const Factoring *factoring = arguments;
  if (!factoring->pivots)
    stop_not_emulated("LU without pivoting");
  in_parallel(factoring->batch, lu_of_one, arguments);
}
