/* Instructions that move values between lanes, or between registers that M0 chooses. */
#include "wave.h"

enum { ROW = 16 };

#define FOUR_BITS(first) 1U << (first), 2U << (first), 4U << (first), 8U << (first)
const uint32_t LANE_BITS[LANES] = {FOUR_BITS(0),  FOUR_BITS(4),  FOUR_BITS(8),  FOUR_BITS(12),
                                   FOUR_BITS(16), FOUR_BITS(20), FOUR_BITS(24), FOUR_BITS(28)};

/* Sources 1 and 2 hold four bits for each place in a row: the place that it reads. Returns the
   lanes that are to be written. */
static uint32_t shuffle(const Wave *wave, const Instruction *instruction, uint32_t *values) {
  const Shuffle *how = &instruction->shuffle;
  const SourceOperand *sources = instruction->sources;
  uint32_t picks[] = {scalar_32(wave, &sources[1]), scalar_32(wave, &sources[2])};
  uint32_t readable = how->reads_inactive ? ALL_LANES : wave->scalars[EXEC];
  uint32_t other_row = how->reads_other_row ? ROW : 0;
  uint32_t placed = how->has_source * (1U << ROW | 1);
  _Alignas(64) uint32_t from[LANES];
  _Alignas(64) uint32_t has_source[LANES];
  _Alignas(64) uint32_t own[LANES];
  FOR_EACH(lane) {
    uint32_t pick = (lane & ROW / 2 ? picks[1] : picks[0]) >> 4 * (lane % (ROW / 2)) & (ROW - 1);
    from[lane] = ((lane & ROW) ^ other_row) + pick;
    has_source[lane] = -(placed >> lane & readable >> from[lane] & 1);
    own[lane] = lane_32(wave, &sources[0], lane);
  }
  permute(values, own, from);
  FOR_EACH(lane)
    values[lane] &= has_source[lane];
  return how->lanes & (how->zero_if_no_source ? ALL_LANES : mask_of(has_source));
}

/* The first step of an instruction with DPP, or of v_permlane. It switches off the lanes that are
   not to be written, until end_shuffle. */
HANDLER(begin_shuffle) {
  uint32_t values[LANES];
  uint32_t written = shuffle(wave, instruction, values);
  wave->exec_before_dpp = wave->scalars[EXEC];
  wave->scalars[EXEC] &= written;
  set_lanes_32(wave, &instruction->results[0], values);
  return instruction + 1;
}

HANDLER(end_shuffle) {
  wave->scalars[EXEC] = wave->exec_before_dpp;
  return instruction + 1;
}

/* The lane that an address of ds_permute or ds_bpermute stands for. */
static uint32_t addressed_lane(const Wave *wave, const Instruction *instruction, uint32_t lane) {
  uint32_t address = lane_32(wave, &instruction->sources[0], lane) + instruction->access.offset;
  return address / sizeof(uint32_t) % LANES;
}

HANDLER(pull_from_lanes) {
  uint32_t values[LANES];
  FOR_EACH(lane) {
    uint32_t from = addressed_lane(wave, instruction, lane);
    bool is_active = has_lane(wave->scalars[EXEC], from);
    values[lane] = is_active ? lane_32(wave, &instruction->sources[1], from) : 0;
  }
  set_lanes_32(wave, &instruction->results[0], values);
  return instruction + 1;
}

HANDLER(push_to_lanes) {
  uint32_t values[LANES] = {0};
  FOR_EACH(lane) {
    if (has_lane(wave->scalars[EXEC], lane))
      values[addressed_lane(wave, instruction, lane)] =
          lane_32(wave, &instruction->sources[1], lane);
  }
  set_lanes_32(wave, &instruction->results[0], values);
  return instruction + 1;
}

HANDLER(read_lane) {
  uint32_t lane = scalar_32(wave, &instruction->sources[1]) % LANES;
  set_scalar_32(wave, &instruction->results[0], lane_32(wave, &instruction->sources[0], lane));
  return instruction + 1;
}

HANDLER(read_first_lane) {
  uint32_t lane = wave->scalars[EXEC] ? __builtin_ctz(wave->scalars[EXEC]) : 0;
  set_scalar_32(wave, &instruction->results[0], lane_32(wave, &instruction->sources[0], lane));
  return instruction + 1;
}

HANDLER(write_lane) {
  uint32_t lane = scalar_32(wave, &instruction->sources[1]) % LANES;
  wave->vectors[instruction->results[0].number][lane] = scalar_32(wave, &instruction->sources[0]);
  return instruction + 1;
}

static uint16_t plus_m0(const Wave *wave, const Instruction *instruction, uint16_t number,
                        uint32_t registers) {
  if ((uint64_t)number + wave->scalars[M0] >= registers)
    abandon(wave, instruction, UNSUPPORTED, 0, 0);
  return number + wave->scalars[M0];
}

static const Instruction *move(Wave *wave, const Instruction *instruction, DestinationOperand to,
                               SourceOperand from) {
  uint32_t values[LANES];
  FOR_EACH(lane)
    values[lane] = lane_32(wave, &from, lane);
  set_lanes_32(wave, &to, values);
  return instruction + 1;
}

HANDLER(move_from_indexed_vector) {
  SourceOperand from = instruction->sources[0];
  from.vector = plus_m0(wave, instruction, from.vector, VECTOR_REGISTERS);
  return move(wave, instruction, instruction->results[0], from);
}

HANDLER(move_to_indexed_vector) {
  DestinationOperand to = instruction->results[0];
  to.number = plus_m0(wave, instruction, to.number, VECTOR_REGISTERS);
  return move(wave, instruction, to, instruction->sources[0]);
}

HANDLER(move_from_indexed_scalar) {
  uint16_t from = plus_m0(wave, instruction, instruction->sources[0].scalar, SCALAR_REGISTERS);
  set_scalar_32(wave, &instruction->results[0], wave->scalars[from]);
  return instruction + 1;
}

HANDLER(move_to_indexed_scalar) {
  uint16_t to = plus_m0(wave, instruction, instruction->results[0].number, SCALAR_REGISTERS);
  wave->scalars[to] = scalar_32(wave, &instruction->sources[0]);
  return instruction + 1;
}
