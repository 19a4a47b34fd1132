/* Loads, stores and atomics. Each finds where on the host its lanes' bytes are, with one look at
   the bounds for all the lanes that go to one allocation, and then moves them all at once. */
#include <string.h>

#include "memory.h"
#include "wave.h"

/* The upper half of a flat address says whether it is in LDS or in scratch. */
enum { LDS_APERTURE = 1 << 16, SCRATCH_APERTURE = 2 << 16 };

typedef struct {
  Wave *wave;
  const Instruction *instruction;
  uint32_t bytes;
  bool writes;
} Transfer;

_Noreturn static void refuse(Transfer transfer, uint32_t lane, uint64_t address) {
  MishapKind kind = transfer.writes ? BAD_WRITE : BAD_READ;
  abandon(transfer.wave, transfer.instruction, is_service(address) ? UNSUPPORTED : kind, lane,
          address);
}

/* Return those of the lanes whose bytes end within `limit`, from their offset plus `added`. */
INLINE uint32_t within(Transfer transfer, Places places, uint32_t limit) {
  uint32_t starts = limit < transfer.bytes ? 0 : limit - transfer.bytes + 1;
  _Alignas(64) uint32_t is_within[LANES];
  FOR_EACH(lane)
    is_within[lane] = -(uint32_t)(places.offsets[lane] + places.added < starts);
  return places.lanes & mask_of(is_within);
}

/* These take the lanes' offsets, and keep the lanes that are where the lowest is. */

/* Offsets are made to count from the allocation's start. One below that wraps around to a huge
   number, so a single comparison checks both ends. */
INLINE Places in_device(Transfer transfer, Places places, uint64_t base) {
  enum { REACH = 1 << 30 }; /* Lanes further apart go in parts, since a gather's index is signed. */
  uint32_t lowest = __builtin_ctz(places.lanes);
  uint32_t offset = places.offsets[lowest] + places.added;
  uint64_t address = base + offset;
  if (!may_access(address, address, transfer.bytes, transfer.writes))
    refuse(transfer, lowest, address);
  uint64_t start = MAX(page_at(address)->start, address - MIN(offset, REACH));
  uint64_t room = (uint64_t)UINT32_MAX - offset + transfer.bytes; /* Before offsets wrap around. */
  uint64_t end = MIN(end_of_access(address, transfer.writes), address + MIN(room, REACH));
  Places from_start = {(uint8_t *)start, places.offsets, places.added - (uint32_t)(start - base),
                       places.lanes};
  from_start.lanes = within(transfer, from_start, end - start);
  return from_start;
}

INLINE Places in_lds(Transfer transfer, Places places) {
  Group *group = transfer.wave->group;
  return (Places){group->lds, places.offsets, places.added,
                  within(transfer, places, group->lds_bytes)};
}

INLINE Places in_scratch(Transfer transfer, Places places) {
  Wave *wave = transfer.wave;
  uint32_t each = wave->group->launch->function->kernel->scratch_bytes;
  FOR_EACH_OF(places.lanes & ~within(transfer, places, each), lane)
    abandon(wave, transfer.instruction, BAD_SCRATCH, lane, places.offsets[lane] + places.added);
  FOR_EACH(lane)
    wave->scratch_offsets[lane] = places.offsets[lane] + lane * each;
  return (Places){wave->scratch, wave->scratch_offsets, places.added, places.lanes};
}

/* Four scalar registers describe a buffer. */
typedef struct {
  uint64_t base : 48, stride_and_swizzle : 16;
  uint32_t bytes;
  uint32_t format : 23, adds_lane : 1, : 4, range_check : 2, : 2;
} Buffer;
enum { RAW_RANGE_CHECK = 3 };

/* Keep the lanes that are within a buffer, and return the address to which offsets are added. An
   access that is partly within, or within but for the scalar offset, is not guessed at. */
