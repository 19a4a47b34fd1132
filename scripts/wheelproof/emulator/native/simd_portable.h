/* simd.h for any CPU. */
#pragma once

INLINE uint32_t mask_of(const uint32_t values[LANES]) {
  uint32_t mask = 0;
  FOR_EACH(lane)
    mask |= lane_bit_if(values[lane], lane);
  return mask;
}

INLINE void blend(uint32_t to[LANES], const uint32_t values[LANES], uint32_t lanes) {
  FOR_EACH(lane) {
    uint32_t written = -(uint32_t)has_lane(lanes, lane);
    to[lane] = (values[lane] & written) | (to[lane] & ~written);
  }
}

INLINE void permute(uint32_t to[LANES], const uint32_t values[LANES], const uint32_t picks[LANES]) {
  FOR_EACH(lane)
    to[lane] = values[picks[lane] % LANES];
}

INLINE void gather(Places places, uint32_t, uint32_t values[LANES]) {
  FOR_EACH(lane)
    values[lane] = has_lane(places.lanes, lane) ? *(Word *)place_of(places, lane) : 0;
}

INLINE void gather_words(Places places, uint32_t words, uint32_t values[][LANES]) {
  for (uint32_t word = 0; word < words; word += 2) {
    FOR_EACH(lane) {
      const uint8_t *place = place_of(places, lane) + word * sizeof(Word);
      uint64_t pair = has_lane(places.lanes, lane) ? *(Pair *)place : 0;
      values[word][lane] = (uint32_t)pair;
      values[word + 1][lane] = pair >> 32;
    }
  }
}

INLINE void scatter(Places places, uint32_t bytes, const uint32_t values[LANES]) {
  scatter_by_lane(places, bytes, values);
}

INLINE void scatter_words(Places places, uint32_t words, const uint32_t values[][LANES]) {
  FOR_EACH_OF(places.lanes, lane) {
    Word *place = (Word *)place_of(places, lane);
    for (uint32_t word = 0; word + 1 < words; word += 2)
      *(Pair *)(place + word) = (uint64_t)values[word + 1][lane] << 32 | values[word][lane];
    if (words % 2)
      place[words - 1] = values[words - 1][lane];
  }
}
