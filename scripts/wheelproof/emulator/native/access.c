/* Loads, stores and atomics. Each first finds where on the host every lane's bytes are. */
#include <string.h>

#include "memory.h"
#include "wave.h"

/* The upper half of a flat address says whether it is in LDS or in scratch. */
enum { LDS_APERTURE = 1 << 16, SCRATCH_APERTURE = 2 << 16 };

/* One instruction's access. A lane that has none, being inactive or out of range where the GPU
   allows that, gets the place `nowhere`: zeros to read, or bytes to write that nobody reads. */
typedef struct {
  Wave *wave;
  const Instruction *instruction;
  bool writes;
  uint32_t bytes;
  uint8_t *nowhere;
} Transfer;

static uint8_t *in_device(const Transfer *transfer, uint32_t lane, uint64_t address) {
  if (!may_access(address, address, transfer->bytes, transfer->writes)) {
    MishapKind kind = transfer->writes ? BAD_WRITE : BAD_READ;
    abandon(transfer->wave, transfer->instruction, is_service(address) ? UNSUPPORTED : kind, lane,
            address);
  }
  return (uint8_t *)address;
}

INLINE uint8_t *in_lds(const Transfer *transfer, uint32_t address) {
  Group *group = transfer->wave->group;
  bool fits = (uint64_t)address + transfer->bytes <= group->launch->lds_bytes;
  return fits ? group->lds + address : transfer->nowhere;
}

static uint8_t *in_scratch(const Transfer *transfer, uint32_t lane, uint32_t address) {
  size_t each = transfer->wave->group->launch->function->kernel->scratch_bytes;
  if ((uint64_t)address + transfer->bytes > each)
    abandon(transfer->wave, transfer->instruction, BAD_SCRATCH, lane, address);
  return transfer->wave->scratch + lane * each + address;
}

static uint8_t *in_any_space(const Transfer *transfer, uint32_t lane, uint64_t address) {
  if (address >> 32 == LDS_APERTURE)
    return in_lds(transfer, (uint32_t)address);
  if (address >> 32 == SCRATCH_APERTURE)
    return in_scratch(transfer, lane, (uint32_t)address);
  return in_device(transfer, lane, address);
}

/* Four scalar registers describe a buffer. */
typedef struct {
  uint64_t base : 48, stride_and_swizzle : 16;
  uint32_t bytes;
  uint32_t format : 23, adds_lane : 1, : 4, range_check : 2, : 2;
} Buffer;
enum { RAW_RANGE_CHECK = 3 };

/* Turn offsets into a buffer into addresses, and return the lanes that are within it. An access
   that is partly within, or within but for the scalar offset, is not guessed at. */
INLINE uint32_t apply_buffer(const Wave *wave, const Instruction *instruction,
                             uint64_t *restrict addresses) {
  Buffer buffer;
  memcpy(&buffer, &wave->scalars[instruction->sources[BASE].scalar], sizeof buffer);
  uint64_t base = buffer.base;
  uint32_t starting_within = 0;
  uint32_t ending_within = 0;
  FOR_EACH(lane) {
    uint64_t offset = addresses[lane] + scalar_32(wave, &instruction->sources[EXTRA]);
    starting_within |= lane_bit_if(addresses[lane] < buffer.bytes, lane);
    ending_within |= lane_bit_if(offset + instruction->access.bytes <= buffer.bytes, lane);
    addresses[lane] = base + offset;
  }
  bool is_raw =
      !buffer.stride_and_swizzle && !buffer.adds_lane && buffer.range_check == RAW_RANGE_CHECK;
  if (!is_raw || (starting_within & ~ending_within & wave->scalars[EXEC]))
    abandon(wave, instruction, UNSUPPORTED, 0, 0);
  return ending_within;
}