INLINE uint64_t apply_buffer(Transfer transfer, Places *places) {
  const SourceOperand *sources = transfer.instruction->sources;
  Buffer buffer;
  memcpy(&buffer, &transfer.wave->scalars[sources[BASE].scalar], sizeof buffer);
  uint32_t scalar_offset = scalar_32(transfer.wave, &sources[EXTRA]);
  uint32_t ending = within(transfer, *places, buffer.bytes - MIN(scalar_offset, buffer.bytes));
  if (buffer.stride_and_swizzle || buffer.adds_lane || buffer.range_check != RAW_RANGE_CHECK)
    abandon(transfer.wave, transfer.instruction, UNSUPPORTED, 0, 0);
  if (ending != places->lanes) {
    if (ending != within((Transfer){.bytes = 1}, *places, buffer.bytes))
      abandon(transfer.wave, transfer.instruction, UNSUPPORTED, 0, 0);
    places->lanes = ending;
  }
  return (uint64_t)buffer.base + scalar_offset;
}

/* Return those of the lanes in which a register holds what it does in the lowest. */
INLINE uint32_t like_lowest(const uint32_t *values, uint32_t lanes) {
  uint32_t wanted = values[__builtin_ctz(lanes)];
  _Alignas(64) uint32_t differences[LANES];
  FOR_EACH(lane)
    differences[lane] = values[lane] ^ wanted;
  return lanes & ~mask_of(differences);
}

/* The offsets are the low words of whole addresses, and `high` has the others. */
INLINE Places by_address(Transfer transfer, Space space, Places places, const uint32_t *high,
                         uint32_t *dropped) {
  uint64_t lowest_high = high[__builtin_ctz(places.lanes)];
  uint32_t alike = like_lowest(high, places.lanes);
  if (space == FLAT && lowest_high == SCRATCH_APERTURE) {
    places.lanes = alike;
    return in_scratch(transfer, places);
  }
  if (space == FLAT && lowest_high == LDS_APERTURE) {
    places = in_lds(transfer, places);
    *dropped = alike & ~places.lanes;
  } else {
    places.added = 0;
    places = in_device(transfer, places, (lowest_high << 32) + transfer.instruction->access.offset);
  }
  places.lanes &= alike; /* Only now, so that nothing above waits for it. */
  return places;
}

/* Find the places of some of these lanes, and nearly always of all. The lanes in `dropped` are out
   of range where the GPU allows that: they read zeros, and write nothing. */
INLINE Places locate(Transfer transfer, Space space, uint32_t lanes, uint32_t *dropped) {
  const Wave *wave = transfer.wave;
  const SourceOperand *sources = transfer.instruction->sources;
  const uint32_t (*address)[LANES] = &wave->vectors[sources[ADDRESS].vector];
  int32_t offset = transfer.instruction->access.offset;
  Places places = {NULL, address[0], offset, lanes};
  switch (space) {
  case LDS:
    places = in_lds(transfer, places);
    *dropped = lanes & ~places.lanes;
    return places;
  case SCRATCH:
    places.added += scalar_32(wave, &sources[BASE]);
    return in_scratch(transfer, places);
  case BUFFER: {
    uint64_t base = apply_buffer(transfer, &places);
    *dropped = lanes & ~places.lanes;
    return places.lanes ? in_device(transfer, places, base) : places;
  }
  case GLOBAL_FROM_BASE:
    places.added = 0;
    return in_device(transfer, places, scalar_64(wave, &sources[BASE]) + offset);
  default:
    return by_address(transfer, space, places, address[1], dropped);
  }
}

