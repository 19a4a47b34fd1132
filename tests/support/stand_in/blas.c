/* The few answers that XLA needs from rocBLAS and hipBLASLt. No product is computed. */

#include <stdio.h>
#include <string.h>

static const char VERSION[] = "5.4.0";

int rocblas_get_version_string_size(size_t *size) {
  *size = sizeof VERSION;
  return 0;
}

int rocblas_get_version_string(char *text, size_t size) {
  snprintf(text, size, "%s", VERSION);
  return 0;
}

/* Offer one algorithm that needs no workspace. With none, XLA refuses to compile a product. */
int hipblasLtMatmulAlgoGetHeuristic(void *handle, void *operation, void *a, void *b, void *c,
                                    void *d, void *preference, int most, void *results,
                                    int *found) {
  const size_t result_size = 56; /* sizeof(hipblasLtMatmulHeuristicResult_t) */
  memset(results, 0, result_size);
  *found = 1;
  return 0;
}
