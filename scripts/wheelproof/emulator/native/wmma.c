/* The matrix instructions: D = A x B + C, each 16 by 16.

   On RDNA 3 a lane holds one row of A and one column of B, and the upper 16 lanes repeat the lower.
   Register r of C and of D holds row 2r in its lower lanes, and row 2r + 1 in its upper lanes.

   RDNA 4 splits the factors: a lower lane and an upper one hold half of that row and column each.
   Which half does not matter here, since it is the same for A and B. Register r of C and of D holds
   row r in its lower lanes, and row r + 8 in its upper lanes. */
#include <string.h>

#include "wave.h"

/* Short of overflow and underflow the products are exact, so they may be fused with the sums. */
#include "fused.h"

enum { SIZE = 16, RESULT_REGISTERS = 8 };

/* For each index along the sum, every lane's element. A float holds each product exactly. */
typedef float Factor[SIZE][LANES];
typedef float Row __attribute__((vector_size(SIZE * sizeof(float)), aligned(4)));

static void multiply(Factor a, Factor b, bool is_split, float product[RESULT_REGISTERS][LANES]) {
  size_t row_step = is_split ? 1 : 2;
  for (size_t half = 0; half < 2; half++) {
    const float *rows = &a[0][half * SIZE + half * (is_split ? SIZE / 2 : 1)];
    Row sums[RESULT_REGISTERS] = {0};
    for (int k = 0; k < SIZE; k++, rows += LANES) {
      Row columns = *(Row *)&b[k][half * SIZE];
      for (size_t r = 0; r < RESULT_REGISTERS; r++)
        sums[r] += rows[r * row_step] * columns;
    }
    for (size_t r = 0; r < RESULT_REGISTERS; r++)
      *(Row *)&product[r][half * SIZE] = sums[r];
  }
}

typedef enum { F16, BF16, BYTES, FP8, BF8 } Elements;

INLINE float element(const uint32_t (*registers)[LANES], uint32_t lane, int k, Elements elements,
                     bool is_signed) {
  if (elements == F16 || elements == BF16) {
    uint32_t half = registers[k / 2][lane] >> k % 2 * 16;
    return elements == F16 ? to_f16(half) : to_bf16(half);
  }
  int32_t byte = byte_of(registers[k / 4][lane], k % 4, is_signed);
  return elements == FP8 ? to_fp8(byte) : elements == BF8 ? to_bf8(byte) : (float)byte;
}

INLINE void unpack(const Wave *wave, const Instruction *instruction, int source, Elements elements,
                   Factor factor) {
  const uint32_t (*registers)[LANES] = &wave->vectors[instruction->sources[source].vector];
  bool is_signed = scalar_32(wave, &instruction->sources[3]) >> source & 1;
  int held = instruction->wmma.splits_factors ? SIZE / 2 : SIZE;
  for (int k = 0; k < held; k++)
    FOR_EACH(lane)
      factor[k][lane] = element(registers, lane, k, elements, is_signed);
  /* Spread the halves of a split factor out, so that each lane has all of its elements. */
  for (int k = held; k < SIZE; k++) {
    Row *lower = (Row *)factor[k - held];
    Row *upper = (Row *)factor[k];
    upper[0] = upper[1] = lower[1];
    lower[1] = lower[0];
  }
}

INLINE const Instruction *multiply_and_add(Wave *wave, const Instruction *instruction,
                                           Elements of_a, Elements of_b) {
  if (wave->scalars[EXEC] != UINT32_MAX)
    abandon(wave, instruction, UNSUPPORTED, 0, 0);
  _Alignas(64) Factor a;
  _Alignas(64) Factor b;
  _Alignas(64) float product[RESULT_REGISTERS][LANES];
  unpack(wave, instruction, 0, of_a, a);
  unpack(wave, instruction, 1, of_b, b);
  multiply(a, b, instruction->wmma.splits_factors, product);

  uint32_t d[RESULT_REGISTERS][LANES];
  SourceOperand c = instruction->sources[2];
  for (size_t r = 0; r < RESULT_REGISTERS; r++) {
    FOR_EACH(lane) {
      uint32_t addend = lane_32(wave, &c, lane);
      d[r][lane] = of_a == BYTES ? addend + (int32_t)product[r][lane]
                                 : f32_bits(to_f32(addend) + product[r][lane]);
    }
    c.vector += c.vector != ZERO_VECTOR; /* A constant stands for every element. */
  }
  memcpy(&wave->vectors[instruction->results[0].number], d, sizeof d);
  return instruction + 1;
}

HANDLER(wmma_f16) {
  return multiply_and_add(wave, instruction, F16, F16);
}

HANDLER(wmma_bf16) {
  return multiply_and_add(wave, instruction, BF16, BF16);
}

HANDLER(wmma_bytes) {
  return multiply_and_add(wave, instruction, BYTES, BYTES);
}

HANDLER(wmma_fp8_fp8) {
  return multiply_and_add(wave, instruction, FP8, FP8);
}

HANDLER(wmma_fp8_bf8) {
  return multiply_and_add(wave, instruction, FP8, BF8);
}

HANDLER(wmma_bf8_fp8) {
  return multiply_and_add(wave, instruction, BF8, FP8);
}

HANDLER(wmma_bf8_bf8) {
  return multiply_and_add(wave, instruction, BF8, BF8);
}