/* Write what the lanes have read, or zeros if they have no places. */
INLINE void load_from(Transfer transfer, Places places) {
  const Instruction *instruction = transfer.instruction;
  uint32_t (*to)[LANES] = &transfer.wave->vectors[instruction->results[0].number];
  uint32_t words = MAX(transfer.bytes / sizeof(Word), 1);
  _Alignas(64) uint32_t values[MOST_WORDS][LANES];
  if (!places.offsets)
    memset(values, 0, sizeof values);
  else if (words == 1)
    gather(places, transfer.bytes, values[0]);
  else
    gather_words(places, words, values);
  if (transfer.bytes < sizeof(Word)) {
    uint32_t bits = 8 * transfer.bytes;
    uint32_t sign = instruction->access.is_signed << (bits - 1);
    uint32_t shift = instruction->results[0].is_high_half ? 16 : 0;
    uint32_t kept = instruction->access.fills_half ? 0xffff0000U >> shift : 0;
    FOR_EACH(lane) {
      uint32_t extended = ((values[0][lane] & low_bits(bits)) ^ sign) - sign;
      values[0][lane] = (extended << shift & ~kept) | (to[0][lane] & kept);
    }
  }
#pragma GCC unroll 4
  for (uint32_t word = 0; word < words; word++)
    blend(to[word], values[word], places.lanes);
}

INLINE void store_at(Transfer transfer, Places places) {
  const SourceOperand *data = &transfer.instruction->sources[DATA];
  const uint32_t (*from)[LANES] = &transfer.wave->vectors[data->vector];
  if (transfer.bytes > sizeof(Word)) {
    scatter_words(places, transfer.bytes / sizeof(Word), from);
  } else if (transfer.bytes == sizeof(Word)) {
    scatter(places, transfer.bytes, from[0]);
  } else {
    _Alignas(64) uint32_t halves[LANES];
    FOR_EACH(lane)
      halves[lane] = lane_16(transfer.wave, data, lane);
    scatter(places, transfer.bytes, halves);
  }
}

INLINE void move(Transfer transfer, Places places) {
  if (transfer.writes)
    store_at(transfer, places);
  else
    load_from(transfer, places);
}

/* This does for any lanes, wherever they go. */
static __attribute__((noinline)) const Instruction *
transfer_in_parts(Wave *wave, const Instruction *instruction, bool writes) {
  Transfer transfer = {wave, instruction, instruction->access.bytes, writes};
  for (uint32_t left = wave->scalars[EXEC]; left;) {
    uint32_t dropped = 0;
    Places places = locate(transfer, instruction->access.space, left, &dropped);
    if (places.lanes)
      move(transfer, places);
    if (dropped && !writes)
      load_from(transfer, (Places){.lanes = dropped});
    left &= ~(places.lanes | dropped);
  }
  return instruction + 1;
}

/* In a concatenation each lane picks a buffer. Looking at each lane's bounds is then quicker than
   finding the lanes of each allocation. */
static __attribute__((noinline)) const Instruction *
load_word_by_lane(Wave *wave, const Instruction *instruction) {
  const uint32_t (*halves)[LANES] = &wave->vectors[instruction->sources[ADDRESS].vector];
  uint32_t *to = wave->vectors[instruction->results[0].number];
  _Alignas(64) uint64_t addresses[LANES];
  FOR_EACH(lane)
    addresses[lane] =
        ((uint64_t)halves[1][lane] << 32 | halves[0][lane]) + instruction->access.offset;
  FOR_EACH_OF(wave->scalars[EXEC], lane) {
    uint64_t address = addresses[lane];
    if (!may_access(address, address, sizeof(Word), false))
      refuse((Transfer){wave, instruction, sizeof(Word), false}, lane, address);
    to[lane] = *(Word *)address;
  }
  return instruction + 1;
}

/* The usual case, in which all active lanes go to one allocation. The moves do not wait for the
   look at the bounds, since the CPU guesses that it ends well. */
INLINE const Instruction *transfer_at_once(Transfer transfer, Space space, uint32_t lanes) {
  uint32_t dropped = 0;
  Places places = locate(transfer, space, lanes, &dropped);
  uint32_t astray = places.lanes ^ lanes;
  __asm__("" : "+r"(astray)); /* Or the compiler takes the one mask for the other. */
  if (astray && space == GLOBAL && transfer.bytes == sizeof(Word) && !transfer.writes)
    return load_word_by_lane(transfer.wave, transfer.instruction);
  if (astray)
    return transfer_in_parts(transfer.wave, transfer.instruction, transfer.writes);
  places.lanes = lanes;
  move(transfer, places);
  return transfer.instruction + 1;
}

