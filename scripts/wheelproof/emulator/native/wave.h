/* A wave of 32 lanes, its workgroup, and how an instruction's handler reaches its operands. */
#pragma once

#include <setjmp.h>

#include "launch.h"
#include "simd.h"

enum { MOST_WAVES = MOST_THREADS_IN_GROUP / LANES };

typedef struct Group Group;

typedef struct {
  _Alignas(64) uint32_t vectors[VECTOR_SLOTS][LANES];
  uint32_t scratch_offsets[LANES]; /* Of the access under way. */
  uint32_t scalars[SCALAR_SLOTS];
  uint32_t exec_before_dpp;
  bool flushes_subnormals;
  bool has_ended;
  uint32_t signals, waits; /* How often it has done each half of a barrier. */
  uint32_t jumps;
  const Instruction *resume_at;
  uint8_t *scratch; /* Each lane's part, one after another. */
  Group *group;
} Wave;

/* Why a workgroup did not run to its end. */
typedef enum { NO_MISHAP, BAD_READ, BAD_WRITE, BAD_SCRATCH, TRAP, UNSUPPORTED, ENDLESS } MishapKind;

typedef struct {
  MishapKind kind;
  const Instruction *instruction;
  const Wave *wave;
  uint32_t lane;
  uint64_t address;
} Mishap;

/* One of the host's threads runs one workgroup at a time in this. */
struct Group {
  Wave waves[MOST_WAVES];
  uint8_t lds[LDS_BYTES + OVERREAD];
  uint32_t lds_bytes;
  uint8_t *scratch;
  size_t scratch_capacity;
  const Launch *launch;
  uint32_t id[3];
  uint32_t barriers_passed; /* So many signals have come from each wave that has not ended. */
  uint64_t jumps_left;
  Mishap mishap;
  jmp_buf on_mishap;
};

/* Leave the workgroup unfinished. */
_Noreturn void abandon(const Wave *wave, const Instruction *instruction, MishapKind kind,
                       uint32_t lane, uint64_t address);

/* Carry out an instruction. Returns the next, or NULL if the wave gives way to another. */
typedef const Instruction *Handler(Wave *wave, const Instruction *instruction);
#define HANDLER(name) const Instruction *name(Wave *wave, const Instruction *instruction)
extern Handler *const HANDLERS[];

/* The host flushes the subnormals of both widths or of neither, and the GPU only those of f32. So
   in a wave that flushes, a handler of f64 has itself called again through this. */
const Instruction *without_flushing(Handler *handler, Wave *wave, const Instruction *instruction);

/* Replace a value in memory with `update` of it and of the instruction's DATA and EXTRA. */
typedef uint64_t Update(uint64_t old, uint64_t data, uint64_t extra);
const Instruction *update_atomically(Update *update, Wave *wave, const Instruction *instruction);

/* Sources. */

INLINE uint32_t scalar_word(const Wave *wave, const SourceOperand *source, int word) {
  return wave->scalars[source->scalar + word] | source->constant[word];
}

INLINE uint32_t scalar_32(const Wave *wave, const SourceOperand *source) {
  return scalar_word(wave, source, 0);
}

INLINE uint64_t scalar_64(const Wave *wave, const SourceOperand *source) {
  return (uint64_t)scalar_word(wave, source, 1) << 32 | scalar_word(wave, source, 0);
}

INLINE uint32_t scalar_16(const Wave *wave, const SourceOperand *source) {
  return scalar_32(wave, source) & 0xffff;
}

INLINE uint32_t lane_32(const Wave *wave, const SourceOperand *source, uint32_t lane) {
  return wave->vectors[source->vector][lane] | scalar_32(wave, source);
}

INLINE uint64_t lane_64(const Wave *wave, const SourceOperand *source, uint32_t lane) {
  uint32_t high = wave->vectors[source->vector + 1][lane] | scalar_word(wave, source, 1);
  return (uint64_t)high << 32 | lane_32(wave, source, lane);
}

INLINE uint32_t lane_16(const Wave *wave, const SourceOperand *source, uint32_t lane) {
  return lane_32(wave, source, lane) >> (source->modifiers & HIGH_HALF ? 16 : 0) & 0xffff;
}

/* A float's bits after the source's |x| and -x. Looking the masks up takes the fewest steps. */
#define DEFINE_SIGNED(name, Bits, sign)                                                            \
  INLINE Bits name(Bits bits, const SourceOperand *source) {                                       \
    static const Bits cleared[] = {0, 0, sign, sign, 0, 0, sign, sign};                            \
    static const Bits flipped[] = {0, sign, 0, sign, 0, sign, 0, sign};                            \
    return (bits & ~cleared[source->modifiers]) ^ flipped[source->modifiers];                      \
  }
DEFINE_SIGNED(with_signs_16, uint32_t, F16_SIGN)
DEFINE_SIGNED(with_signs_32, uint32_t, F32_SIGN)
DEFINE_SIGNED(with_signs_64, uint64_t, F64_SIGN)

/* Results. */

INLINE void set_scalar_32(Wave *wave, const DestinationOperand *to, uint32_t value) {
  wave->scalars[to->number] = value;
}

INLINE void set_scalar_64(Wave *wave, const DestinationOperand *to, uint64_t value) {
  wave->scalars[to->number] = (uint32_t)value;
  wave->scalars[to->number + 1] = value >> 32;
}

/* These write only the active lanes. */

INLINE void set_lanes_32(Wave *wave, const DestinationOperand *to, const uint32_t *values) {
  blend(wave->vectors[to->number], values, wave->scalars[EXEC]);
}

INLINE void set_lanes_16(Wave *wave, const DestinationOperand *to, const uint32_t *values) {
  uint32_t shift = to->is_high_half ? 16 : 0;
  uint32_t kept = 0xffff0000U >> shift;
  _Alignas(64) uint32_t words[LANES];
  FOR_EACH(lane)
    words[lane] = (values[lane] << shift & ~kept) | (wave->vectors[to->number][lane] & kept);
  set_lanes_32(wave, to, words);
}

INLINE void set_lanes_64(Wave *wave, const DestinationOperand *to, const uint64_t *values) {
  _Alignas(64) uint32_t low[LANES];
  _Alignas(64) uint32_t high[LANES];
  FOR_EACH(lane) {
    low[lane] = (uint32_t)values[lane];
    high[lane] = values[lane] >> 32;
  }
  uint32_t exec = wave->scalars[EXEC];
  uint32_t (*vectors)[LANES] = &wave->vectors[to->number];
  blend(vectors[0], low, exec);
  blend(vectors[1], high, exec);
}