/* Returns the lanes that have an access. */
INLINE uint32_t compute_addresses(const Wave *wave, const Instruction *instruction,
                                  uint64_t *restrict addresses) {
  const SourceOperand *address = &instruction->sources[ADDRESS];
  const SourceOperand *base = &instruction->sources[BASE];
  Space space = instruction->access.space;
  int64_t offset = instruction->access.offset + (space == SCRATCH ? scalar_32(wave, base) : 0LL);
  if (space == GLOBAL || space == FLAT)
    FOR_EACH(lane)
      addresses[lane] = lane_64(wave, address, lane) + offset;
  else if (space == GLOBAL_FROM_BASE)
    FOR_EACH(lane)
      addresses[lane] = scalar_64(wave, base) + offset + lane_32(wave, address, lane);
  else
    FOR_EACH(lane)
      addresses[lane] = (uint32_t)(lane_32(wave, address, lane) + offset);
  uint32_t exec = wave->scalars[EXEC];
  return space == BUFFER ? exec & apply_buffer(wave, instruction, addresses) : exec;
}

/* The usual case, in which one look shows that all lanes are within one allocation. */
INLINE bool are_in_one_allocation(const Transfer *transfer, const uint64_t *addresses,
                                  uint32_t lanes) {
  uint64_t first = UINT64_MAX;
  uint64_t last = 0;
  FOR_EACH(lane) {
    uint64_t takes_part = -(uint64_t)has_lane(lanes, lane);
    first = MIN(first, addresses[lane] | ~takes_part);
    last = MAX(last, addresses[lane] & takes_part);
  }
  return may_access(first, last, transfer->bytes, transfer->writes);
}

INLINE void locate(Wave *wave, const Instruction *instruction, bool writes,
                   uint8_t **restrict places) {
  static const uint8_t zeros[LARGEST_ACCESS];
  uint8_t *nowhere = writes ? wave->group->dropped : (uint8_t *)zeros;
  const Transfer transfer = {wave, instruction, writes, instruction->access.bytes, nowhere};
  Space space = instruction->access.space;
  uint64_t addresses[LANES];
  uint32_t lanes = compute_addresses(wave, instruction, addresses);

  if (space == LDS) {
    FOR_EACH(lane) {
      uint8_t *place = in_lds(&transfer, addresses[lane]);
      places[lane] = has_lane(lanes, lane) ? place : nowhere;
    }
  } else if (space != SCRATCH && are_in_one_allocation(&transfer, addresses, lanes)) {
    FOR_EACH(lane)
      places[lane] = has_lane(lanes, lane) ? (uint8_t *)addresses[lane] : nowhere;
  } else {
    FOR_EACH(lane) {
      places[lane] = !has_lane(lanes, lane) ? nowhere
                     : space == SCRATCH     ? in_scratch(&transfer, lane, addresses[lane])
                     : space == FLAT        ? in_any_space(&transfer, lane, addresses[lane])
                                            : in_device(&transfer, lane, addresses[lane]);
    }
  }
}

/* Kernels pass flags and values between workgroups in 64 bits, which must not be torn apart. So
   words move in pairs, and `volatile` keeps each pair one access. */
typedef uint16_t __attribute__((aligned(1))) Half;
typedef uint32_t __attribute__((aligned(1))) Word;
typedef volatile uint64_t __attribute__((aligned(1))) Pair;

static void load_part_of_word(Wave *wave, const Instruction *instruction, uint8_t **places) {
  const Access *access = &instruction->access;
  uint32_t values[LANES];
  if (access->bytes == 1)
    FOR_EACH(lane)
      values[lane] = *places[lane];
  else
    FOR_EACH(lane)
      values[lane] = *(Half *)places[lane];
  if (access->is_signed)
    FOR_EACH(lane)
      values[lane] = sign_extended(values[lane], 8 * access->bytes);
  if (access->fills_half)
    set_lanes_16(wave, &instruction->results[0], values);
  else
    set_lanes_32(wave, &instruction->results[0], values);
}

