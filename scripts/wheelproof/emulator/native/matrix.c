#include "matrix.h"

Type known_type(int type) {
  if (type != F32 && type != F64 && type != F16 && type != I8 && type != I32 && type != BF16)
    stop_not_emulated("a matrix with elements of type %d", type);
  return type;
}

static void *listed_address(const Matrix *matrix, int64_t item) {
  void **entry = (void **)matrix->data + item;
  require_allocated(matrix->data, (void *)entry, sizeof *entry, false);
  return *entry;
}

/* Run a statement for each `element` of a block, with `value` pointing to its double. */
#define EACH_ELEMENT(Element, writes, statement)                                                   \
  do {                                                                                             \
    Element *first = matrix->is_array_of_pointers                                                  \
                         ? listed_address(matrix, block.item)                                      \
                         : (Element *)matrix->data + block.item * matrix->batch_step;              \
    first += block.row * matrix->row_step + block.column * matrix->column_step;                    \
    int64_t last =                                                                                 \
        (block.rows - 1) * matrix->row_step + (block.columns - 1) * matrix->column_step;           \
    if (block.rows && block.columns)                                                               \
      require_allocated(first, first + last, sizeof *first, writes);                               \
    for (int64_t j = 0; j < block.columns; j++)                                                    \
      for (int64_t i = 0; i < block.rows; i++) {                                                   \
        Element *element = first + i * matrix->row_step + j * matrix->column_step;                 \
        typeof(values) value = values + i + j * step;                                              \
        statement;                                                                                 \
      }                                                                                            \
  } while (0)

void read_block(const Matrix *matrix, Block block, double *values, int64_t step) {
  switch (matrix->type) {
  case F32:
    EACH_ELEMENT(float, false, *value = *element);
    break;
  case F64:
    EACH_ELEMENT(double, false, *value = *element);
    break;
  case F16:
    EACH_ELEMENT(uint16_t, false, *value = to_f16(*element));
    break;
  case BF16:
    EACH_ELEMENT(uint16_t, false, *value = to_bf16(*element));
    break;
  case I8:
    EACH_ELEMENT(int8_t, false, *value = *element);
    break;
  case I32:
    EACH_ELEMENT(int32_t, false, *value = *element);
  }
}

void write_block(const Matrix *matrix, Block block, const double *values, int64_t step) {
  switch (matrix->type) {
  case F32:
    EACH_ELEMENT(float, true, *element = (float)*value);
    break;
  case F64:
    EACH_ELEMENT(double, true, *element = *value);
    break;
  case F16:
    EACH_ELEMENT(uint16_t, true, *element = f16_bits((float)*value));
    break;
  case BF16:
    EACH_ELEMENT(uint16_t, true, *element = bf16_bits((float)*value));
    break;
  case I32:
    EACH_ELEMENT(int32_t, true, *element = (int32_t)(int64_t)*value);
    break;
  case I8:
    stop_not_emulated("a product with 8-bit results");
  }
}

double scalar_at(const void *pointer, Type type) {
  double value = 0;
  Matrix matrix = matrix_at(pointer, type, 1);
  read_block(&matrix, (Block){.rows = 1, .columns = 1}, &value, 1);
  return value;
}
