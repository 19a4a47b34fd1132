/* The entry points of rocBLAS for its handles and its real products. */
#include <stdio.h>
#include <stdlib.h>

#include "matrix.h"

static const char VERSION[] = "5.4.0";

EXPORT int rocblas_get_version_string_size(size_t *bytes) {
  *bytes = sizeof VERSION;
  return LIBRARY_SUCCESS;
}

EXPORT int rocblas_get_version_string(char *text, size_t room) {
  snprintf(text, room, "%s", VERSION);
  return LIBRARY_SUCCESS;
}

DEFINE_HANDLE(rocblas_create_handle, rocblas_destroy_handle, rocblas_set_stream)

EXPORT int rocblas_get_stream(const Handle *handle, Stream **stream) {
  *stream = handle->stream;
  return LIBRARY_SUCCESS;
}

/* Products. */

static Type type_of(int rocblas_type) {
  static const struct {
    int number;
    Type type;
  } TYPES[] = {{150, F16}, {151, F32}, {152, F64}, {160, I8}, {162, I32}, {168, BF16}};
  for (size_t i = 0; i < sizeof TYPES / sizeof *TYPES; i++)
    if (TYPES[i].number == rocblas_type)
      return TYPES[i].type;
  stop_not_emulated("a product of rocBLAS with elements of type %d", rocblas_type);
}

/* The parameters with which every product starts, and what becomes of them. */
#define SHAPE const Handle *handle, int op_a, int op_b, int m, int n, int k, const void *alpha
#define MULTIPLY(scale_type, count, left, right, addend, result)                                   \
  NOTE_HOST_CALL();                                                                                \
  Product product = {.m = m,                                                                       \
                     .n = n,                                                                       \
                     .k = k,                                                                       \
                     .batch = (count),                                                             \
                     .alpha = scalar_at(alpha, scale_type),                                        \
                     .beta = scalar_at(beta, scale_type),                                          \
                     .a = transposed_if(op_a != NOT_TRANSPOSED, left),                             \
                     .b = transposed_if(op_b != NOT_TRANSPOSED, right),                            \
                     .c = (addend),                                                                \
                     .d = (result)};                                                               \
  return enqueue(handle->stream, WORK(run_product, product))

#define TYPED(x) void *x, int x##_type, int x##_step
#define TYPED_MATRIX(x) matrix_at(x, type_of(x##_type), x##_step)
#define TYPED_BATCH(x) strided(TYPED_MATRIX(x), x##_stride)

EXPORT int rocblas_gemm_ex(SHAPE, TYPED(a), TYPED(b), const void *beta, TYPED(c), TYPED(d),
                           int compute_type) {
  MULTIPLY(type_of(compute_type), 1, TYPED_MATRIX(a), TYPED_MATRIX(b), TYPED_MATRIX(c),
           TYPED_MATRIX(d));
}

EXPORT int rocblas_gemm_strided_batched_ex(SHAPE, TYPED(a), int64_t a_stride, TYPED(b),
                                           int64_t b_stride, const void *beta, TYPED(c),
                                           int64_t c_stride, TYPED(d), int64_t d_stride, int batch,
                                           int compute_type) {
  MULTIPLY(type_of(compute_type), batch, TYPED_BATCH(a), TYPED_BATCH(b), TYPED_BATCH(c),
           TYPED_BATCH(d));
}

/* There is one way to do each product. With no list, XLA asks how many there are. */
static int list_solutions(int *list, int *count) {
  if (list && *count)
    list[0] = 0;
  *count = 1;
  return LIBRARY_SUCCESS;
}

#define ANY_SHAPE const Handle *, int, int, int, int, int, const void *
#define ANY_MATRIX const void *, int, int

EXPORT int rocblas_gemm_ex_get_solutions(ANY_SHAPE, ANY_MATRIX, ANY_MATRIX, const void *,
                                         ANY_MATRIX, ANY_MATRIX, int, int, uint32_t, int *list,
                                         int *count) {
  return list_solutions(list, count);
}

EXPORT int rocblas_gemm_strided_batched_ex_get_solutions(ANY_SHAPE, ANY_MATRIX, int64_t, ANY_MATRIX,
                                                         int64_t, const void *, ANY_MATRIX, int64_t,
                                                         ANY_MATRIX, int64_t, int, int, int,
                                                         uint32_t, int *list, int *count) {
  return list_solutions(list, count);
}

#define BATCH(x, type) strided(MATRIX(x, type), x##_stride)

#define DEFINE_PRODUCTS(name, type)                                                                \
  EXPORT int name(SHAPE, PLAIN(a), PLAIN(b), const void *beta, PLAIN(c)) {                         \
    MULTIPLY(type, 1, MATRIX(a, type), MATRIX(b, type), MATRIX(c, type), MATRIX(c, type));         \
  }                                                                                                \
  EXPORT int name##_strided_batched(SHAPE, PLAIN(a), int64_t a_stride, PLAIN(b), int64_t b_stride, \
                                    const void *beta, PLAIN(c), int64_t c_stride, int batch) {     \
    MULTIPLY(type, batch, BATCH(a, type), BATCH(b, type), BATCH(c, type), BATCH(c, type));         \
  }
DEFINE_PRODUCTS(rocblas_hgemm, F16)
DEFINE_PRODUCTS(rocblas_sgemm, F32)
DEFINE_PRODUCTS(rocblas_dgemm, F64)