HANDLER(load) {
  uint8_t *places[LANES];
  locate(wave, instruction, false, places);
  uint32_t bytes = instruction->access.bytes;
  if (bytes < sizeof(Word))
    load_part_of_word(wave, instruction, places);
  DestinationOperand to = instruction->results[0];
  uint32_t done = 0;
  for (; done + sizeof(Pair) <= bytes; done += sizeof(Pair), to.number += 2) {
    uint64_t pairs[LANES];
    FOR_EACH(lane)
      pairs[lane] = *(Pair *)(places[lane] + done);
    set_lanes_64(wave, &to, pairs);
  }
  if (done + sizeof(Word) <= bytes) {
    uint32_t words[LANES];
    FOR_EACH(lane)
      words[lane] = *(Word *)(places[lane] + done);
    set_lanes_32(wave, &to, words);
  }
  return instruction + 1;
}

HANDLER(store) {
  uint8_t *places[LANES];
  locate(wave, instruction, true, places);
  uint32_t bytes = instruction->access.bytes;
  SourceOperand data = instruction->sources[DATA];
  int shift = data.modifiers & HIGH_HALF ? 16 : 0;
  uint32_t (*from)[LANES] = &wave->vectors[data.vector];
  if (bytes == 1)
    FOR_EACH(lane)
      *places[lane] = (uint8_t)(from[0][lane] >> shift);
  if (bytes == 2)
    FOR_EACH(lane)
      *(Half *)places[lane] = (uint16_t)(from[0][lane] >> shift);
  uint32_t done = 0;
  for (; done + sizeof(Pair) <= bytes; done += sizeof(Pair), from += 2)
    FOR_EACH(lane)
      *(Pair *)(places[lane] + done) = (uint64_t)from[1][lane] << 32 | from[0][lane];
  if (done + sizeof(Word) <= bytes)
    FOR_EACH(lane)
      *(Word *)(places[lane] + done) = from[0][lane];
  return instruction + 1;
}

HANDLER(scalar_load) {
  const SourceOperand *sources = instruction->sources;
  const Transfer transfer = {wave, instruction, false, instruction->access.bytes, NULL};
  uint64_t address = scalar_64(wave, &sources[BASE]) + scalar_32(wave, &sources[ADDRESS]) +
                     instruction->access.offset;
  const Word *words = (Word *)in_device(&transfer, 0, address / sizeof(Word) * sizeof(Word));
  for (size_t i = 0; i < transfer.bytes / sizeof(Word); i++)
    wave->scalars[instruction->results[0].number + i] = words[i];
  return instruction + 1;
}

#define UPDATE(Bits, place, update, data, extra, old)                                              \
  do {                                                                                             \
    Bits seen = __atomic_load_n((Bits *)(place), __ATOMIC_RELAXED);                                \
    while (!__atomic_compare_exchange_n((Bits *)(place), &seen, (Bits)update(seen, data, extra),   \
                                        false, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED))                \
      continue;                                                                                    \
    (old) = seen;                                                                                  \
  } while (0)

const Instruction *update_atomically(Update *update, Wave *wave, const Instruction *instruction) {
  uint8_t *places[LANES];
  locate(wave, instruction, true, places);
  bool is_wide = instruction->access.bytes == sizeof(uint64_t);
  uint64_t wide[LANES] = {0};
  uint32_t narrow[LANES] = {0};
  FOR_EACH(lane) {
    if (places[lane] == wave->group->dropped)
      continue;
    uint64_t data = lane_64(wave, &instruction->sources[DATA], lane);
    uint64_t extra = lane_64(wave, &instruction->sources[EXTRA], lane);
    if (is_wide)
      UPDATE(uint64_t, places[lane], update, data, extra, wide[lane]);
    else
      UPDATE(uint32_t, places[lane], update, data, extra, narrow[lane]);
  }
  if (is_wide)
    set_lanes_64(wave, &instruction->results[0], wide);
  else
    set_lanes_32(wave, &instruction->results[0], narrow);
  return instruction + 1;
}
