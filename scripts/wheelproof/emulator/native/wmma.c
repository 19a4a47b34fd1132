/* The matrix instructions: D = A x B + C, each 16 by 16.

   A lane holds one row of A and one column of B, and the upper 16 lanes repeat the lower. Register
   r of C and of D holds row 2r in its lower lanes, and row 2r + 1 in its upper lanes. */
#include <string.h>

#include "wave.h"

enum { SIZE = 16, RESULT_REGISTERS = 8 };

/* For each index along the sum, every lane's element. A float holds each product exactly. */
typedef float Factor[SIZE][LANES];
typedef float Row __attribute__((vector_size(SIZE * sizeof(float)), aligned(4)));

static void multiply(Factor a, Factor b, float product[RESULT_REGISTERS][LANES]) {
  for (size_t half = 0; half < 2; half++) {
    Row sums[RESULT_REGISTERS] = {0};
    for (int k = 0; k < SIZE; k++) {
      Row columns = *(Row *)&b[k][half * SIZE];
      for (size_t r = 0; r < RESULT_REGISTERS; r++)
        sums[r] += a[k][half * SIZE + 2 * r + half] * columns;
    }
    for (size_t r = 0; r < RESULT_REGISTERS; r++)
      *(Row *)&product[r][half * SIZE] = sums[r];
  }
}

typedef enum { F16, BF16, BYTES } Elements;

INLINE void unpack(const Wave *wave, const Instruction *instruction, int source, Elements elements,
                   Factor factor) {
  const uint32_t (*registers)[LANES] = &wave->vectors[instruction->sources[source].vector];
  bool is_signed = scalar_32(wave, &instruction->sources[3]) >> source & 1;
  for (int k = 0; k < SIZE; k++) {
    FOR_EACH(lane) {
      uint32_t half = registers[k / 2][lane] >> k % 2 * 16;
      factor[k][lane] = elements == F16 ? to_f16(half)
                        : elements == BF16
                            ? to_bf16(half)
                            : (float)byte_of(registers[k / 4][lane], k % 4, is_signed);
    }
  }
}

INLINE const Instruction *multiply_and_add(Wave *wave, const Instruction *instruction,
                                           Elements elements) {
  if (wave->scalars[EXEC] != UINT32_MAX)
    abandon(wave, instruction, UNSUPPORTED, 0, 0);
  _Alignas(64) Factor a;
  _Alignas(64) Factor b;
  _Alignas(64) float product[RESULT_REGISTERS][LANES];
  unpack(wave, instruction, 0, elements, a);
  unpack(wave, instruction, 1, elements, b);
  multiply(a, b, product);

  uint32_t d[RESULT_REGISTERS][LANES];
  SourceOperand c = instruction->sources[2];
  for (size_t r = 0; r < RESULT_REGISTERS; r++) {
    FOR_EACH(lane) {
      uint32_t addend = lane_32(wave, &c, lane);
      d[r][lane] = elements == BYTES ? addend + (int32_t)product[r][lane]
                                     : f32_bits(to_f32(addend) + product[r][lane]);
    }
    c.vector += c.vector != ZERO_VECTOR; /* A constant stands for every element. */
  }
  memcpy(&wave->vectors[instruction->results[0].number], d, sizeof d);
  return instruction + 1;
}

HANDLER(wmma_f16) {
  return multiply_and_add(wave, instruction, F16);
}

HANDLER(wmma_bf16) {
  return multiply_and_add(wave, instruction, BF16);
}

HANDLER(wmma_bytes) {
  return multiply_and_add(wave, instruction, BYTES);
}
