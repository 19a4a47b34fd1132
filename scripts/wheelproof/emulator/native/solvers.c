/* Real triangular solves and Cholesky. MJX makes so many small ones that asking libraries/ for
   each would slow its steps. The matrices of a batch are spread over the cores. */
#include <stdlib.h>

#include "matrix.h"
#include "threads.h"

enum { TRANSPOSED = 112, ADJOINT, UPPER = 121, LOWER, GENERAL = 131, UNIT, LEFT = 141, RIGHT };

/* Return whether the argument is `yes`, and stop unless it is that or `no`. */
static bool is_either(int argument, int yes, int no) {
  if (argument != yes && argument != no)
    stop_not_emulated("a triangular solve or Cholesky with the option %d", argument);
  return argument == yes;
}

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

/* Replace b, which is n by `columns`, with the x for which a x = alpha * b. */
typedef struct {
  int64_t n, columns, batch;
  double alpha;
  Matrix a, b;
  bool is_upper, has_unit_diagonal;
} TriangularSolve;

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

static void run_triangular_solve(const void *arguments) {
  in_parallel(((const TriangularSolve *)arguments)->batch, solve_one, arguments);
}

/* Factor the lower triangle in place, with `info` as LAPACK's potrf. */
typedef struct {
  int64_t n, batch;
  Matrix a;
  int *info;
} Factoring;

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
  require_allocated(factoring->info, factoring->info + item, sizeof info, true);
  factoring->info[item] = info;
  copy_out(&factoring->a, a);
}

static void run_cholesky(const void *arguments) {
  in_parallel(((const Factoring *)arguments)->batch, cholesky_of_one, arguments);
}

/* The entry points of rocBLAS and hipSOLVER. */

#define SOLVING const Handle *handle, int side, int fill, int op, int diagonal, int m, int n

/* x a = b is the same as a' x' = b', so every case becomes a solve from the left. */
static int solve(SOLVING, const void *alpha, Matrix a, Matrix b, int batch) {
  bool is_left = is_either(side, LEFT, RIGHT);
  bool turns_a = (op == ADJOINT || is_either(op, TRANSPOSED, NOT_TRANSPOSED)) == is_left;
  TriangularSolve problem = {.n = is_left ? m : n,
                             .columns = is_left ? n : m,
                             .batch = batch,
                             .alpha = scalar_at(alpha, a.type),
                             .a = transposed_if(turns_a, a),
                             .b = transposed_if(!is_left, b),
                             .is_upper = is_either(fill, UPPER, LOWER) != turns_a,
                             .has_unit_diagonal = is_either(diagonal, UNIT, GENERAL)};
  return enqueue(handle->stream, WORK(run_triangular_solve, problem));
}

static int cholesky(const Handle *handle, int fill, int n, Matrix a, int *info, int batch) {
  Factoring factoring = {n, batch, transposed_if(is_either(fill, UPPER, LOWER), a), info};
  return enqueue(handle->stream, WORK(run_cholesky, factoring));
}

#define DEFINE_SOLVERS(letter, capital, type)                                                      \
  EXPORT int rocblas_##letter##trsm(SOLVING, const void *alpha, PLAIN(a), PLAIN(b)) {              \
    NOTE_HOST_CALL();                                                                              \
    return solve(handle, side, fill, op, diagonal, m, n, alpha, MATRIX(a, type), MATRIX(b, type),  \
                 1);                                                                               \
  }                                                                                                \
  EXPORT int rocblas_##letter##trsm_batched(SOLVING, const void *alpha, PLAIN(a), PLAIN(b),        \
                                            int batch) {                                           \
    NOTE_HOST_CALL();                                                                              \
    return solve(handle, side, fill, op, diagonal, m, n, alpha, by_pointers(MATRIX(a, type)),      \
                 by_pointers(MATRIX(b, type)), batch);                                             \
  }                                                                                                \
  EXPORT int hipsolver##capital##potrf(const Handle *handle, int fill, int n, PLAIN(a), void *,    \
                                       int, int *info) {                                           \
    NOTE_HOST_CALL();                                                                              \
    return cholesky(handle, fill, n, MATRIX(a, type), info, 1);                                    \
  }                                                                                                \
  EXPORT int hipsolverDn##capital##potrfBatched(const Handle *handle, int fill, int n, PLAIN(a),   \
                                                int *info, int batch) {                            \
    NOTE_HOST_CALL();                                                                              \
    return cholesky(handle, fill, n, by_pointers(MATRIX(a, type)), info, batch);                   \
  }                                                                                                \
  /* It needs no workspace, but JAX wants a size that it can allocate. */                          \
  EXPORT int hipsolver##capital##potrf_bufferSize(Handle *, int, int, void *, int, int *size) {    \
    *size = 1;                                                                                     \
    return LIBRARY_SUCCESS;                                                                        \
  }
DEFINE_SOLVERS(s, S, F32)
DEFINE_SOLVERS(d, D, F64)
