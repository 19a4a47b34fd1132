/* A wave of 32 lanes, its workgroup, and how an instruction's handler reaches its operands. */
#pragma once

#include <setjmp.h>

#include "launch.h"
#include "numbers.h"
#include "program.h"

#define FOR_EACH(lane) for (uint32_t lane = 0; (lane) < LANES; (lane)++)

enum { MOST_WAVES = MOST_THREADS_IN_GROUP / LANES, LARGEST_ACCESS = 64 };

typedef struct Group Group;
typedef enum { READY, AT_BARRIER, ENDED } WaveState;

typedef struct {
  _Alignas(64) uint32_t vectors[VECTOR_SLOTS][LANES];
  uint32_t scalars[SCALAR_SLOTS];
  uint32_t exec_before_dpp;
  bool flushes_subnormals;
  WaveState state;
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
  uint8_t lds[LDS_BYTES];
  uint8_t dropped[LARGEST_ACCESS]; /* Where writes go that the GPU would drop. */
  uint8_t *scratch;
  size_t scratch_capacity;
  const Launch *launch;
  uint32_t id[3];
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

/* Looking a lane's bit up, and not shifting for it, is what lets compilers use vectors. */
extern const uint32_t LANE_BITS[LANES];

INLINE bool has_lane(uint32_t mask, uint32_t lane) {
  return mask & LANE_BITS[lane];
}

INLINE uint32_t lane_bit_if(bool condition, uint32_t lane) {
  return LANE_BITS[lane] & -(uint32_t)condition;
}

/* A float's bits, after the source's |x| and -x. `sign` is the bit that they act on. */
#define WITH_MODIFIERS(bits, source, sign)                                                         \
  (((bits) & ~((source)->modifiers & ABSOLUTE ? (sign) : 0)) ^                                     \
   ((source)->modifiers & NEGATE ? (sign) : 0))

/* Results. */

INLINE void set_scalar_32(Wave *wave, const DestinationOperand *to, uint32_t value) {
  wave->scalars[to->number] = value;
}

INLINE void set_scalar_64(Wave *wave, const DestinationOperand *to, uint64_t value) {
  wave->scalars[to->number] = (uint32_t)value;
  wave->scalars[to->number + 1] = value >> 32;
}

/* Write the given bits of the active lanes of a vector register. */
INLINE void set_bits(Wave *wave, uint32_t number, const uint32_t *restrict values, uint32_t bits) {
  uint32_t exec = wave->scalars[EXEC];
  uint32_t *restrict vector = wave->vectors[number];
  FOR_EACH(lane) {
    uint32_t written = bits & -(uint32_t)has_lane(exec, lane);
    vector[lane] = (values[lane] & written) | (vector[lane] & ~written);
  }
}

INLINE void set_lanes_32(Wave *wave, const DestinationOperand *to, const uint32_t *values) {
  set_bits(wave, to->number, values, UINT32_MAX);
}

INLINE void set_lanes_16(Wave *wave, const DestinationOperand *to, const uint32_t *values) {
  uint32_t shift = to->is_high_half ? 16 : 0;
  uint32_t shifted[LANES];
  FOR_EACH(lane)
    shifted[lane] = values[lane] << shift;
  set_bits(wave, to->number, shifted, 0xffffU << shift);
}

INLINE void set_lanes_64(Wave *wave, const DestinationOperand *to, const uint64_t *values) {
  uint32_t low[LANES];
  uint32_t high[LANES];
  FOR_EACH(lane) {
    low[lane] = (uint32_t)values[lane];
    high[lane] = values[lane] >> 32;
  }
  set_bits(wave, to->number, low, UINT32_MAX);
  set_bits(wave, to->number + 1, high, UINT32_MAX);
}
