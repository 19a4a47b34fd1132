/* The entry points of hipBLASLt. An attribute that would change the product, and that is not
   written here, stops the process. */
#include "matrix.h"

typedef struct {
  int type;
  int64_t rows, columns, column_step, batch_step;
  int32_t batch;
} Layout;

EXPORT int hipblasLtMatrixLayoutCreate(Layout **layout, int type, int64_t rows, int64_t columns,
                                       int64_t column_step) {
  *layout = copy_of(&(Layout){type, rows, columns, column_step, 0, 1}, sizeof **layout);
  return LIBRARY_SUCCESS;
}

EXPORT int hipblasLtMatrixLayoutSetAttribute(Layout *layout, int attribute, const void *value,
                                             size_t) {
  enum { BATCH_COUNT, STRIDED_BATCH_OFFSET };
  if (attribute == BATCH_COUNT)
    layout->batch = *(const int32_t *)value;
  else if (attribute == STRIDED_BATCH_OFFSET)
    layout->batch_step = *(const int64_t *)value;
  else
    stop_not_emulated("hipblasLtMatrixLayoutSetAttribute of attribute %d", attribute);
  return LIBRARY_SUCCESS;
}

EXPORT int hipblasLtMatrixLayoutDestroy(Layout *layout) {
  free(layout);
  return LIBRARY_SUCCESS;
}

/* An epilogue's number is a sum of these. */
enum { EPILOGUE_DEFAULT = 1, EPILOGUE_RELU = 2, EPILOGUE_BIAS = 4, EPILOGUE_GELU = 32 };

typedef struct {
  int scale_type;
  int op_a, op_b;
  int epilogue;
  const void *bias;
} Operation;

EXPORT int hipblasLtMatmulDescCreate(Operation **operation, int, int scale_type) {
  *operation =
      copy_of(&(Operation){scale_type, NOT_TRANSPOSED, NOT_TRANSPOSED, EPILOGUE_DEFAULT, NULL},
              sizeof **operation);
  return LIBRARY_SUCCESS;
}

EXPORT int hipblasLtMatmulDescSetAttribute(Operation *operation, int attribute, const void *value,
                                           size_t) {
  enum { TRANSA, TRANSB, EPILOGUE, BIAS_POINTER };
  if (attribute == TRANSA)
    operation->op_a = *(const int32_t *)value;
  else if (attribute == TRANSB)
    operation->op_b = *(const int32_t *)value;
  else if (attribute == EPILOGUE)
    operation->epilogue = *(const int32_t *)value;
  else if (attribute == BIAS_POINTER)
    operation->bias = *(const void *const *)value;
  else
    stop_not_emulated("hipblasLtMatmulDescSetAttribute of attribute %d", attribute);
  return LIBRARY_SUCCESS;
}

EXPORT int hipblasLtMatmulDescDestroy(Operation *operation) {
  free(operation);
  return LIBRARY_SUCCESS;
}

/* hipblasLtMatmulHeuristicResult_t. */
typedef struct {
  uint8_t algorithm[16];
  size_t most_workspace_bytes, workspace_bytes;
  int status;
  float waves;
  int reserved[4];
} Heuristic;

/* There is one algorithm, and it needs no workspace. */
EXPORT int hipblasLtMatmulAlgoGetHeuristic(void *, Operation *, Layout *, Layout *, Layout *,
                                           Layout *, void *, int, Heuristic *found, int *count) {
  *found = (Heuristic){.status = LIBRARY_SUCCESS, .waves = 1};
  *count = 1;
  return LIBRARY_SUCCESS;
}

static Matrix laid_out(const void *data, const Layout *layout) {
  return strided(matrix_at(data, known_type(layout->type), layout->column_step),
                 layout->batch_step);
}

/* Complex products go to `gemm` in libraries/blas.py, which takes a batch of matrices so. */
enum { C64 = 4, C128 = 5 };
#define AS_WORDS(x) (uint64_t)(x), x##_layout->column_step, x##_layout->batch_step

EXPORT int hipblasLtMatmul(void *, const Operation *operation, const void *alpha, const void *a,
                           const Layout *a_layout, const void *b, const Layout *b_layout,
                           const void *beta, const void *c, const Layout *c_layout, void *d,
                           const Layout *d_layout, const void *, void *, size_t, Stream *stream) {
  int epilogue = operation->epilogue;
  if (epilogue & ~(EPILOGUE_DEFAULT | EPILOGUE_RELU | EPILOGUE_BIAS | EPILOGUE_GELU))
    stop_not_emulated("hipblasLtMatmul with epilogue %d", epilogue);
  int64_t k = operation->op_a == NOT_TRANSPOSED ? a_layout->columns : a_layout->rows;
  static bool is_noted;
  int type = operation->scale_type;
  if (type == C64 || type == C128) {
    if (epilogue != EPILOGUE_DEFAULT || a_layout->type != type || b_layout->type != type ||
        c_layout->type != type || d_layout->type != type)
      stop_not_emulated("hipblasLtMatmul of complex matrices, with an epilogue or mixed types");
    Handle handle = {.stream = stream};
    Words words = {{(uint64_t)&handle, operation->op_a, operation->op_b, d_layout->rows,
                    d_layout->columns, k, (uint64_t)alpha, AS_WORDS(a), AS_WORDS(b), (uint64_t)beta,
                    AS_WORDS(c), d_layout->batch, AS_WORDS(d)}};
    return call_helper(type == C64 ? "hipblasLtMatmul (c)" : "hipblasLtMatmul (z)", &words,
                       __func__, &is_noted);
  }
  Product product = {
      .m = d_layout->rows,
      .n = d_layout->columns,
      .k = k,
      .batch = d_layout->batch,
      .alpha = scalar_at(alpha, known_type(type)),
      .beta = scalar_at(beta, known_type(type)),
      .a = transposed_if(operation->op_a != NOT_TRANSPOSED, laid_out(a, a_layout)),
      .b = transposed_if(operation->op_b != NOT_TRANSPOSED, laid_out(b, b_layout)),
      .c = laid_out(c, c_layout),
      .d = laid_out(d, d_layout),
      .bias = laid_out(epilogue & EPILOGUE_BIAS ? operation->bias : NULL, d_layout),
      .activation = epilogue & EPILOGUE_RELU   ? RELU
                    : epilogue & EPILOGUE_GELU ? GELU
                                               : IDENTITY,
  };
  note_host_call(__func__, &is_noted);
  return enqueue(stream, WORK(run_product, product));
}