/* Each space and size gets a function of its own, in which those are constants. */

#define DEFINE_TRANSFER(space, bytes, writes)                                                      \
  static HANDLER(transfer_##space##_##bytes##_##writes) {                                          \
    Transfer transfer = {wave, instruction, bytes, writes};                                        \
    uint32_t exec = wave->scalars[EXEC];                                                           \
    return exec == ALL_LANES ? transfer_at_once(transfer, space, ALL_LANES)                        \
           : exec            ? transfer_at_once(transfer, space, exec)                             \
                             : instruction + 1;                                                    \
  }
#define LIST_TRANSFER(space, bytes, writes)                                                        \
  [writes][space][bytes] = transfer_##space##_##bytes##_##writes,
// clang-format off
#define EACH_SIZE(DO, space, writes)                                                               \
  DO(space, 1, writes) DO(space, 2, writes) DO(space, 4, writes)                                   \
  DO(space, 8, writes) DO(space, 12, writes) DO(space, 16, writes)
#define EACH_SPACE(DO, writes)                                                                     \
  EACH_SIZE(DO, GLOBAL, writes) EACH_SIZE(DO, GLOBAL_FROM_BASE, writes)                            \
  EACH_SIZE(DO, LDS, writes) EACH_SIZE(DO, BUFFER, writes)
#define EACH_TRANSFER(DO) EACH_SPACE(DO, 0) EACH_SPACE(DO, 1)
// clang-format on

EACH_TRANSFER(DEFINE_TRANSFER)
static Handler *const TRANSFERS[2][BUFFER + 1][MOST_WORDS * sizeof(Word) + 1] = {
    EACH_TRANSFER(LIST_TRANSFER)};

INLINE const Instruction *load_or_store(Wave *wave, const Instruction *instruction, bool writes) {
  Handler *own = TRANSFERS[writes][instruction->access.space][instruction->access.bytes];
  return own ? own(wave, instruction) : transfer_in_parts(wave, instruction, writes);
}

HANDLER(load) {
  return load_or_store(wave, instruction, false);
}

HANDLER(store) {
  return load_or_store(wave, instruction, true);
}

HANDLER(scalar_load) {
  const SourceOperand *sources = instruction->sources;
  uint32_t bytes = instruction->access.bytes;
  uint64_t address = scalar_64(wave, &sources[BASE]) + scalar_32(wave, &sources[ADDRESS]) +
                     instruction->access.offset;
  address -= address % sizeof(Word);
  if (!may_access(address, address, bytes, false))
    refuse((Transfer){wave, instruction, bytes, false}, 0, address);
  uint32_t *to = &wave->scalars[instruction->results[0].number];
  uint32_t done = 0;
  for (; done + sizeof(Pair) <= bytes; done += sizeof(Pair), to += 2)
    *(Pair *)to = *(Pair *)(address + done);
  if (done < bytes)
    *to = *(Word *)(address + done);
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
  const Transfer transfer = {wave, instruction, instruction->access.bytes, true};
  bool is_wide = transfer.bytes == sizeof(uint64_t);
  uint64_t wide[LANES] = {0};
  uint32_t narrow[LANES] = {0};
  for (uint32_t left = wave->scalars[EXEC]; left;) {
    uint32_t dropped = 0;
    Places places = locate(transfer, instruction->access.space, left, &dropped);
    left &= ~(places.lanes | dropped);
    FOR_EACH_OF(places.lanes, lane) {
      uint8_t *place = place_of(places, lane);
      uint64_t data = lane_64(wave, &instruction->sources[DATA], lane);
      uint64_t extra = lane_64(wave, &instruction->sources[EXTRA], lane);
      if (is_wide)
        UPDATE(uint64_t, place, update, data, extra, wide[lane]);
      else
        UPDATE(uint32_t, place, update, data, extra, narrow[lane]);
    }
  }
  if (is_wide)
    set_lanes_64(wave, &instruction->results[0], wide);
  else
    set_lanes_32(wave, &instruction->results[0], narrow);
  return instruction + 1;
}
