/* Work on all lanes at once that compilers do not find for themselves. simd_avx512.h has it for
   the CPUs with that, and simd_portable.h for the others. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "numbers.h"
#include "program.h"

#define FOR_EACH(lane) for (uint32_t lane = 0; (lane) < LANES; (lane)++)

#define ALL_LANES UINT32_MAX

/* Go through the lanes of a mask, from the lowest. */
#define FOR_EACH_OF(mask, lane)                                                                    \
  for (uint32_t rest = (mask), lane = 0; rest && ((lane) = __builtin_ctz(rest), true);             \
       rest &= rest - 1)

/* Looking a lane's bit up, and not shifting for it, is what lets compilers use vectors. */
extern const uint32_t LANE_BITS[LANES];

INLINE bool has_lane(uint32_t mask, uint32_t lane) {
  return mask & LANE_BITS[lane];
}

INLINE uint32_t lane_bit_if(bool condition, uint32_t lane) {
  return LANE_BITS[lane] & -(uint32_t)condition;
}

/* Return the lanes whose value is not zero. */
INLINE uint32_t mask_of(const uint32_t values[LANES]);

/* Copy the values of some lanes. */
INLINE void blend(uint32_t to[LANES], const uint32_t values[LANES], uint32_t lanes);

/* Give each lane the value of the lane that it picks. */
INLINE void permute(uint32_t to[LANES], const uint32_t values[LANES], const uint32_t picks[LANES]);

/* Where in the host's memory the bytes of one or more lanes are. Reading may go on past them by
 * OVERREAD. */
typedef struct {
  uint8_t *base;
  const uint32_t *offsets; /* Mostly a register, which saves waiting for a copy. */
  uint32_t added;          /* Each sum wraps around, to below 2**31. */
  uint32_t lanes;
} Places;
enum { OVERREAD = 128, MOST_WORDS = 4 };

INLINE uint8_t *place_of(Places places, uint32_t lane) {
  return places.base + (uint32_t)(places.offsets[lane] + places.added);
}

/* Read 1, 2 or 4 bytes for each lane, above which a value may hold anything. */
INLINE void gather(Places places, uint32_t bytes, uint32_t values[LANES]);

/* Read two to four words for each lane. Kernels pass flags and values between workgroups in 64
   bits, so here and in scatter_words no pair of words is torn apart. */
INLINE void gather_words(Places places, uint32_t words, uint32_t values[][LANES]);

/* Where lanes write to the same place, the highest wins. */
INLINE void scatter(Places places, uint32_t bytes, const uint32_t values[LANES]);
INLINE void scatter_words(Places places, uint32_t words, const uint32_t values[][LANES]);

typedef uint16_t __attribute__((aligned(1))) Half;
typedef uint32_t __attribute__((aligned(1))) Word;
typedef volatile uint64_t __attribute__((aligned(1))) Pair;

INLINE void scatter_by_lane(Places places, uint32_t bytes, const uint32_t values[LANES]) {
  FOR_EACH_OF(places.lanes, lane) {
    uint8_t *place = place_of(places, lane);
    if (bytes == sizeof(Word))
      *(Word *)place = values[lane];
    else if (bytes == sizeof(Half))
      *(Half *)place = (uint16_t)values[lane];
    else
      *place = (uint8_t)values[lane];
  }
}

#if defined __AVX512BW__ && defined __AVX512VL__
#include "simd_avx512.h"
#else
#include "simd_portable.h"
#endif
