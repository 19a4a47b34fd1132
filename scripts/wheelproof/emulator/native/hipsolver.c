/* The entry points of hipSOLVER, and hipBLAS's batched LU. */
#include "matrix.h"

DEFINE_HANDLE(hipsolverCreate, hipsolverDestroy, hipsolverSetStream)
DEFINE_HANDLE(hipblasCreate, hipblasDestroy, hipblasSetStream)

static int cholesky(const Handle *handle, int fill, int n, Matrix a, int *info, int batch) {
  Factoring factoring = {n, n, batch, transposed_if(fill == UPPER, a), NULL, info};
  return enqueue(handle->stream, WORK(run_cholesky, factoring));
}

static int lu(const Handle *handle, Factoring factoring) {
  return enqueue(handle->stream, WORK(run_lu, factoring));
}

/* None needs a workspace, but XLA wants a size to allocate. */
static int any_workspace(int *bytes) {
  *bytes = sizeof(double);
  return LIBRARY_SUCCESS;
}

#define DEFINE_FACTORINGS(letter, type)                                                            \
  EXPORT int hipsolver##letter##potrf_bufferSize(Handle *, int, int, void *, int, int *bytes) {    \
    return any_workspace(bytes);                                                                   \
  }                                                                                                \
  EXPORT int hipsolver##letter##getrf_bufferSize(Handle *, int, int, void *, int, int *bytes) {    \
    return any_workspace(bytes);                                                                   \
  }                                                                                                \
  EXPORT int hipsolver##letter##potrf(const Handle *handle, int fill, int n, void *a, int step,    \
                                      void *, int, int *info) {                                    \
    NOTE_HOST_CALL();                                                                              \
    return cholesky(handle, fill, n, matrix_at(a, type, step), info, 1);                           \
  }                                                                                                \
  EXPORT int hipsolver##letter##potrfBatched(const Handle *handle, int fill, int n, void *a,       \
                                             int step, void *, int, int *info, int batch) {        \
    NOTE_HOST_CALL();                                                                              \
    return cholesky(handle, fill, n, by_pointers(matrix_at(a, type, step)), info, batch);          \
  }                                                                                                \
  EXPORT int hipsolverDn##letter##potrfBatched(const Handle *handle, int fill, int n, void *a,     \
                                               int step, int *info, int batch) {                   \
    NOTE_HOST_CALL();                                                                              \
    return cholesky(handle, fill, n, by_pointers(matrix_at(a, type, step)), info, batch);          \
  }                                                                                                \
  EXPORT int hipsolver##letter##getrf(const Handle *handle, int m, int n, void *a, int step,       \
                                      void *, int, int *pivots, int *info) {                       \
    NOTE_HOST_CALL();                                                                              \
    return lu(handle, (Factoring){m, n, 1, matrix_at(a, type, step), pivots, info});               \
  }                                                                                                \
  EXPORT int hipblas##letter##getrfBatched(const Handle *handle, int n, void *a, int step,         \
                                           int *pivots, int *info, int batch) {                    \
    NOTE_HOST_CALL();                                                                              \
    Matrix matrices = by_pointers(matrix_at(a, type, step));                                       \
    return lu(handle, (Factoring){n, n, batch, matrices, pivots, info});                           \
  }
DEFINE_FACTORINGS(S, F32)
DEFINE_FACTORINGS(D, F64)
